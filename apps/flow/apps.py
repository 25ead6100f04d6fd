from django.apps import AppConfig


class FlowConfig(AppConfig):
    name = "apps.flow"

    def ready(self) -> None:
        from apps.flow import receivers  # noqa: F401
