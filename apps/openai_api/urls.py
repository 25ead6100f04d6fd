from django.urls import path

from apps.openai_api import api

urlpatterns = [
    path("v1/chat/completions", api.CompletionsView.as_view(), name="openai-completions"),
    path("v1/models", api.ModelsView.as_view(), name="openai-models"),
    path("v1/models/<str:code>", api.ModelView.as_view(), name="openai-model"),
    path("v1/<path:rest>", api.NoSuchRoute.as_view(), name="openai-other"),
]
