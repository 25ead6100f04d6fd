from django import forms
from django_filters import rest_framework as filters
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field


@extend_schema_field(OpenApiTypes.INT64)
class IdFilter(filters.Filter):
    """The stock NumberFilter would take 1.5, and answer with the rows of id 1."""

    field_class = forms.IntegerField
