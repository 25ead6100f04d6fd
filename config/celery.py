import os
import sys

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
# The launcher has checked the project; importing every URL again only slows a worker's start.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

search_path = sys.path[:]
app = Celery("interlock")
# Celery adds the working directory. The sandbox would guard that as code, and it is often the user's home.
sys.path[:] = search_path
app.config_from_object("django.conf:settings", namespace="CELERY")
# Tasks are sent from many threads, and Celery's "current app" is otherwise per thread.
app.set_default()
app.autodiscover_tasks()
