from importlib import import_module

from django.apps import AppConfig


class SandboxConfig(AppConfig):
    name = "apps.sandbox"

    def ready(self) -> None:
        import_module("apps.sandbox.receivers")
