import os
import signal
import sys

import pytest

from apps.launcher.address import answers
from tests.harness.site import Site
from tests.harness.waiting import wait_for

pytestmark = [pytest.mark.own_site, pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shares out a port.")]


def test_web_processes_share_the_port_and_each_has_a_name_of_its_own():
    """Processes with one name could not tell that the other's calls were abandoned."""
    with Site(processes=["--web=2", "--workers=2"]) as site:

        def all_have_served():
            answers(f"{site.url}/readyz")
            names = site.sql("SELECT application_name FROM pg_stat_activity WHERE application_name ~ '-[0-9a-f]{16}$'")
            return {int(name.split("-")[1]) for (name,) in names} >= set(site.pids("web"))

        first, second = site.pids("web")
        assert len(site.pids("worker")) == 2
        wait_for(all_have_served)
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: first not in site.pids("web") and len(site.pids("web")) == 2)
        wait_for(all_have_served)
        assert second in site.pids("web")
