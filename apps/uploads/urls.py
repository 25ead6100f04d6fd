from django.urls import path

from apps.uploads.api import UploadView

urlpatterns = [path("api/attachment", UploadView.as_view(), name="api-upload")]
