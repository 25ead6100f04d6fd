"""The Revoke button of /me."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from apps.approvals.models import Grant


@require_POST
@login_required(redirect_field_name=None)
def revoke(request: Any, pk: int) -> HttpResponse:
    """Grants end by themselves, so one that has gone since the page was drawn is no error."""
    deleted, _by_model = Grant.objects.filter(user=request.user, pk=pk).delete()
    messages.success(request, _("The grant is revoked.") if deleted else _("That grant had already ended."))
    return redirect("me")
