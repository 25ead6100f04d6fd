import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from apps.core import headers, loop
from apps.core.db import change_tracking
from apps.core.fields import EncryptedJSONField, EncryptedTextField
from apps.core.http import check_endpoint
from apps.core.models import Timestamped
from apps.core.redaction import spellings
from apps.core.secret_pairs import HasSecretPairs, enter_again, shape_problems
from apps.providers.dialects import CONTEXT_TOKENS, REPLY_TOKENS, Adaptation, Choice, Dialect, adaptations

VENDOR_ENDPOINTS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
# What people paste along with a base URL, and the adapters add themselves.
_ANTHROPIC_SUFFIX = re.compile(r"(/v1(/messages)?)?/*\Z")
_OPENAI_SUFFIX = re.compile(r"(/chat/completions|/responses)?/*\Z")
# Azure's. Any other part of a query may be a secret, and the address is stored readable.
_API_VERSION = re.compile(r"api-version=[\w.-]{1,40}", re.ASCII)
# Other models' servers may drop a PDF without a word, so those get its text.
_SEES_PDFS = {
    "anthropic": re.compile(r"claude", re.IGNORECASE),
    **dict.fromkeys(["openai", "openai-compatible"], re.compile(r"gpt-(4o|4\.|[5-9])|\bo[13](?!-mini)\b|\bo4")),
}
_OWN_HEADERS = ("accept", "accept-encoding", "content-type", "host")
_CACHE_PRICE_HELP = _("If empty, it follows from the input price as it does in the vendor's list.")


class _SavedKey(str):
    """A key as it was loaded, as opposed to one that someone has just entered."""

    entered_for: str


def _price(label: Any, help_text: Any = "") -> models.DecimalField[Any, Decimal | None]:
    return models.DecimalField(
        label,
        max_digits=12,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
        help_text=help_text,
    )


