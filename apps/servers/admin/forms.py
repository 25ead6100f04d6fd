"""The server form. Secrets go in and never come out, and nobody types JSON."""

from itertools import zip_longest
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.core.forms import KEEP, NOT_SAVED_YET
from apps.sandbox.forms import SandboxedForm
from apps.servers.models import McpServer
from apps.servers.models.choices import OPTIONAL_CREDENTIALS, SECRET_CREDENTIALS, Auth, Transport, credential_keys

# Form field: key of `auth_config`.
CREDENTIALS = {
    "header_name": "key",
    "header_value": "value",
    "token": "token",
    "token_url": "tokenUrl",
    "issuer": "issuer",
    "client_id": "clientId",
    "client_secret": "clientSecret",
    "scope": "scope",
}
HTTP_FIELDS = ["endpoint", "auth_type", *CREDENTIALS, "forget_options", "headers"]
STDIO_FIELDS = ["command", "args", "env_vars"]
PAIRS_FIELDS = ["env_vars", "headers"]


class PairsWidget(forms.Widget):
    """Rows of a name and a secret value. Its data is the changes: a saved row left empty is not among them."""

    saved: list[str] = []

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        changes = value or {}
        removed = [key for key, typed in changes.items() if typed is None]
        context = {
            "name": name,
            "attrs": self.build_attrs(self.attrs, attrs),
            "rows": [
                {"key": key, "saved": key in self.saved, "hint": self._hint(key, changes)}
                for key in dict.fromkeys([*self.saved, *changes])
                if key not in removed
            ],
            "removed": removed,
            "input_class": " ".join(widgets.INPUT_CLASSES),
        }
        return render_to_string("servers/pairs.html", context)

    def _hint(self, key: str, changes: dict[str, str | None]) -> Any:
        return NOT_SAVED_YET if changes.get(key) else KEEP if key in self.saved else _("Value")

    def value_from_datadict(self, data: Any, files: Any, name: str) -> dict[str, str | None]:
        changes: dict[str, str | None] = dict.fromkeys(data.getlist(f"{name}_removed"))
        for key, value in zip(data.getlist(f"{name}_name"), data.getlist(f"{name}_value"), strict=False):
            key = key.strip()
            if value or (key and (key not in self.saved or key in changes)):
                changes[key] = value
        return changes


def credential(label: Any, key: str, help_text: Any = "") -> forms.CharField:
    secret = key in SECRET_CREDENTIALS
    widget = widgets.UnfoldAdminPasswordWidget if secret else widgets.UnfoldAdminTextInputWidget
    attrs = {"autocomplete": "new-password" if secret else "off"}
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget(attrs))


