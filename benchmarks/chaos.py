"""200 seeded faults in real processes, amid turns, sub-agents, automations and a quota. A broken promise stops it."""

import random
import time
from collections import Counter

from tests import chaos
from tests.harness.site import CRASH_SETTINGS, Site
from tests.mcp_servers import ToolServer
from tests.scripted_model import ScriptedModel


def main(faults=200, seed=1):
    chosen, outcomes, began = random.Random(seed), Counter(), time.monotonic()
    with Site(env=CRASH_SETTINGS) as site, ScriptedModel() as model, ToolServer() as tool_server:
        site.spawn("second-beat", "beat")
        run = chaos.Chaos(site, model, tool_server, seed)
        for number in range(1, faults + 1):
            fault = chosen.choice(list(chaos.FAULTS))
            outcomes.update(run.round(fault).values())
            print(f"{number}: {fault}; payments so far {dict(outcomes)}; {time.monotonic() - began:.0f} s", flush=True)
        assert not model.rejections, model.rejections
        assert site.run("audit", "verify").returncode == 0
        print(f"{faults} faults, {run.turn_count} turns: no effect twice, none without a record, one result each.")
