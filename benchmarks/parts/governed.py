"""An installation with everything switched on: a key, limits, rules with conditions, a schema, records and sealing."""

from dataclasses import replace

from benchmarks.parts.load import Target
from benchmarks.parts.meters import ROLES
from tests.harness.waiting import wait_for

# Counted on every call, and far enough off never to refuse one.
CALLS_PER_MINUTE = 1_000_000
TOOLS_PER_SERVER = 40


def register(site, code, **fields):
    server = site.create("mcp-server", name=code, code=code, **fields)
    assert site.api.post(f"/api/mcp-server/{server['id']}/test-connection").json()["status"] == "connected"
    return server["id"]


def govern(site, name, upstream, *, tools=1, rules=100):
    endpoints = {f"more{n}": f"{upstream}/{TOOLS_PER_SERVER}" for n in range(tools // TOOLS_PER_SERVER)}
    endpoints = {"up": upstream} | endpoints
    servers = [register(site, code, transportType=2, endpoint=endpoint) for code, endpoint in endpoints.items()]
    agent = site.create("agent", name="Bench", callsPerMinute=CALLS_PER_MINUTE)["id"]
    site.api.put(f"/api/agent/{agent}/mcp-servers", json={"mcpServerIds": servers}).raise_for_status()

    # All ten conditions are in the top rank, so every call evaluates them all. The tool is not read-only.
    conditions = [("DENY", f"args.amount > {10_000 + n} && !('Finance' in user.groups)") for n in range(5)]
    conditions += [("APPROVAL", f"args.text.startsWith('urgent {n}') || args.amount > 1000") for n in range(4)]
    conditions += [("ALLOW", "args.amount <= 1000")]
    for effect, condition in conditions:
        site.create("policy", agentId=agent, toolName="echo", effect=effect, condition=condition)
    for number in range(rules - len(conditions)):
        pattern = f"tool_{number}*" if number % 5 == 0 else f"tool_{number}"
        site.create("policy", agentId=agent if number % 2 else None, toolName=pattern, effect="DENY")

    key = site.create("key", name="Bench", agentId=agent, callsPerMinute=CALLS_PER_MINUTE)["key"]
    pids = {role: site.pids(role) for role in ROLES}
    return Target(name, f"{site.url}/mcp/rpc", key, "up__echo", pids, site=site, agent_id=agent)


def add_server(target, code, **fields):
    """Give a governed agent one more server. Returns the target that calls its `echo`, under the same rules."""
    server = register(target.site, code, **fields)
    target.site.api.put(f"/api/agent/{target.agent_id}/mcp-servers/{server}").raise_for_status()
    return replace(target, name=code, tool=f"{code}__echo", calls=0)


def wait_until_sealed(site):
    with site.connect() as connection:
        unsealed = (
            "SELECT 1 FROM audit_callrecord WHERE sequence IS NULL AND status NOT IN ('pending_approval', 'started')"
        )
        wait_for(lambda: not connection.execute(f"{unsealed} LIMIT 1").fetchone(), 600, "the sealer")


def check_records(*targets):
    """These are all the targets of one site, which must hold a sealed record of each call."""
    site, calls = targets[0].site, sum(target.calls for target in targets)
    wait_until_sealed(site)
    counted = site.sql("SELECT status, count(sequence) FROM audit_callrecord WHERE tool_name = 'echo' GROUP BY 1")
    assert counted == [("succeeded", calls)], (counted, calls)
