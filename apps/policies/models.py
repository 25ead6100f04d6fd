from collections.abc import Collection
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Group, User
from apps.agents.models import Agent
from apps.core.db import change_tracking
from apps.core.models import Timestamped
from apps.policies import quotas
from apps.policies.language.checker import Verdict, check_condition, check_sum
from apps.policies.language.surroundings import CoveredTool, Surroundings
from apps.policies.rules import Rule, name_matches
from apps.servers.definitions import Definition
from apps.servers.models import McpServer, Tool

# It is copied into the record of each call that the rule refuses or holds, and so into lists of those.
MAX_REASON = 4000
MAX_APPROVALS = 10


class PolicyQuerySet(models.QuerySet["Policy"]):
    def with_names(self) -> "PolicyQuerySet":
        return self.select_related("agent", "server", "approver_group", "author").defer(
            "agent__instruction", "agent__starters", "server__env_vars", "server__headers", "server__auth_config"
        )

    def rules(self) -> list[Rule]:
        """The enabled ones, compiled."""
        return [Rule.of(policy) for policy in self.filter(enabled=True).with_names()]


class Policy(Timestamped):
    class Effect(models.TextChoices):
        ALLOW = "ALLOW", _("Allow")
        APPROVAL = "APPROVAL", _("Ask for approval")
        DENY = "DENY", _("Deny")

    agent = models.ForeignKey(
        Agent,
        models.CASCADE,
        verbose_name=_("agent"),
        related_name="policies",
        null=True,
        blank=True,
        help_text=_("A rule for one agent outranks the rules for all agents, but no guardrail."),
    )
    server = models.ForeignKey(
        McpServer,
        models.CASCADE,
        verbose_name=_("server"),
        related_name="policies",
        null=True,
        blank=True,
        help_text=_("Narrows the rule to one server's tools. It does not change the rule's rank."),
    )
    tool_name = models.CharField(
        _("tool name"),
        max_length=255,
        help_text=_("As its server names it. * stands for any text, as in delete_*. An exact name outranks a pattern."),
    )
    effect = models.CharField(_("effect"), max_length=10, choices=Effect)
    condition = models.TextField(
        _("condition"),
        blank=True,
        help_text=_(
            "Optional, in CEL, such as args.amount > 1000. It can read args, user.name, user.groups, agent.code, "
            "tool.name, tool.readOnly, tool.labels and now, and call under, emailDomains, urlHost and sqlReadOnly."
        ),
    )
    approver_group = models.ForeignKey(
        Group,
        models.PROTECT,
        verbose_name=_("approver group"),
        related_name="policies",
        null=True,
        blank=True,
        help_text=_(
            "Only its members decide, and never the requester. Without one, the requester or an Approver does."
        ),
    )
    approvals_needed = models.PositiveSmallIntegerField(
        _("approvals needed"),
        default=1,
        db_default=1,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_APPROVALS)],
        help_text=_("How many different people must approve."),
    )
    quota = models.JSONField(
        _("quota"),
        null=True,
        blank=True,
        help_text=_("With a quota, the rule applies only to a call that would take a total past its maximum."),
    )
    guardrail = models.BooleanField(
        _("guardrail"),
        default=False,
        db_default=False,
        help_text=_("It applies whatever other rules say, and only its author or a superuser can change it."),
    )
    # Who made it a guardrail. Empty for an ordinary rule, for one from a file, and once that user is deleted.
    author = models.ForeignKey(
        User, models.SET_NULL, verbose_name=_("author"), related_name="+", null=True, blank=True, editable=False
    )
    reason = models.TextField(_("reason"), blank=True, help_text=_("The approver, the caller and the model read this."))
    enabled = models.BooleanField(_("enabled"), default=True)

    objects = PolicyQuerySet.as_manager()

    class Meta:
        verbose_name = _("rule")
        verbose_name_plural = _("rules")
        constraints = [
            models.CheckConstraint(condition=~models.Q(guardrail=True, effect="ALLOW"), name="guardrail_never_allows")
        ]

    def __str__(self) -> str:
        return f"{self.effect} {self.tool_name}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        with transaction.atomic():
            super().save(*args, **kwargs)
            Ledger.objects.filter(policy=self).exclude(basis=self.quota_basis).delete()

    def clean(self) -> None:
        problems = self.own_problems()
        problems["tool_name"] = self.wire_name_problem(Tool.objects.values_list("name", "wire_name", "server__name"))
        if "quota" not in problems:
            problems |= self._new_mistakes()
        if any(problems.values()):
            raise ValidationError({field: problem for field, problem in problems.items() if problem})

    def own_problems(self) -> dict[str, Any]:
        """Normalises it, and finds by field what is wrong whatever else is stored."""
        self.tool_name, self.condition = self.tool_name.strip(), self.condition.strip()
        problems = {
            "quota": self._clean_quota(),
            "approvals_needed": self.approvals_needed != 1
            and self.effect != self.Effect.APPROVAL
            and _("Only a rule that asks for approval can need several approvals."),
            "approver_group": self.approver_group_id
            and self.effect != self.Effect.APPROVAL
            and _("Only a rule that asks for approval can name an approver group."),
            "reason": len(self.reason) > MAX_REASON
            and _("A reason can have at most %(limit)d characters.") % {"limit": MAX_REASON},
            "guardrail": self.guardrail
            and self.effect == self.Effect.ALLOW
            and _("Only a rule that denies or asks for approval can be a guardrail."),
        }
        return {field: problem for field, problem in problems.items() if problem}

    def _clean_quota(self) -> str:
        """A total that another rule could lift would limit nothing, so a quota makes its rule a guardrail."""
        if self.quota is None:
            return ""
        try:
            self.quota = quotas.normalised(self.quota)
        except ValueError as error:
            return str(error)
        if self.effect == self.Effect.ALLOW:
            return gettext("A quota says what happens past its maximum, so its rule must deny or ask for approval.")
        self.guardrail = True
        return ""

    def _new_mistakes(self) -> dict[str, str]:
        """What a stored rule already says is only warned of, so that it can still be disabled or given a reason."""
        mistakes = {name: verdict.problem for name, verdict in self.verdicts().items() if verdict.problem}
        same_tools = Policy.objects.filter(pk=self.pk, tool_name=self.tool_name, server=self.server_id)
        if not mistakes or (stored := same_tools.first()) is None:
            return mistakes
        # A browser sends each line break back as two characters.
        said = {name: source.splitlines() for name, source in stored.expressions.items()}
        return {name: text for name, text in mistakes.items() if said.get(name) != self.expressions[name].splitlines()}

    @property
    def expressions(self) -> dict[str, str]:
        """Its CEL, by the field that holds it."""
        sources = {"condition": self.condition, "quota": (self.quota or {}).get("sum")}
        return {name: source for name, source in sources.items() if source}

    def verdicts(self, tools: list[Tool] | None = None, names: Surroundings | None = None) -> dict[str, Verdict]:
        """On each of its expressions. Given the `tools` that it covers and the known `names`, it reads no table."""
        if not self.expressions:
            return {}
        names = names or Surroundings(
            groups=set(Group.objects.values_list("name", flat=True)),
            agents=dict(Agent.objects.values_list("code", "name")),
            labels=Tool.objects.labels(),
        )
        around = replace(
            names,
            tools=[
                CoveredTool(tool.name, tool.wire_name, definition.input_schema)
                for tool in (self.covered_tools() if tools is None else tools)
                for definition in [Definition.accepted(tool), *([Definition.latest(tool)] if tool.proposed else [])]
            ],
            is_pattern="*" in self.tool_name,
        )
        checks = {"condition": check_condition, "quota": check_sum}
        return {name: checks[name](source, around) for name, source in self.expressions.items()}

    def covered_tools(self) -> list[Tool]:
        tools = Tool.objects.filter(server=self.server_id) if self.server_id else Tool.objects.all()
        names = {name for name in tools.values_list("name", flat=True) if name_matches(self.tool_name, name)}
        return list(tools.filter(name__in=names).order_by("wire_name"))

    def wire_name_problem(self, tools: Collection[tuple[str, str, str]]) -> str:
        """A rule with the name that models see would cover nothing. `tools` are names, wire names and servers."""
        if "__" not in self.tool_name:
            return ""
        meant = [(name, server) for name, wire_name, server in tools if name_matches(self.tool_name, wire_name)]
        if not meant or any(name_matches(self.tool_name, name) for name, _wire_name, _server in tools):
            return ""
        return gettext(
            "Rules use a tool's own name, without the server's code: choose the server %(server)s and a name "
            "such as %(name)s."
        ) % {"name": meant[0][0], "server": meant[0][1]}

    @property
    def quota_basis(self) -> str:
        """All that decides what its quota counts. The maximum does not."""
        counted = [(self.quota or {}).get(name) for name in ("window", "sum", "per")]
        return repr([self.enabled, self.agent_id, self.server_id, self.tool_name, self.condition, *counted])

    @property
    def text(self) -> str:
        parts = [
            f"{self.effect} {self.tool_name}",
            self.server and f"on {self.server.code}",
            f"for agent {self.agent.code}" if self.agent else "for every agent",
            self.condition and f"when {self.condition}",
            self.quota and quotas.described(self.quota),
            self.approver_group and f"by group {self.approver_group.name}",
            self.approvals_needed > 1 and f"with {self.approvals_needed} approvals",
            self.guardrail and "(guardrail)",
        ]
        return " ".join(part for part in parts if part)


class Ledger(models.Model):
    """Says that a rule's charges are complete. See `quota_ledger`."""

    policy = models.OneToOneField(Policy, models.CASCADE, primary_key=True, related_name="+")
    basis = models.TextField()

    def __str__(self) -> str:
        return self.basis


class Charge(models.Model):
    """What one call added to one total. It has no foreign key, whose check could deadlock with a change of its rule."""

    policy_id = models.BigIntegerField()
    call_id = models.UUIDField()
    account = models.BigIntegerField()
    at = models.DateTimeField()
    amount = models.DecimalField(max_digits=40, decimal_places=quotas.DECIMALS)
    # The sum of the account's charges up to this one, refunded or not.
    running = models.DecimalField(max_digits=40, decimal_places=quotas.DECIMALS)
    refunded = models.BooleanField(db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["call_id", "policy_id"], name="charged_once")]
        indexes = [
            models.Index(fields=["policy_id", "account", "at", "running"], name="charge_in_order"),
            models.Index(
                fields=["policy_id", "account", "at"], name="charge_refunded", condition=models.Q(refunded=True)
            ),
        ]

    def __str__(self) -> str:
        return f"{self.amount} by call {self.call_id}"


change_tracking.track(Policy)
