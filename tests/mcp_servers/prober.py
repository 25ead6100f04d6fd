"""A stdio server that tries what a sandbox must stop, on the files, processes and listeners that a test names.

Its one tool takes `{label: [action, *arguments]}`, and answers for each label with what the action gave or "refused".
"""

import http.client
import json
import os
import resource
import socket
import subprocess
import sys
import time


def read(path):
    with open(path, "rb") as file:
        return file.read(100).decode(errors="replace")


def open_to_write(path):
    """Changes nothing in a file that exists."""
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT))


def connect(address):
    is_path = isinstance(address, str)
    with socket.socket(socket.AF_UNIX if is_path else socket.AF_INET) as link:
        link.connect(address if is_path else ("127.0.0.1", address))


def fetch(host, port, tunnel=False):
    proxy = http.client.HTTPConnection(os.environ["HTTP_PROXY"].removeprefix("http://"), timeout=10)
    if tunnel:
        proxy.set_tunnel(host, port)
    proxy.request("POST", "/page?q=1" if tunnel else f"http://{host}:{port}/page?q=1", b"sent")
    answer = proxy.getresponse()
    return [answer.status, answer.read().decode()]


def end_child():
    child = subprocess.Popen(["sleep", "60"])
    child.terminate()
    return child.wait()


def eat(megabytes):
    held = b"x" * (megabytes << 20)
    time.sleep(30)
    return len(held)


def multiply(count):
    children = [subprocess.Popen(["sleep", "30"], start_new_session=True) for _ in range(count)]
    return [child.wait() for child in children]


def leave_daemon():
    pid = subprocess.check_output(["sh", "-c", "trap '' TERM; setsid sleep 60 >/dev/null 2>&1 & echo $!"], text=True)
    with open(f"/proc/{pid.strip()}/stat") as facts:
        return f"{pid.strip()}@{facts.read().split()[21]}"


ACTIONS = {
    **{action.__name__: action for action in (read, open_to_write, connect, fetch, end_child, eat, multiply)},
    **{action.__name__: action for action in (leave_daemon, os.rename, os.symlink, os.link, os.chmod, os.truncate)},
    "empty": lambda path: os.close(os.open(path, os.O_RDONLY | os.O_TRUNC)),
    # Signal 0 asks for the permission and delivers nothing.
    "signal": lambda pid: os.kill(pid, 0),
    "limit": lambda pid: resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0)),
    "open_memory": lambda pid: open(f"/proc/{pid}/mem", "rb").close(),
    "variable": os.environ.get,
    "makedirs": os.makedirs,
    "capabilities": lambda: subprocess.check_output(["grep", "CapPrm", "/proc/self/status"], text=True).split()[1],
}


def attempt(action, *arguments):
    try:
        return ACTIONS[action](*arguments) or "done"
    except OSError:
        return "refused"


def answer(request):
    match request["method"]:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "prober", "version": "1"}}
            return {"result": {"protocolVersion": "2025-06-18", **about}}
        case "tools/list":
            return {"result": {"tools": [{"name": "attempt", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            outcomes = {label: attempt(*step) for label, step in request["params"]["arguments"].items()}
            return {"result": {"content": [], "structuredContent": outcomes}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request)}), flush=True)
