from typing import Any

from django import forms
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field


class FilterBackend(filters.DjangoFilterBackend):
    """Builds a route's filters, and their form, only for a request that names one."""

    def get_filterset(self, request: Any, queryset: Any, view: Any) -> Any:
        filterset: Any = self.get_filterset_class(view, queryset)
        narrows_unasked = filterset and filterset.filter_queryset is not filters.FilterSet.filter_queryset
        if narrows_unasked or request.query_params.keys() - {"page", "size"}:
            return super().get_filterset(request, queryset, view)
        return None


@extend_schema_field(OpenApiTypes.INT64)
class IdFilter(filters.Filter):
    """The stock NumberFilter would take 1.5, and answer with the rows of id 1."""

    field_class = forms.IntegerField
