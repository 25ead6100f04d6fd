"""/me: each person's own keys, calls, connections, password and language."""

from typing import Any

from axes.utils import reset as reset_failures
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from apps.accounts import actions, client_setups
from apps.accounts.forms import OwnKeyForm, OwnPasswordForm
from apps.core.errors import Conflict


@never_cache
@login_required
def me(request: Any) -> HttpResponse:
    user, submitted = request.user, request.POST.get("form")
    key_form = OwnKeyForm(user, request.POST if submitted == "key" else None)
    password_form = OwnPasswordForm(request, request.POST if submitted == "password" else None)
    if password_form.is_valid():
        update_session_auth_hash(request, password_form.save())
        reset_failures(username=user.username)
        messages.success(request, _("Your password is changed, and your other browsers are signed out."))
        return redirect("me")
    context: dict[str, Any] = {}
    if key_form.is_valid():
        # Shown in this reply, because a redirect would have to store the token somewhere.
        key = key_form.instance
        try:
            with transaction.atomic():
                user.hold_access()
                token = actions.issue_key(key)
        except Conflict:
            return redirect("login")
        context = {"new_key": key, "secret": token, "setups": client_setups.setups(key, token)}
        key_form = OwnKeyForm(user)
    keys = user.keys.select_related("agent", "workspace").order_by("-pk")
    forms = {"key_form": key_form, "password_form": password_form}
    return render(request, "accounts/me.html", {**context, **forms, "keys": keys})


@require_POST
@login_required(redirect_field_name=None)
def revoke_key(request: Any, pk: int) -> HttpResponse:
    key = get_object_or_404(request.user.keys, pk=pk)
    key.delete()
    messages.success(request, _("The key “%s” is revoked.") % key)
    return redirect("me")
