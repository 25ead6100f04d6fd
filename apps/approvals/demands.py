"""Who must say yes to a call, and whether the yeses that were given still do."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from apps.accounts.models import Group, User
from apps.approvals.models import Approval, SignOff
from apps.approvals.reasons import Why
from apps.core.wordings import Reason

Party = SignOff.Party


@dataclass(frozen=True, slots=True)
class Demand:
    # An `Approval.Cause`, or None if nothing holds the call any more.
    cause: str | None
    # How many distinct people the rules ask for, by group. None is for rules that name no group.
    approvers: Mapping[int | None, int]
    is_repeat: bool = False

    def sign_offs(self, approval: Approval) -> list[SignOff]:
        """One for each person."""
        needed = self._of_rules(approval)
        # The requester may be the very one who was misled, or who wants to try again.
        if self.cause in (Approval.Cause.CHANGED, Approval.Cause.IN_DOUBT):
            needed.append(SignOff(approval=approval, party=Party.APPROVER))
        elif not needed or (self.is_repeat and all(sign_off.group_id for sign_off in needed)):
            needed.append(SignOff(approval=approval, party=Party.REQUESTER))
        return needed

    def shortfall(self, approval: Approval) -> Reason | None:
        """Why those who approved could not, today, approve all that the call needed then and needs now."""
        given = list(approval.sign_offs.all())
        if not _could_be_given(given, by=given):
            return Why.APPROVERS_LOST_THE_RIGHT()
        return None if _could_be_given(self._of_rules(approval), by=given) else Why.MORE_APPROVERS_NEEDED()

    def _of_rules(self, approval: Approval) -> list[SignOff]:
        """A rule that names no group and asks for one person is satisfied by whoever else must approve."""
        names = dict(Group.objects.filter(pk__in=filter(None, self.approvers)).values_list("pk", "name"))
        return [
            SignOff(approval=approval, party=Party.GROUP, group_id=pk, group_name=names.get(pk, ""))
            if pk
            else SignOff(approval=approval, party=Party.REQUESTER)
            for pk, count in self.approvers.items()
            if pk or count > 1
            for _ in range(count)
        ]


def _could_be_given(needed: list[SignOff], *, by: list[SignOff]) -> bool:
    deciders = User.objects.filter(pk__in=[sign_off.decider_id for sign_off in by if sign_off.decider_id])
    counts = Counter(sign_off.side for sign_off in needed)
    one_of_each = {sign_off.side: sign_off for sign_off in needed}
    return all(deciders.filter(each.signers()).count() >= counts[side] for side, each in one_of_each.items())
