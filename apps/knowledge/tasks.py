import threading

from celery import shared_task

from apps.core.tasks import worker_stopping
from apps.knowledge import document_claims, indexer

_indexing = threading.Lock()


@shared_task
def index_documents() -> None:
    """Index whatever waits. Sent after each upload, and by beat in case that message or a worker was lost.

    One thread per worker does it, so a hundred uploads leave the other threads to workspace tasks.
    """
    # Looking again after each release catches an upload whose own message found the lock taken.
    while not worker_stopping.is_set() and document_claims.waiting().exists() and _indexing.acquire(blocking=False):
        try:
            document = document_claims.claim()
            if document is None:
                return
            indexer.index(document)
        finally:
            _indexing.release()
