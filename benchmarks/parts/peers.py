"""The products to compare with, and AgentDojo. Each is installed once into a virtual environment of its own."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import yaml

from apps.core.bundles import cache_folder
from apps.launcher.address import Address, answers
from apps.launcher.programs import SERVERS
from apps.launcher.supervisor import Service, Supervisor
from benchmarks.parts.load import Target
from tests.harness.waiting import wait_for

REQUIREMENTS = {
    "litellm": "litellm[proxy]>=1.108,<1.109",
    "contextforge": "mcp-contextforge-gateway[redis]>=1.1,<1.2",
    "agentdojo": "agentdojo==0.1.35",
}
# Nothing may call out, least of all in the middle of a measurement.
LITELLM_OFFLINE = {"LITELLM_TELEMETRY_DISABLED": "true", "HF_HUB_OFFLINE": "1", "AWS_EC2_METADATA_DISABLED": "true"} | {
    f"LITELLM_LOCAL_{name}": "True"
    for name in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
}
CONTEXTFORGE_TUNED = {
    "PLATFORM_ADMIN_EMAIL": "admin@example.com",
    "MCPGATEWAY_ADMIN_API_ENABLED": "true",
    "SSRF_ALLOW_LOCALHOST": "true",
    "RATE_LIMITING_REDIS_ENABLED": "false",
    "RATE_LIMIT_MEDIUM_RPM": "1000000",
    "MCPGATEWAY_CATALOG_ENABLED": "false",
    "MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK": "false",
    "MCPGATEWAY_UI_AIRGAPPED": "true",
    "OTEL_ENABLE_OBSERVABILITY": "false",
    "USE_STATEFUL_SESSIONS": "true",
}
CONTEXTFORGE_SECRETS = (
    "JWT_SECRET_KEY",
    "AUTH_ENCRYPTION_SECRET",
    "PLATFORM_ADMIN_PASSWORD",
    "DEFAULT_USER_PASSWORD",
    "BASIC_AUTH_PASSWORD",
)


def installed(name, python=None):
    folder = cache_folder() / f"peer-{name}"
    if not (folder / "installed").exists():
        python = python or shutil.which(os.environ.get("PEER_PYTHON", "python3.12"))
        if not python:
            sys.exit("The peers need Python 3.12. Put python3.12 on PATH, or set PEER_PYTHON.")
        print(f"Installing {REQUIREMENTS[name]}", file=sys.stderr)
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", REQUIREMENTS[name]], check=True)
        (folder / "installed").touch()
    return folder / "bin"


class Peers:
    """Starts processes on loopback, and ends them all on exit."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="interlock-bench-"))
        self.supervisor = Supervisor(self.folder / "processes.json", scratch=self.folder)
        address = Address.free()
        self._start("upstream", [sys.executable, "-m", "benchmarks.parts.upstream", address.port], cwd=Path.cwd())
        self.upstream = f"{address.url}/mcp"
        self._wait_for_port(address)
        return self

    def __exit__(self, *exception):
        self.supervisor.close()

    def _start(self, name, command, environment=None, cwd=None):
        log = self.folder / f"{name}.log"
        service = Service(name, list(map(str, command)), os.environ | (environment or {}), cwd or self.folder, log=log)
        return self.supervisor.start(service).process.pid

    def _wait_for_port(self, address):
        def listens():
            with socket.socket() as probe:
                return probe.connect_ex((address.host, address.port)) == 0

        wait_for(listens)

    def litellm(self, model_url=None):
        address, key = Address.free(), f"sk-{secrets.token_hex(16)}"
        model = {"model": "anthropic/claude-sonnet-4-5", "api_base": model_url or self.upstream, "api_key": "none"}
        configuration = {
            "model_list": [{"model_name": "scripted", "litellm_params": model}],
            "mcp_servers": {"up": {"url": self.upstream, "transport": "http"}},
            "general_settings": {"master_key": key},
        }
        (self.folder / "litellm.yaml").write_text(yaml.safe_dump(configuration))
        options = ["--config", "litellm.yaml", "--host", address.host, "--port", address.port]
        pid = self._start("litellm", [installed("litellm") / "litellm", *options], LITELLM_OFFLINE)
        wait_for(lambda: answers(f"{address.url}/health/liveliness"), 300, "LiteLLM")
        return Target("LiteLLM", f"{address.url}/mcp/", key, "up-echo", {"web": [pid]})

    def contextforge(self):
        address, redis_address, programs = Address.free(), Address.free(), installed("contextforge")
        valkey = [
            SERVERS.program("valkey-server"),
            "--bind",
            redis_address.host,
            "--port",
            redis_address.port,
            "--save",
            "",
        ]
        redis_pid = self._start("redis", valkey)
        environment = CONTEXTFORGE_TUNED | {name: secrets.token_urlsafe(33) for name in CONTEXTFORGE_SECRETS}
        environment |= {"APP_DOMAIN": address.url, "REDIS_URL": f"redis://{redis_address.host}:{redis_address.port}"}
        command = [programs / "mcpgateway", "--host", address.host, "--port", address.port]
        pid = self._start("contextforge", command, environment)
        wait_for(lambda: answers(f"{address.url}/health"), 300, "ContextForge")

        sign = [programs / "python", "-m", "mcpgateway.utils.create_jwt_token", "--username", "admin@example.com"]
        sign += ["--exp", "600", "--secret", environment["JWT_SECRET_KEY"]]
        signed = subprocess.run(sign, env=os.environ | environment, cwd=self.folder, capture_output=True, check=True)
        headers = {"Authorization": f"Bearer {signed.stdout.split()[-1].decode()}"}
        with httpx2.Client(base_url=address.url, headers=headers, timeout=120, trust_env=False) as admin:

            def post(path, **body):
                return admin.post(path, json=body).raise_for_status().json()

            post("/gateways", name="up", url=self.upstream, transport="STREAMABLEHTTP")
            (tool,) = wait_for(lambda: admin.get("/tools").json())
            server = post("/servers", server={"name": "bench", "associated_tools": [tool["id"]]})["id"]
            scope = {"server_id": server, "permissions": ["tools.read", "tools.execute", "servers.use"]}
            key = post("/tokens", name="bench", expires_in_days=1, scope=scope)["access_token"]
        url = f"{address.url}/servers/{server}/mcp"
        return Target("ContextForge, tuned", url, key, "up-echo", {"web": [pid], "valkey": [redis_pid]})
