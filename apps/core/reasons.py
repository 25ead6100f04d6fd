from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    """Why an address may not be connected to."""

    ADDRESS_NEVER_ALLOWED = gettext_noop(
        "%(address)s is a link-local or cloud metadata address, which is never allowed."
    )
    ADDRESS_PRIVATE = gettext_noop("The server pointed to the private address %(address)s, which is not its own host.")
