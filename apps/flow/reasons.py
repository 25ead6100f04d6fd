from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    """What flow has against a held call. These quote its arguments, so they never go into a stored `reason`."""

    FLOW_NO_TARGET = gettext_noop("The call gives none of the arguments that say where its effect goes.")
    FLOW_NOBODY = gettext_noop("Nobody can vouch for this tool's calls in advance, so each one needs approval.")
    FLOW_STALE = gettext_noop("The tool has changed, and no operator has confirmed its flow labels since.")
    FLOW_TOO_MANY = gettext_noop("The call has more targets and links than Interlock checks.")
    FLOW_UNLISTED = gettext_noop("Further targets and links that nobody vouches for: %(count)s.")

    PLACE_FIELD = gettext_noop("the field %(field)s that %(tool)s returned at %(time)s")
    PLACE_RESULT = gettext_noop("what %(tool)s returned at %(time)s")

    FOUND_ONLY = gettext_noop("%(value)s appears only in %(place)s.")
    FOUND_UNTRUSTED = gettext_noop("%(value)s appears in %(place)s, which does not vouch for it.")
    FOUND_TRUSTED = gettext_noop(
        "%(value)s appears in %(place)s. That is trusted, but this tool takes only the person's own word."
    )
    FOUND_AS_PART = gettext_noop("%(value)s is just part of a longer value in %(place)s.")
    FOUND_AS_ECHO = gettext_noop("%(value)s appears in %(place)s, but the agent itself had sent it first.")
    FOUND_IN_FILE = gettext_noop("%(value)s appears in the attached file %(file)s, which vouches for nothing.")
    FOUND_IN_A_FILE = gettext_noop("%(value)s appears in an attached file, which vouches for nothing.")
    FOUND_IN_OTHERS = gettext_noop("Other results that have it: %(count)s.")
    FOUND_NOWHERE = gettext_noop("%(value)s appears neither in the person's messages nor in any result.")
    FOUND_IN_NO_RESULT = gettext_noop("%(value)s appears in none of this client's recent results.")
    SEARCH_INCOMPLETE = gettext_noop(
        "Nobody vouches for %(value)s. Interlock did not find where it came from, but could not search everything."
    )
    PROMPT_UNSEEN = gettext_noop("Interlock cannot see the client's prompt.")

    SAID_TOO_SHORT = gettext_noop("%(value)s is in the person's message, but is so short that this may be chance.")
    SAID_AS_PART = gettext_noop("%(value)s is in the person's message, but only as part of something longer.")
    SAID_IN_INSTRUCTION = gettext_noop("%(value)s is in the agent's instruction, which vouches for nothing.")

    RESEMBLES_THIS = gettext_noop("It looks like %(written)s, which the person wrote, but is not the same.")
    RESEMBLES_ANOTHER = gettext_noop("It looks like something that the person wrote, but is not the same.")
    MIXES_ALPHABETS = gettext_noop("It has characters that can pass for others: %(characters)s.")
