import shutil

from celery import shared_task

from apps.sandbox import means
from apps.sandbox.guests import Guest, caches_folder
from apps.sandbox.models import Sandboxed


@shared_task
def prepare() -> None:
    """Downloads bubblewrap if it is needed, so that the first server or task does not wait for it."""
    means.available()


@shared_task
def tidy() -> None:
    """Removes the caches of the servers and task types that were deleted."""
    caches = set(caches_folder().glob("*"))
    for model in Sandboxed.__subclasses__():
        caches -= {Guest(model.guest_kind, pk).cache() for pk in model._default_manager.values_list("pk", flat=True)}
    for cache in caches:
        shutil.rmtree(cache, ignore_errors=True)
