import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MinLengthValidator, MinValueValidator
from django.db import models, transaction
from django.db.models.functions import Cast, Coalesce, Least, Now
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from apps.accounts import roles
from apps.accounts.signals import access_ended
from apps.core import history
from apps.core.database import hold_lock
from apps.core.errors import Conflict
from apps.core.fields import EncryptedTextField
from apps.core.http import check_endpoint
from apps.core.models import Timestamped

LAST_SUPERUSER = _("This is the last active superuser. Make someone else a superuser first.")


class Group(Timestamped):
    name = models.CharField(_("name"), max_length=150, unique=True, help_text=_("Rules see this name in user.groups."))

    class Meta:
        verbose_name = _("group")
        verbose_name_plural = _("groups")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class UserQuerySet(models.QuerySet["User"]):
    @transaction.atomic
    def delete(self) -> tuple[int, dict[str, int]]:
        # Not on `pre_delete`: by then Django has listed what goes with the user, and would miss what receivers add.
        for user in self.all():
            user.end_access()
        return super().delete()


class UserManager(BaseUserManager["User"]):
    def get_queryset(self) -> UserQuerySet:
        return UserQuerySet(self.model, using=self._db)

    def create_user(self, username: str, password: str | None = None, **fields: Any) -> "User":
        user = self.model(username=username, **fields)
        user.set_password(password)
        user.save()
        return user

    def create_superuser(self, username: str, password: str | None = None, **fields: Any) -> "User":
        return self.create_user(username, password, is_superuser=True, **fields)


class User(Timestamped, AbstractBaseUser):
    username = models.CharField(_("username"), max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    email = models.EmailField(_("email"), blank=True, help_text=_("Requests for approval and alerts go here."))
    is_active = models.BooleanField(
        _("active"),
        default=True,
        help_text=_(
            "Switching this off signs the person out, revokes their keys and links, and ends their turns, tasks and "
            "requests for approval. Switching it on again brings none of those back."
        ),
    )
    is_superuser = models.BooleanField(
        _("Superuser"), default=False, help_text=_("May do everything, including running commands on this machine.")
    )
    is_operator = models.BooleanField(
        _("Operator"),
        default=False,
        help_text=_("Manages models, HTTP servers, agents, rules and knowledge. Sees all calls, without payloads."),
    )
    is_approver = models.BooleanField(
        _("Approver"), default=False, help_text=_("Decides approvals whose rule names no group.")
    )
    is_auditor = models.BooleanField(
        _("Auditor"), default=False, help_text=_("Reads all configuration, calls and sessions. Changes nothing.")
    )
    groups = models.ManyToManyField(
        Group,
        verbose_name=_("groups"),
        related_name="members",
        blank=True,
        help_text=_("People use the agents and workspaces that are shared with their groups."),
    )
    tokens_per_day = models.PositiveBigIntegerField(
        _("tokens per day"), null=True, blank=True, help_text=_("Across all agents. Empty means no limit.")
    )
    link_issued_at = models.DateTimeField(_("password link made"), null=True, editable=False)
    # Cookies and links are signed with this, so those from before it never work again.
    access_ended_at = models.DateTimeField(null=True, editable=False)
    # The issuer and its id for this person, if the account was made by single sign-on.
    sso_subject = models.TextField(_("single sign-on identity"), blank=True, editable=False, db_default="", default="")

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        verbose_name = _("user")
        verbose_name_plural = _("users")
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(fields=["sso_subject"], condition=~models.Q(sso_subject=""), name="one_sso_account")
        ]

    @transaction.atomic
    def save(self, **options: Any) -> None:
        fields = options.get("update_fields")
        stored = self._lock() if self.pk and (fields is None or "is_active" in fields) else None
        if stored:
            # An instance that was read earlier must not bring old cookies back.
            self.access_ended_at = stored["access_ended_at"]
        super().save(**options)
        # At reactivation too, in case the deactivation was written straight to the database.
        if stored and stored["is_active"] != self.is_active:
            self.end_access()

    @transaction.atomic
    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        self.end_access()
        return super().delete(*args, **kwargs)

    @transaction.atomic
    def end_access(self, *, keep_keys: bool = False) -> None:
        """End, for good, every credential but the password, and all that this person has under way."""
        self.access_ended_at, self.link_issued_at = timezone.now(), None
        User.objects.filter(pk=self.pk).update(access_ended_at=self.access_ended_at, link_issued_at=None)
        if not keep_keys:
            self.keys.all().delete()
        access_ended.send(User, user=self)

    def hold_access(self) -> None:
        """For a transaction that starts something lasting: `end_access` then either finds it, or prevents it."""
        if self._lock() != {"is_active": True, "access_ended_at": self.access_ended_at}:
            raise Conflict(_("Your access has ended, so nothing was started."))

    def _lock(self) -> Any:
        row = User.objects.select_for_update(no_key=True).filter(pk=self.pk)
        return row.values("is_active", "access_ended_at").first()

    def get_session_auth_hash(self) -> str:
        of_password = super().get_session_auth_hash()
        if self.access_ended_at is None:
            return of_password
        signed = f"{of_password}|{self.access_ended_at.timestamp()}"
        return salted_hmac("apps.accounts.session", signed, algorithm="sha256").hexdigest()

    def clean(self) -> None:
        super().clean()
        if not (self.is_superuser and self.is_active) and self.is_last_superuser():
            raise ValidationError(LAST_SUPERUSER)

    def is_last_superuser(self) -> bool:
        """As stored. The lock lasts to the end of the transaction, so two superusers cannot remove each other."""
        superusers = User.objects.filter(is_superuser=True, is_active=True)
        if not superusers.filter(pk=self.pk).exists():
            return False
        hold_lock("superusers")
        return not superusers.exclude(pk=self.pk).exists()

    @property
    def roles(self) -> list[str]:
        return [role for role, flag in roles.FLAGS.items() if getattr(self, flag)]

    @roles.setter
    def roles(self, names: Iterable[str]) -> None:
        for role, flag in roles.FLAGS.items():
            setattr(self, flag, role in names)

    @property
    def is_staff(self) -> bool:
        return self.is_superuser or self.is_operator or self.is_auditor

    @property
    def sees_all_payloads(self) -> bool:
        """May read other people's arguments, results and sessions."""
        return self.is_superuser or self.is_auditor

    @property
    def keys_lapse_at(self) -> datetime | None:
        """The provider is asked only at sign-in, so without this a leaver's keys would work for ever."""
        lifetime = _key_lifetime()
        return (self.last_login or self.created_at) + lifetime if lifetime and self.sso_subject else None

    @property
    def keys_have_lapsed(self) -> bool:
        return self.keys_lapse_at is not None and self.keys_lapse_at <= timezone.now()

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return self.is_active and (
            self.is_superuser or roles.grants(perm, operator=self.is_operator, auditor=self.is_auditor)
        )

    def has_perms(self, perms: Iterable[str], obj: Any = None) -> bool:
        return all(self.has_perm(perm, obj) for perm in perms)

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_active and self.is_staff


