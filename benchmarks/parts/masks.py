"""Interlock's maskers, which need no installation."""

from django.conf import settings

settings.configure(DATABASE_POOL_SIZE=1, USE_I18N=False)

from apps.core import loop  # noqa: E402
from apps.masking.kinds import Kind  # noqa: E402
from apps.masking.masker import DETECTORS, masker_for  # noqa: E402

__all__ = ["DETECTORS", "Kind", "loop", "masker_for"]
