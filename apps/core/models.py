from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

CODE_LENGTH = 40
validate_code = RegexValidator(r"\A[A-Za-z0-9_-]+\Z", _("Use only ASCII letters, digits, hyphens and underscores."))


class Timestamped(models.Model):
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    updated_at = models.DateTimeField(_("updated"), auto_now=True)

    class Meta:
        abstract = True


class Seeded(models.Model):
    """Something that a start has created, so that it stays deleted if an administrator deletes it."""

    name = models.CharField(primary_key=True, max_length=100)

    def __str__(self) -> str:
        return self.name


def once(name: str) -> bool:
    """True the first time only. Call it in the transaction that creates the thing."""
    return Seeded.objects.get_or_create(name=name)[1]


def derive_code(model: type[models.Model], name: str, *, fallback: str) -> str:
    """A free, readable `code` for a name in any script."""
    stem = slugify(name)[: CODE_LENGTH - 6].strip("-_") or fallback
    taken = set(model._default_manager.filter(code__startswith=stem).values_list("code", flat=True))
    return next(code for code in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2))) if code not in taken)


@contextmanager
def errors_of(field: str, *also: type[Exception]) -> Iterator[None]:
    """Files a ValidationError, and these other errors, under one field."""
    caught: tuple[type[Exception], ...] = (ValidationError, *also)
    try:
        yield
    except caught as error:
        raise ValidationError({field: getattr(error, "messages", str(error))}) from None
