"""One round: bring every scene to its stage, break something, let all of it end, and check."""

import random
import threading
import time
from contextlib import closing, suppress

import httpx2
import psycopg

from tests.chaos.faults import DEADLINE_SECONDS, FAULTS
from tests.chaos.payers import Payers
from tests.chaos.scenes import SCENES
from tests.harness.waiting import wait_for

TURNS = "FROM turns_turn turn JOIN turns_session session ON session.id = turn.session_id AND agent_id = ANY(%s)"
UNFINISHED = f"SELECT turn.id {TURNS} WHERE finished_at IS NULL"
PENDING_APPROVALS = f"SELECT id, cause FROM gateway_approval WHERE status = 'pending' AND turn_id IN ({UNFINISHED})"


class Chaos:
    def __init__(self, site, model, tool_server, seed):
        self.site, self.tool_server, self.random = site, tool_server, random.Random(seed)
        self.payers = payers = Payers(site, model, tool_server)
        self.agent_ids = [agent["id"] for agent in (payers.react, payers.plan, payers.manager)]
        self.scenes = [scene(payers) for scene in SCENES]

    @property
    def turn_count(self):
        return self.site.sql(f"SELECT count(*) {TURNS}", [self.agent_ids])[0][0]

    def round(self, fault_name):
        """Returns the status of each payment's first record, by stage."""
        released = threading.Event()

        def release():
            released.set()
            self.tool_server.release()

        self.tool_server.hold()
        for scene in self.scenes:
            scene.begin(released)
        for scene in self.scenes:
            scene.wait_until_held()
        # Whichever comes last is hit at its very start.
        for scene in self.random.sample(self.scenes, len(self.scenes)):
            scene.race()
        time.sleep(self.random.uniform(0, 0.2))
        FAULTS[fault_name](self.site, release)
        release()
        wait_for(self.decide_and_see_if_finished, DEADLINE_SECONDS, f"the turns after {fault_name}")
        with closing(self.payers):
            return {stage: status for scene in self.scenes for stage, status in scene.check().items()}

    def decide_and_see_if_finished(self):
        """Approve what the rule holds, and reject what is held because it may already have run."""
        with suppress(psycopg.OperationalError, httpx2.TransportError):
            for approval, cause in self.payers.sql(PENDING_APPROVALS, [self.agent_ids]):
                self.site.api.post(f"/api/approval/{approval}/{'approve' if cause == 'rule' else 'reject'}", json={})
            has_begun = all(scene.has_all_begun() for scene in self.scenes)
            is_over = has_begun and not self.payers.sql(UNFINISHED, [self.agent_ids])
            return is_over and self.site.api.get("/healthz").is_success
        return False
