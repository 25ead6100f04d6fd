"""Who must say yes to a call, and whether the yeses that were given still do."""

from collections.abc import Collection
from dataclasses import dataclass

from apps.accounts.models import Group, User
from apps.approvals.models import Approval, SignOff


@dataclass(frozen=True, slots=True)
class Demand:
    # An `Approval.Cause`, or None if nothing holds the call any more.
    cause: str | None
    # The approver groups of all the rules that ask for approval.
    group_ids: Collection[int] = ()
    is_repeat: bool = False

    def sign_offs(self, approval: Approval) -> list[SignOff]:
        names = dict(Group.objects.filter(pk__in=self.group_ids).values_list("pk", "name"))
        needed = [
            SignOff(approval=approval, party=SignOff.Party.GROUP, group_id=pk, group_name=names.get(pk, ""))
            for pk in self.group_ids
        ]
        # The requester may be the very one who was misled, or who wants to try again.
        if self.cause in (Approval.Cause.CHANGED, Approval.Cause.IN_DOUBT):
            needed.append(SignOff(approval=approval, party=SignOff.Party.APPROVER))
        elif self.is_repeat or not needed:
            needed.append(SignOff(approval=approval, party=SignOff.Party.REQUESTER))
        return needed

    def is_met_by(self, approval_id: int) -> bool:
        """Whether those who approved could, today, approve all that the call needed then and needs now."""
        approval = Approval.objects.get(pk=approval_id)
        given = list(approval.sign_offs.all())
        deciders = User.objects.filter(pk__in=[sign_off.decider_id for sign_off in given if sign_off.decider_id])
        needed = [*given, *(sign_off for sign_off in self.sign_offs(approval) if sign_off.group_id)]
        return all(deciders.filter(sign_off.signers()).exists() for sign_off in needed)
