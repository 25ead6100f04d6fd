from celery import shared_task
from django.contrib.sessions.backends.db import SessionStore


@shared_task
def tidy() -> None:
    SessionStore.clear_expired()
