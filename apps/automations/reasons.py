from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    AUTOMATION_KEEPS_FAILING = gettext_noop("It switched itself off after %(count)d failures in a row.")
    AUTOMATION_LOST_ITS_AGENT = gettext_noop("The automation's agent was deleted. Choose another.")
    AUTOMATION_AGENT_UNSHARED = gettext_noop("The agent is no longer shared with the automation's owner.")
    AUTOMATION_OWNER_GONE = gettext_noop("The access of the automation's owner has ended.")
    AUTOMATION_OWNER_LAPSED = gettext_noop(
        "The automation's owner has not signed in for too long, or was refused. Signing in lets it run again."
    )
    AUTOMATION_SCHEDULE_UNUSABLE = gettext_noop("The schedule or its time zone gives no further time to run.")
    AUTOMATION_BROKE_OFF = gettext_noop("Interlock itself failed to start the run. The worker's log has the details.")
    RUN_DELETED_EARLY = gettext_noop("The run's session was deleted before its outcome was noted.")
