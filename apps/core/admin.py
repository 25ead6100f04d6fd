"""The base of every admin page."""

from typing import Any

from django.contrib.admin.utils import unquote
from django.db import models, transaction
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from unfold import admin as unfold

from apps.core.admin_lists import ChangeList
from apps.core.fields import secret_fields
from apps.core.forms import ModelForm as ModelForm


def badge(text: Any, tone: str = "neutral") -> SafeString:
    """`tone` is success, warning, danger, info or neutral."""
    return format_html('<span class="badge badge-{}">{}</span>', tone, text)


def titled(name: str, description: str) -> SafeString:
    summary = Truncator(description).chars(120)
    return format_html('{}<span class="muted subtitle">{}</span>', name, summary)


class ModelAdmin(unfold.ModelAdmin):
    form: Any = ModelForm
    list_per_page = 50
    list_filter_submit = True
    show_full_result_count = False
    # What the list says while it has no rows.
    empty_icon = "inbox"
    empty_text: Any = ""
    # Columns that the list reads only while they are short. A longer one is None there.
    long_columns: tuple[str, ...] = ()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> Any:
        return ChangeList

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        if not (changelist.query or changelist.get_filters_params()):
            # Or Unfold offers "Show all" on a list that already does.
            changelist.full_result_count = changelist.result_count
        return changelist

    def changeform_view(self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if request.method != "POST":
            return super().changeform_view(request, object_id, *args, **kwargs)
        with transaction.atomic():
            # Locked before the form reads it, so that of two saves at once the second sees the first.
            if object_id and (found := self.get_object(request, unquote(object_id))):
                list(self.model._base_manager.filter(pk=found.pk).select_for_update(no_key=True).values_list("pk"))
            return super().changeform_view(request, object_id, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        form.opened_by = request.user.pk
        form.stored_inlines = lambda _form: [
            formset(instance=obj, queryset=inline.get_queryset(request))
            for formset, inline in self.get_formsets_with_inlines(request, obj)
        ]
        return form

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if (form := context["adminform"].form).is_bound:
            form.hold_secrets()
        return super().render_change_form(request, context, *args, **kwargs)

    def get_fieldsets(self, request: HttpRequest, obj: models.Model | None = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if obj is None or self.has_change_permission(request, obj):
            return fieldsets
        # A page that can only be read would print the decrypted values.
        secrets = secret_fields(self.model)
        return [
            (title, {**options, "fields": [field for field in options["fields"] if field not in secrets]})
            for title, options in fieldsets
        ]


class ReadOnlyAdmin(ModelAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: models.Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: models.Model | None = None) -> bool:
        return False
