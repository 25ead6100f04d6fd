"""What flow has against a call, as HTML: on its card, in the chat, in the call log and in a transcript."""

from collections.abc import Callable
from datetime import datetime

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from apps.accounts.models import User
from apps.approvals.edits import Stretch, stretches
from apps.audit.models import CallRecord
from apps.core.templatetags.invisibles import revealed
from apps.core.wordings import in_words
from apps.flow.explanations import Explanation, Source, Style, sentences

Link = Callable[[Source], str | None]


class _Markup(Style):
    """Every text from a call or a result goes through `revealed`, which escapes it."""

    def name(self, text: str) -> str:
        return format_html("<code>{}</code>", revealed(text))

    def value(self, text: str, beside: str = "") -> str:
        """Stresses where it differs from what it looks like."""
        html = "".join(map(_stressed, stretches(text, beside))) if beside else revealed(text)
        return f'<code class="objected">{html}</code>'

    def time(self, moment: datetime) -> str:
        local = timezone.localtime(moment)
        form = "%H:%M" if local.date() == timezone.localdate() else "%Y-%m-%d %H:%M"
        return format_html('<time datetime="{}">{}</time>', local.isoformat(), local.strftime(form))


def _stressed(stretch: Stretch) -> str:
    html = revealed("".join(stretch.old))
    return html if stretch.is_same or not html else f"<u>{html}</u>"


def objection_view(explanations: list[Explanation], link: Link) -> SafeString:
    rows = [
        (each, mark_safe(in_words(sentences(each, _Markup()).parts)), each.source and link(each.source))
        for each in explanations
    ]
    return render_to_string("approvals/objections.html", {"rows": rows}) if rows else mark_safe("")


def in_call_log(source: Source) -> str:
    return reverse("admin:audit_callrecord_change", args=[source.call_log_id])


def link_for(user: User, held: CallRecord) -> Link:
    """To a place that this user may open. A fork shows a call under the id that it had in the original."""
    is_caller = user.pk == held.caller_id
    if is_caller and held.session_id:
        return lambda source: f"/chat/{held.session_id}#call-{source.call_id}"
    if user.is_staff and user.has_perm("audit.view_callrecord"):
        return in_call_log
    return lambda source: f"/api/call-log/{source.call_log_id}" if is_caller else None