class McpServerForm(SandboxedForm):
    args = forms.CharField(
        label=_("Arguments"),
        help_text=_(
            "One on each line, without quotation marks. What is not plainly harmless is encrypted and shown as "
            "[secret:…]. Type [secret] before a value to hide it, or [plain] to keep it readable."
        ),
        required=False,
        strip=False,
        widget=widgets.UnfoldAdminTextareaWidget({"rows": 4, "spellcheck": "false", "data-monospace": ""}),
    )
    env_vars = forms.Field(
        label=_("Environment variables"),
        help_text=_(
            "Stored encrypted. Besides these the process gets only HOME, LOGNAME, PATH, SHELL, TERM, USER and the "
            "sandbox's variables."
        ),
        required=False,
        widget=PairsWidget,
    )
    headers = forms.Field(
        label=_("Extra headers"),
        help_text=_("Stored encrypted, and sent with every request."),
        required=False,
        widget=PairsWidget,
    )
    header_name = credential(_("Header name"), "key", _("Such as X-API-Key or Authorization."))
    header_value = credential(_("Header value"), "value")
    token = credential(_("Token"), "token", _("Sent as Authorization: Bearer."))
    token_url = credential(_("Token address"), "tokenUrl", _("Where Interlock trades the client secret for a token."))
    issuer = credential(
        _("Issuer"), "issuer", _("Leave these empty unless the sign-in service needs Interlock registered by hand.")
    )
    client_id = credential(_("Client ID"), "clientId")
    client_secret = credential(_("Client secret"), "clientSecret")
    scope = credential(_("Scopes"), "scope", _("Optional. Separate them with spaces."))
    forget_options = forms.BooleanField(
        label=_("Remove the saved optional OAuth settings"), required=False, widget=widgets.UnfoldBooleanWidget
    )

    # Set by the admin for each request.
    may_run_commands = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Someone who may only look gets no fields.
        if "transport_type" not in self.fields:
            return
        server: McpServer = self.instance
        transports = [Transport.STREAMABLE_HTTP, Transport.SSE, *[Transport.STDIO] * self.may_run_commands]
        choice: Any = self.fields["transport_type"]
        choice.choices = [(transport.value, transport.label) for transport in transports]
        if not self.may_run_commands:
            choice.help_text = _("Only a superuser may add a stdio server, because it runs a command.")
        self.fields["description"].widget.attrs["rows"] = 2
        self.initial["args"] = "\n".join(server.args)
        self.fields["endpoint"].help_text = _(
            "The whole address, such as https://example.com/mcp. "
            "A part that may be a secret is encrypted and shown as [secret:…]."
        )
        for name in PAIRS_FIELDS:
            self.initial[name] = {}
            pairs: Any = self.fields[name].widget
            pairs.saved = list(getattr(server, name))
        for name, key in CREDENTIALS.items():
            if key in server.auth_config:
                self.fields[name].widget.attrs["placeholder"] = KEEP
        self._mark_conditions()

    def _mark_conditions(self) -> None:
        """The page's script shows a field only with the transports and kinds of authentication named here."""
        for name in HTTP_FIELDS:
            self.fields[name].widget.attrs["data-transports"] = f"{Transport.SSE} {Transport.STREAMABLE_HTTP}"
        for name in STDIO_FIELDS:
            self.fields[name].widget.attrs["data-transports"] = str(Transport.STDIO)
        for name, key in CREDENTIALS.items():
            kinds = [str(kind) for kind in Auth.values if key in credential_keys(kind)]
            self.fields[name].widget.attrs["data-auths"] = " ".join(kinds)
        server = self.instance
        has_options = server.auth_config.keys() & OPTIONAL_CREDENTIALS.get(server.auth_type, ())
        self.fields["forget_options"].widget.attrs["data-auths"] = str(server.auth_type) if has_options else ""

    def typed_secrets(self) -> dict[str, Any]:
        rows = {name: self[name].data for name in PAIRS_FIELDS if name in self.fields}
        return super().typed_secrets() | {name: changes for name, changes in rows.items() if changes}

    def restore_secrets(self, data: QueryDict, typed: dict[str, Any]) -> None:
        super().restore_secrets(data, typed)
        for name in typed.keys() & PAIRS_FIELDS:
            # By the name that a row was sent back with, because the mistake to correct may be that name.
            rows = zip_longest(data.getlist(f"{name}_value"), data.getlist(f"{name}_served"))
            data.setlist(f"{name}_value", [value or typed[name].get(served) or "" for value, served in rows])

    def clean_args(self) -> list[str]:
        text = self.cleaned_data["args"].replace("\r\n", "\n")
        # The API can store arguments that lines cannot show, such as an empty one.
        if text.strip() == self.initial["args"].replace("\r\n", "\n").strip():
            return list(self.instance.args)
        return [line.strip() for line in text.split("\n") if line.strip()]

    def clean_env_vars(self) -> Any:
        return self._merged("env_vars")

    def clean_headers(self) -> Any:
        return self._merged("headers")

    def _merged(self, field: str) -> Any:
        self.instance.enter_secrets(field, self.cleaned_data[field] or {})
        return getattr(self.instance, field)

    def typed_sandbox(self) -> dict[str, Any]:
        return super().typed_sandbox() if self.cleaned_data.get("transport_type") == Transport.STDIO else {}

    def clean(self) -> dict[str, Any] | None:
        data = self.cleaned_data
        kind = data.get("auth_type", Auth.NONE)
        changes = dict.fromkeys(OPTIONAL_CREDENTIALS.get(kind, ())) if data.get("forget_options") else {}
        for name, key in CREDENTIALS.items():
            if data.get(name) and key in credential_keys(kind):
                changes[key] = data[name]
        self.instance.enter_secrets("auth_config", changes)
        return super().clean()

    def add_error(self, field: str | None, error: Any) -> None:
        if isinstance(error, ValidationError) and "auth_config" in getattr(error, "error_dict", {}):
            error.error_dict.setdefault("auth_type", []).extend(error.error_dict.pop("auth_config"))
        super().add_error(field, error)
