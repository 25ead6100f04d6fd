import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
django.setup(set_prefix=False)

from apps.core.net.handler import Handler  # noqa: E402 - needs the apps loaded
from config.routing import route  # noqa: E402

application = route(Handler())
