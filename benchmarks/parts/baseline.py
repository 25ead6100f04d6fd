"""An earlier Interlock, to measure today's against in the same run."""

import io
import subprocess
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

from apps.core.bundles import cache_folder
from tests.harness.site import Site
from tests.harness.template import ROOT

COMMIT = "42450ed"


def baseline_site(env=None, **options):
    """A `Site` that runs COMMIT. It has one web process and one worker."""
    return Site(env={**(env or {}), "PYTHONPATH": _exported_tree()}, migrated=False, processes=(), **options)


def _exported_tree():
    tree = cache_folder() / f"source-{COMMIT}"
    if not tree.exists():
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(draft := Path(scratch, "tree"), filter="data")
            with suppress(OSError):  # Another run has just put its own there.
                draft.rename(tree)
    return tree