def _key_lifetime() -> timedelta | None:
    return timedelta(days=settings.INTERLOCK_OIDC_KEY_DAYS) if settings.INTERLOCK_OIDC_KEY_DAYS > 0 else None


def _keys_lapse_at() -> models.Expression:
    """`User.keys_lapse_at` in SQL, for a key."""
    lifetime = _key_lifetime()
    if lifetime is None:
        return Cast(models.Value(None), models.DateTimeField())
    lapse = Coalesce("user__last_login", "user__created_at") + lifetime
    return models.Case(models.When(~models.Q(user__sso_subject=""), then=lapse), output_field=models.DateTimeField())


class KeyQuerySet(models.QuerySet["Key"]):
    def with_lapse(self) -> "KeyQuerySet":
        """Adds `lapses_at`. A key works until that or `expires_at`, whichever comes first."""
        return self.annotate(lapses_at=_keys_lapse_at())

    def valid(self) -> "KeyQuerySet":
        keys = self.alias(ends_at=Least("expires_at", _keys_lapse_at())).filter(user__is_active=True)
        return keys.filter(models.Q(ends_at__isnull=True) | models.Q(ends_at__gt=Now()))

    def visible_to(self, user: User) -> "KeyQuerySet":
        return self.all() if user.has_perm("accounts.view_key") else self.filter(user=user)


