"""What an agent can have masked."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _


class Kind(models.TextChoices):
    SECRETS = "secrets", _("Credentials")
    CARDS = "cards", _("Card numbers")
    IBANS = "ibans", _("IBANs")
    EMAILS = "emails", _("Mail addresses")


def normalised(given: Any) -> list[str]:
    """Each once and in one order, so that equal settings compare equal."""
    if not isinstance(given, list) or not all(kind in Kind.values for kind in given):
        raise ValidationError(_("Give a list of some of these words: %s.") % ", ".join(Kind.values))
    return [kind for kind in Kind.values if kind in given]
