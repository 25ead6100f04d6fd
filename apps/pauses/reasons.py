from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    EVERYTHING_PAUSED = gettext_noop("Everything is paused.")
    AGENT_PAUSED = gettext_noop("The agent is paused.")
    SERVER_PAUSED = gettext_noop("The tool's server is paused.")
    CALLER_PAUSED = gettext_noop("The caller is paused.")
