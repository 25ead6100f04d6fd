"""Runs each page's shell blocks as a reader would: in order, in one terminal."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from apps.core.bundles import Bundle
from apps.core.tool_names import SUBAGENTS
from apps.launcher.up import INTERLOCK
from tests.docs.manual import DOCS, PAGES, for_each, runnable_blocks
from tests.harness.waiting import wait_for

SET_UP = DOCS / "api.md"
JQ = Bundle("jq", "jq", ("jq",))
END_OF_BLOCK = "\x1e"
# A trap as well as -e, which misses a failure inside `export NAME=$(…)` or inside an argument.
STRICT = f"""
set -Eeuo pipefail
trap 'echo "$BASH_COMMAND" >> "$FAILURES"' ERR
curl() {{ command curl --fail-with-body --noproxy '*' "$@"; }}
interlock() {{ {shlex.join(INTERLOCK)} "$@"; }}
"""


@pytest.fixture
def run(site, tmp_path):
    """Returns each block's output."""
    jq = Path(shutil.which("jq") or JQ.program("jq"))
    failures = tmp_path / ".failures"
    environment = site.env | {
        "INTERLOCK_URL": site.url,
        "INTERLOCK_KEY": site.admin_key,
        "PATH": f"{site.env['PATH']}{os.pathsep}{jq.parent}",
        "FAILURES": str(failures),
    }

    def run_blocks(blocks):
        script = STRICT + "".join(f"{block}\nprintf '{END_OF_BLOCK}'\n" for block in blocks)
        done = subprocess.run(
            ["bash", "-c", script], env=environment, cwd=tmp_path, input="", capture_output=True, text=True, check=False
        )
        failed = failures.read_text() if failures.exists() else ""
        assert (done.returncode, failed) == (0, ""), f"{failed}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return done.stdout.split(END_OF_BLOCK)[:-1]

    return run_blocks


@pytest.fixture
def on_loopback(request, site):
    """Swaps each address in a block for a server of the test's own, and fails on one that it does not know."""
    stand_ins = {
        "http://127.0.0.1:8000": lambda: site.url,
        "http://localhost:11434/v1": lambda: f"{request.getfixturevalue('model').url}/v1",
        "https://search.example.com/mcp": lambda: request.getfixturevalue("tool_server").url,
    }
    return lambda block: re.sub(r"""https?://[^\s"']+""", lambda address: stand_ins[address[0]](), block)


@pytest.fixture
def tidy_site(site):
    """Takes away what the examples add, since other tests share the site and examples have ordinary names."""
    resources = ["policy", "key", "agent", "user", "group", "mcp-server", "model", "workspace", "knowledge-base"]

    def ids(resource):
        items = site.api.get(f"/api/{resource}", params={"size": 20}).json()["items"]
        # The first sub-agent brings a built-in server, which stays.
        return [item["id"] for item in items if item.get("code") != SUBAGENTS]

    newest = {resource: max(ids(resource), default=0) for resource in resources}
    yield
    for agent in site.api.get("/api/agent", params={"size": 200}).json()["items"]:
        if (agent["modelId"] or 0) > newest["model"]:  # A site's first model goes to the sample agents.
            site.api.patch(f"/api/agent/{agent['id']}", json={"modelId": None})
    for resource in resources:
        for added in [found for found in ids(resource) if found > newest[resource]]:
            # It is refused while one of the example's turns is still finishing.
            path = f"/api/{resource}/{added}"
            wait_for(lambda path=path: site.api.delete(path).is_success, what=f"{path} to be deleted")


@for_each([page for page in PAGES if runnable_blocks(page)])
def test_the_examples_run_and_print_what_the_page_says(manual_page, run, on_loopback, tidy_site):
    blocks = runnable_blocks(manual_page)
    if manual_page != SET_UP:
        blocks = [next(block for block in runnable_blocks(SET_UP) if block.startswith("api()")), *blocks]
    for block, output in zip(blocks, run(map(on_loopback, blocks)), strict=True):
        for expected in re.findall(r"^# → (.*)", block, re.MULTILINE):
            assert expected in output, block


@pytest.mark.parametrize("block", ["false | cat", 'export REPLY=$(curl -s "$INTERLOCK_URL/api/nothing")'])
def test_a_hidden_failure_fails_the_page(run, block):
    with pytest.raises(AssertionError):
        run([block])