class Key(Timestamped):
    """With an agent it opens that agent's tools on the MCP endpoint; without, REST and WebSockets. Deleting revokes."""

    name = models.CharField(_("name"), max_length=150, help_text=_("Where it is used, such as “Work laptop”."))
    user = models.ForeignKey(User, models.CASCADE, verbose_name=_("user"), related_name="keys")
    agent = models.ForeignKey(
        "agents.Agent",
        models.CASCADE,
        verbose_name=_("agent"),
        related_name="keys",
        null=True,
        blank=True,
        help_text=_(
            "An agent key opens that agent's tools to an MCP client. Without one, the key acts as its user on REST."
        ),
    )
    workspace = models.ForeignKey(
        "workspaces.Workspace",
        models.CASCADE,
        verbose_name=_("workspace"),
        related_name="keys",
        null=True,
        blank=True,
        help_text=_("Where an agent key's workspace tools work. Empty means the agent's default."),
    )
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField(_("starts with"), max_length=12, editable=False)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True, help_text=_("Empty means never."))
    calls_per_minute = models.PositiveIntegerField(
        _("calls per minute"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text=_("Empty means the installation's default."),
    )
    last_used_at = models.DateTimeField(_("last used"), null=True, editable=False)

    objects = KeyQuerySet.as_manager()

    class Meta:
        verbose_name = _("key")
        verbose_name_plural = _("keys")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not self._state.adding or self.user_id is None:
            return
        if not self.user.is_active:
            raise ValidationError(_("This user is deactivated, and could not use a key."))
        if self.has_expired:
            raise ValidationError({"expires_at": _("This time has passed.")})
        for name in ("agent", "workspace"):
            chosen = getattr(self, name)
            if chosen and not usable(name, self.user).filter(pk=chosen.pk).exists():
                raise ValidationError({name: _("This is not shared with any group of %s.") % self.user})
        if self.workspace_id and not self.agent_id:
            raise ValidationError({"workspace": _("Only an agent key has a workspace.")})

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def ends_at(self) -> datetime | None:
        return min(filter(None, [self.expires_at, self.user.keys_lapse_at]), default=None)

    @staticmethod
    def digest_of(token: str) -> str:
        # A token has 256 random bits, so a fast hash is enough.
        return hashlib.sha256(token.encode()).hexdigest()

    def generate(self) -> str:
        """Give this key a new token, and return it. Only its digest is stored."""
        token = f"ilk_{secrets.token_urlsafe(32)}"
        self.digest, self.prefix = self.digest_of(token), token[:10]
        return token


def usable(field: str, user: User) -> models.QuerySet[Any]:
    """The agents or workspaces, which live in higher apps, that this user's keys may name."""
    model: Any = Key._meta.get_field(field).related_model
    return model.objects.usable_by(user).order_by("name")


class GroupMapping(Timestamped):
    """Lets the members of one of the identity provider's groups sign in, and says what they become here."""

    EVERYONE = "*"

    class Role(models.TextChoices):
        OPERATOR = "is_operator", _("Operator")
        APPROVER = "is_approver", _("Approver")
        AUDITOR = "is_auditor", _("Auditor")
        SUPERUSER = "is_superuser", _("Superuser")

    provider_group = models.CharField(
        _("provider's group"),
        max_length=300,
        help_text=_("Exactly as it appears in the groups claim. * means everyone the provider signs in."),
    )
    # The mapping outlives its group, or the provider could no longer take its role back.
    group = models.ForeignKey(
        Group, models.SET_NULL, verbose_name=_("joins group"), related_name="mappings", null=True, blank=True
    )
    role = models.CharField(
        _("gets role"),
        max_length=20,
        choices=Role,
        blank=True,
        help_text=_("With neither a group nor a role, its members may only sign in."),
    )

    class Meta:
        verbose_name = _("group mapping")
        verbose_name_plural = _("group mappings")

    def __str__(self) -> str:
        return self.provider_group


class Webhook(Timestamped):
    name = models.CharField(_("name"), max_length=150, unique=True)
    # Whoever knows a Slack webhook's address can post to it.
    url = EncryptedTextField(
        _("address"),
        validators=[check_endpoint],
        help_text=_("A Slack incoming webhook, or any address that accepts a JSON POST."),
    )
    secret = EncryptedTextField(
        _("signing secret"),
        blank=True,
        validators=[MinLengthValidator(16)],
        help_text=_("At least 16 characters. Left empty on a new webhook, one is made and shown once."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        verbose_name = _("webhook")
        verbose_name_plural = _("webhooks")

    def __str__(self) -> str:
        return self.name


class Delivery(models.Model):
    """One notification on its way to one mailbox or webhook."""

    class Status(models.TextChoices):
        PENDING = "pending", _("Waiting")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")
        WITHDRAWN = "withdrawn", _("Withdrawn")

    created_at = models.DateTimeField(_("time"), auto_now_add=True)
    webhook = models.ForeignKey(Webhook, models.CASCADE, verbose_name=_("webhook"), related_name="+", null=True)
    email = models.EmailField(_("email"), blank=True)
    # Whom the email is meant for. Several people may share a mailbox.
    user_ids = ArrayField(models.BigIntegerField(), default=list, editable=False)
    event = models.TextField(_("event"))
    title = models.TextField(_("title"))
    text = models.TextField(_("text"))
    link = models.TextField(_("link"))
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.PENDING)
    attempts = models.PositiveSmallIntegerField(_("attempts"), default=0)
    due_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(_("last error"), blank=True)

    class Meta:
        verbose_name = _("notification")
        verbose_name_plural = _("notifications")
        indexes = [models.Index(fields=["due_at"], name="delivery_due", condition=models.Q(status="pending"))]

    def __str__(self) -> str:
        return self.title

    def is_still_wanted(self) -> bool:
        if self.webhook:
            return self.webhook.enabled
        readers = User.objects.filter(pk__in=self.user_ids, email=self.email, is_active=True)
        return readers.exclude(access_ended_at__gt=self.created_at).exists()


history.track(Group)
history.track(GroupMapping)
history.track(Webhook)
history.track(User, exclude=["last_login", "access_ended_at"], hide=["password"])
history.track(Key, exclude=["digest", "last_used_at"])