class ModelCard(HasSecretPairs, Timestamped):
    class Provider(models.TextChoices):
        ANTHROPIC = "anthropic", "Anthropic"
        OPENAI = "openai", "OpenAI"
        OPENAI_COMPATIBLE = "openai-compatible", _("OpenAI-compatible")

    class Thinking(models.TextChoices):
        AUTO = "auto", _("The model decides")
        OFF = "off", _("As little as possible")
        LOW = "low", _("Low")
        MEDIUM = "medium", _("Medium")
        HIGH = "high", _("High")

    class Status(models.TextChoices):
        UNTESTED = "untested", _("Not tested")
        CONNECTED = "connected", _("Connected")
        ERROR = "error", _("Error")

    name = models.CharField(
        _("name"), max_length=150, unique=True, help_text=_("Shown when you choose an agent's model.")
    )
    provider = models.CharField(
        _("provider"),
        max_length=20,
        choices=Provider,
        help_text=_("OpenAI-compatible covers Ollama, vLLM, llama.cpp, DeepSeek and most others."),
    )
    model = models.CharField(
        _("model"), max_length=200, help_text=_("The provider's name for it, such as claude-sonnet-5-6 or gpt-6.2-sol.")
    )
    base_url = models.CharField(
        _("base URL"),
        max_length=2000,
        blank=True,
        validators=[check_endpoint],
        help_text=_("Leave empty for Anthropic's or OpenAI's own API. For Ollama: http://localhost:11434/v1"),
    )
    api_key = EncryptedTextField(
        _("API key"), blank=True, help_text=_("Stored encrypted and never shown again. A local server may need none.")
    )
    headers = EncryptedJSONField(_("headers"), default=dict, blank=True)
    max_tokens = models.PositiveIntegerField(
        _("most tokens in a reply"),
        default=16_000,
        validators=[MinValueValidator(16)],
        help_text=_("Thinking counts too. At most half the context window is used."),
    )
    context_tokens = models.PositiveIntegerField(
        _("context window"),
        default=200_000,
        validators=[MinValueValidator(256)],
        help_text=_("In tokens. Older history is summarised as a session nears it."),
    )
    thinking = models.CharField(
        _("thinking"),
        max_length=10,
        choices=Thinking,
        default=Thinking.AUTO,
        help_text=_("More thinking helps with hard tasks, and takes longer and costs more."),
    )
    reads_images = models.BooleanField(
        _("reads images"),
        default=False,
        help_text=_(
            "For OpenAI-compatible models: send them attached images and those that tools return. "
            "The others always get them."
        ),
    )
    patience_seconds = models.PositiveIntegerField(
        _("patience"),
        default=60,
        db_default=60,
        validators=[MinValueValidator(1), MaxValueValidator(3600)],
        help_text=_(
            "The seconds to wait for a reply to begin. A second try waits twice as long. "
            "Raise it for a model on a slow machine."
        ),
    )
    input_price = _price(_("input price"))
    output_price = _price(_("output price"))
    cache_read_price = _price(_("cache read price"), _CACHE_PRICE_HELP)
    cache_write_price = _price(_("cache write price"), _CACHE_PRICE_HELP)
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.UNTESTED, editable=False)
    error = models.TextField(_("error"), blank=True, editable=False)
    error_parts = models.JSONField(default=list, db_default=[], blank=True, editable=False)
    tested_at = models.DateTimeField(_("last tested"), null=True, editable=False)
    dialect = models.JSONField(default=dict, db_default={}, blank=True, editable=False)

    class Meta:
        verbose_name = _("model")
        verbose_name_plural = _("models")

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        stored = ModelCard.objects.filter(pk=self.pk).first() if self.pk else None
        if stored and stored.connection != self.connection:
            self.status, self.error, self.error_parts, self.tested_at = self.Status.UNTESTED, "", [], None
            self.dialect = {}
        elif stored:
            # Whoever edits a limit may have changed the server's too.
            limits = {CONTEXT_TOKENS: "context_tokens", REPLY_TOKENS: "max_tokens"}
            edited = [key for key, field in limits.items() if getattr(stored, field) != getattr(self, field)]
            self.dialect = {key: value for key, value in stored.dialect.items() if key not in edited}
        super().save(**options)

    @classmethod
    def from_db(cls, db: str | None, field_names: Collection[str], values: Collection[Any], **options: Any) -> Self:
        card = super().from_db(db, field_names, values, **options)
        if {"api_key", "base_url", "provider"} <= set(field_names) and card.api_key:
            card.api_key = key = _SavedKey(card.api_key)
            key.entered_for = card.endpoint
        return card

    def clean(self) -> None:
        self.base_url = self.base_url.strip()
        if self.provider == self.Provider.OPENAI_COMPATIBLE and not self.base_url:
            raise ValidationError({"base_url": _("Enter the server's address, such as http://localhost:11434/v1")})
        _address, has_query, query = self.base_url.partition("?")
        if "#" in self.base_url or (has_query and not _API_VERSION.fullmatch(query)):
            message = _("Enter the address without the part from ? or # on. Only ?api-version=… may stay.")
            raise ValidationError({"base_url": message})
        problems = {
            "api_key": list(self._key_problems()),
            "headers": list(shape_problems(self.headers)) or list(self._clean_headers()),
        }
        if any(problems.values()):
            raise ValidationError({field: messages for field, messages in problems.items() if messages})

    def _key_problems(self) -> Iterator[Any]:
        if isinstance(self.api_key, _SavedKey) and self.api_key.entered_for != self.endpoint:
            yield _("The key would go to another address. Enter it again, or remove it.")
        elif not re.fullmatch(r"[!-~]{0,8000}", self.api_key):
            yield _("A key has only ASCII letters, digits and signs. Copy it again.")

    def _clean_headers(self) -> Iterator[str]:
        self.headers = {name: value.strip() for name, value in self.headers.items()}
        credential = "authorization" if self.api_key else ""
        yield from headers.problems(self.headers, reserved=_OWN_HEADERS, credential=credential)
        stored = ModelCard.objects.filter(pk=self.pk).first() if self.pk and self.headers else None
        if stored and stored.endpoint != self.endpoint and (kept := self.kept_secrets("headers", stored)):
            yield enter_again(kept)

    async def learn(self, found: Dialect) -> None:
        """Add to what is known of the server, here and in the stored card."""
        if not found.items() <= self.dialect.items():
            self.dialect = self.dialect | found
            if self.pk:
                await loop.in_thread(self._store_learned, found)

    @transaction.atomic
    def _store_learned(self, found: Dialect) -> None:
        if current := self.lock_if_same_connection():
            ModelCard.objects.filter(pk=self.pk).update(dialect=current.dialect | found)

    def lock_if_same_connection(self) -> "ModelCard | None":
        """The stored card, unless it was edited while a request ran on this copy."""
        current = ModelCard.objects.filter(pk=self.pk).select_for_update(no_key=True).first()
        return current if current and current.connection == self.connection else None

    @property
    def adaptations(self) -> list[Adaptation]:
        return adaptations(self.dialect)

    @property
    def endpoint(self) -> str:
        """Where requests, and so the key, go."""
        if not self.base_url:
            return VENDOR_ENDPOINTS.get(self.provider, "")
        suffix = _ANTHROPIC_SUFFIX if self.provider == self.Provider.ANTHROPIC else _OPENAI_SUFFIX
        return suffix.sub("", self.base_url.partition("?")[0])

    @property
    def query(self) -> tuple[tuple[str, str], ...]:
        return tuple(parse_qsl(self.base_url.partition("?")[2]))

    @property
    def sent_headers(self) -> tuple[tuple[str, str], ...]:
        name = str(self.dialect.get(Choice.KEY_HEADER.key, "authorization"))
        key = {name: f"Bearer {self.api_key}" if name == "authorization" else self.api_key} if self.api_key else {}
        return tuple((key | self.headers).items())

    @property
    def secrets(self) -> tuple[str, ...]:
        """What must be taken out of all that the provider says."""
        return spellings({self.api_key, *self.headers.values()})

    @property
    def host(self) -> str:
        return urlsplit(self.endpoint).netloc.rpartition("@")[2]

    @property
    def connection(self) -> tuple[object, ...]:
        """The settings that a connection test vouches for, and that the dialect was learned under."""
        return self.provider, self.endpoint, self.query, self.model, self.api_key, self.headers, self.thinking

    @property
    def sees_images(self) -> bool:
        return self.reads_images or self.provider != self.Provider.OPENAI_COMPATIBLE

    @property
    def sees_pdfs(self) -> bool:
        return self.sees_images and bool(_SEES_PDFS[self.provider].search(self.model))

    @property
    def window_tokens(self) -> int:
        """The context window in force: the card's, unless the server's is known to be smaller."""
        return min(self.context_tokens, self.dialect.get(CONTEXT_TOKENS) or self.context_tokens)

    @property
    def reply_tokens(self) -> int:
        """The limit sent with each request. The default `max_tokens` alone would overflow a small local model."""
        return min(self.max_tokens, self.window_tokens // 2, self.dialect.get(REPLY_TOKENS, self.max_tokens))


change_tracking.track(ModelCard, exclude=["status", "error", "error_parts", "tested_at", "dialect"])
