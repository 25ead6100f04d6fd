from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    NOBODY_SIGNED_IN = gettext_noop("The turn was given up: nobody signed in to the server that it needs.")
