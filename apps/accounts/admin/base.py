from collections.abc import Callable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.views.decorators.http import require_POST

from apps.core.admin import ModelAdmin


class CredentialsAdmin(ModelAdmin):
    """For what holds a secret: a user, a key or a webhook."""

    def button_url(self, name: str, view: Callable[[HttpRequest, Any], HttpResponse]) -> URLPattern:
        """The address of a button on an object's page, for those who may change the object."""

        @require_POST
        def guarded(request: HttpRequest, pk: int) -> HttpResponse:
            if not self.has_change_permission(request):
                raise PermissionDenied
            return view(request, get_object_or_404(self.model, pk=pk))

        url_name = f"{self.opts.app_label}_{self.opts.model_name}_{name.replace('-', '_')}"
        return path(f"<int:pk>/{name}/", self.admin_site.admin_view(guarded), name=url_name)

    def reveal(self, request: HttpRequest, instance: Any, **context: Any) -> HttpResponse:
        """A page with a secret that is shown once. A redirect or a message would have to store it."""
        context |= {
            "opts": self.opts,
            "original": instance,
            "back": reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", args=[instance.pk]),
        }
        return TemplateResponse(request, "admin/accounts/reveal.html", self.admin_site.each_context(request) | context)
