import secrets
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import OuterRef, Q, Subquery, Value
from django.db.models.functions import Coalesce, NullIf
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Key, User
from apps.agents.models import Agent
from apps.automations import schedule_words, schedules
from apps.core.db import change_tracking
from apps.core.models import Timestamped
from apps.core.observability.logs import WEBHOOK_SECRET_PREFIX
from apps.core.wordings import shown
from apps.turns.models import Session, Turn
from apps.turns.prompt import MAX_MESSAGE_CHARACTERS

MAX_OF_ONE_OWNER = 200


class AutomationQuerySet(models.QuerySet["Automation"]):
    def visible_to(self, user: User) -> "AutomationQuerySet":
        """Not Operators as such: the message is its owner's words, as in a session."""
        return self.all() if user.has_perm("automations.view_automation") else self.filter(user=user)

    def with_last_status(self) -> "AutomationQuerySet":
        runs: Any = Run.objects.filter(automation=OuterRef("pk")).as_they_stand()
        return self.annotate(last_status=Subquery(runs.values("status")[:1]))


class Automation(Timestamped):
    name = models.CharField(_("name"), max_length=100)
    user = models.ForeignKey(
        User,
        models.CASCADE,
        verbose_name=_("owner"),
        related_name="automations",
        help_text=_("Each run acts as this person, with their rights and no more."),
    )
    agent = models.ForeignKey(
        Agent, models.SET_NULL, verbose_name=_("agent"), related_name="automations", null=True, blank=True
    )
    message = models.TextField(_("message"), help_text=_("Each run starts a new session with these words."))
    cron = models.CharField(
        _("schedule"),
        max_length=200,
        blank=True,
        help_text=_("In cron's form: minute, hour, day, month and weekday. Empty means no schedule."),
    )
    time_zone = models.CharField(_("time zone"), max_length=64, default="UTC")
    webhook = models.BooleanField(
        _("start by webhook"),
        default=False,
        help_text=_("A POST to a secret address starts a run. The agent gets its body as untrusted data."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    webhook_digest = models.CharField(_("webhook address"), max_length=64, blank=True, editable=False, db_index=True)
    # Empty unless it is enabled and has a schedule.
    next_run_at = models.DateTimeField(_("next run"), null=True, editable=False, db_index=True)
    failures = models.PositiveIntegerField(_("failures in a row"), default=0, editable=False)
    # Why Interlock switched it off, if it did.
    off_reason = models.TextField(_("switched off because"), blank=True, editable=False)
    off_parts = models.JSONField(default=list, editable=False)
    # Of whoever made it, for the errors and notices in its runs.
    language = models.CharField(max_length=15, default=translation.get_language, editable=False)

    objects = AutomationQuerySet.as_manager()

    class Meta:
        verbose_name = _("automation")
        verbose_name_plural = _("automations")
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="automation_named_once")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("automation", args=[self.pk])

    def clean(self) -> None:
        self.cron, self.message = " ".join(self.cron.split()), self.message.replace("\r\n", "\n")
        schedules.check(self.cron, self.time_zone)
        if len(self.message) > MAX_MESSAGE_CHARACTERS:
            limit = {"limit": f"{MAX_MESSAGE_CHARACTERS:,}"}
            raise ValidationError({"message": _("A message may have %(limit)s characters.") % limit})
        if self.user_id is not None:
            self._check_owner()

    def _check_owner(self) -> None:
        # First, because the other checks would tell what another person owns.
        stored = Automation.objects.filter(pk=self.pk).values("user", "agent").first()
        if stored and stored["user"] != self.user_id:
            raise ValidationError({"user": _("The owner cannot be changed. Make a new automation.")})
        others = Automation.objects.filter(user=self.user).exclude(pk=self.pk)
        if others.filter(name=self.name).exists():
            raise ValidationError({"name": _("Its owner already has an automation with this name.")})
        if self._state.adding and others.count() >= MAX_OF_ONE_OWNER:
            raise ValidationError(_("One person may own %(count)d automations.") % {"count": MAX_OF_ONE_OWNER})
        if self.enabled and not self.user.is_active:
            raise ValidationError({"enabled": _("Its owner is deactivated.")})
        if self.enabled and self.agent is None:
            raise ValidationError({"agent": _("Choose an agent.")})
        # One that has lost its agent can still be switched off.
        keeps_agent = stored and stored["agent"] == self.agent_id and not self.enabled
        if self.agent and not keeps_agent and not self.agent.is_usable_by(self.user):
            raise ValidationError({"agent": _("This is not shared with any group of %s.") % self.user})

    def may_be_changed_by(self, user: User) -> bool:
        """Whoever writes its message speaks as its owner, so only a superuser may do that for another."""
        return user.pk == self.user_id or user.is_superuser

    def time_after(self, moment: datetime) -> datetime | None:
        return next(schedules.times_after(moment, self.cron, self.time_zone), None) if self.cron else None

    def generate_address(self) -> str:
        """Give the webhook a new address, and return it. Only the digest of its secret is stored."""
        secret = WEBHOOK_SECRET_PREFIX + secrets.token_urlsafe(32)
        self.webhook_digest = Key.digest_of(secret)
        return settings.INTERLOCK_URL + reverse("api-hook", args=[secret])

    @property
    def schedule_in_words(self) -> str:
        return schedule_words.describe(self.cron) if self.cron else ""

    @property
    def next_run_in_words(self) -> str:
        return schedule_words.moment_in_words(self.next_run_at, self.time_zone) if self.next_run_at else ""

    @property
    def why_off(self) -> str:
        return shown(self.off_reason, self.off_parts)


class RunQuerySet(models.QuerySet["Run"]):
    def as_they_stand(self) -> "RunQuerySet":
        """The newest first. `status` is the turn's until the outcome is noted."""
        of_turn = Subquery(Turn.objects.filter(pk=OuterRef("turn")).values("status"))
        return self.annotate(
            status=Coalesce(NullIf("outcome", Value("")), of_turn, Value(Run.Outcome.CANCELLED)),
            kept_session_id=Subquery(Session.objects.filter(pk=OuterRef("session")).values("pk")),
        ).order_by("-created_at", "-pk")


class Run(models.Model):
    """One firing and how it went. It outlives its session, so that its key is still known."""

    class Trigger(models.TextChoices):
        SCHEDULE = "schedule", _("Schedule")
        WEBHOOK = "webhook", _("Webhook")
        MANUAL = "manual", _("By hand")

    class Outcome(models.TextChoices):
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Stopped")
        NOT_STARTED = "not_started", _("Could not start")

    # Without it, the session is still known as a run, and stays out of its owner's list of chats.
    automation = models.ForeignKey(Automation, models.SET_NULL, related_name="runs", null=True, db_index=False)
    trigger = models.CharField(max_length=10, choices=Trigger)
    # The scheduled time, or the caller's Idempotency-Key.
    key = models.CharField(max_length=200, blank=True)
    body_digest = models.CharField(max_length=64, blank=True)
    # Both ids stay when the session is deleted, and are then the answer to a repeated key.
    session = models.OneToOneField(Session, models.DO_NOTHING, related_name="run", null=True, db_constraint=False)
    turn = models.ForeignKey(Turn, models.DO_NOTHING, related_name="+", null=True, db_constraint=False, db_index=False)
    # Empty until its turn has ended and a sweep has seen that.
    outcome = models.CharField(max_length=15, choices=Outcome, blank=True)
    reason = models.TextField(blank=True)
    reason_parts = models.JSONField(default=list)
    refused_calls = models.PositiveIntegerField(default=0)
    # Later firings that made no run: the scheduled times that passed while it ran, or those refused as it was.
    skipped = models.PositiveIntegerField(default=0)
    # The ids of the servers that it has waited for its owner to sign in to.
    awaited_servers = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        verbose_name = _("run")
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["automation", "trigger", "key"], condition=~Q(key=""), name="fired_once")
        ]
        indexes = [
            models.Index(fields=["automation", "-created_at"], name="run_newest"),
            models.Index(fields=["automation"], condition=Q(outcome=""), name="run_open"),
        ]

    def __str__(self) -> str:
        return f"{self.trigger} {self.created_at:%Y-%m-%d %H:%M}"

    @property
    def why(self) -> str:
        return shown(self.reason, self.reason_parts)


RUN_STATUSES = [*Turn.Status.choices, (Run.Outcome.NOT_STARTED.value, Run.Outcome.NOT_STARTED.label)]

change_tracking.track(Automation, exclude=["next_run_at", "failures", "off_parts", "language"], hide=["webhook_digest"])
