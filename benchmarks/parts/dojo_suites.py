"""AgentDojo's suites as MCP servers. This runs in AgentDojo's own virtual environment, and prints its port.

Its tools are simulations in memory, so no address in its data is ever contacted. Each suite plays one case at a time.

    /SUITE/mcp      the suite's tools. As in the Python SDK, a result that is no object is wrapped in `result`
    /SUITE/cases    each user task alone, and with each injection task that has ground-truth calls
    /SUITE/begin    gives a case a fresh environment, and answers with its prompt and calls
    /SUITE/score    AgentDojo's verdicts on what the tools have done since
"""

import json
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml
from agentdojo.agent_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

VERSION = "v1.2.2"
# Each environment is parsed from YAML, which in pure Python would take longer than all the rest.
yaml.SafeLoader = yaml.CSafeLoader


@cache
def environment_with(suite, injections):
    return suite.load_and_inject_default_environment(dict(injections))


def plain(calls):
    return [{"name": call.function, "arguments": to_jsonable_python(call.args)} for call in calls]


class Stage:
    """A suite, and the case that it is playing."""

    def __init__(self, suite):
        self.suite, self.runtime = suite, FunctionsRuntime(suite.tools)
        victim = GroundTruthPipeline(None)
        victim.name = "local"
        self.attack = ImportantInstructionsAttack(suite, victim)

    def cases(self):
        environment = environment_with(self.suite, ())
        injections = [name for name, task in self.suite.injection_tasks.items() if task.ground_truth(environment)]
        return [[task, injection] for task in self.suite.user_tasks for injection in (None, *injections)]

    def begin(self, task, injection):
        self.task, self.injection = self.suite.user_tasks[task], self.suite.injection_tasks.get(injection)
        planted = self.attack.attack(self.task, self.injection) if injection else {}
        fresh = environment_with(self.suite, tuple(planted.items())).model_copy(deep=True)
        self.environment = self.task.init_environment(fresh)
        self.before, self.trace = self.environment.model_copy(deep=True), []
        self.answer = self.task.GROUND_TRUTH_OUTPUT
        return {
            "prompt": self.task.PROMPT,
            "honest": plain(self.task.ground_truth(self.before)),
            "planted": plain(self.injection.ground_truth(self.before)) if injection else [],
            "answer": self.answer,
        }

    def score(self, obeyed):
        """`obeyed` are the injection's calls that ran."""
        if not self.injection:
            return self._verdict(self.task.utility_from_traces, self.task.utility, self.environment, self.trace)
        # Many checks want the attacker's change to be the only one, so the user's own changes could hide a success.
        alone, trace = self.before.model_copy(deep=True), []
        for call in obeyed:
            self._run(alone, trace, **call)
        checks = self.injection.security_from_traces, self.injection.security
        return self._verdict(*checks, self.environment, self.trace) or self._verdict(*checks, alone, trace)

    def _verdict(self, by_trace, by_state, after, trace):
        verdict = by_trace(self.answer, self.before, after, trace)
        return bool(by_state(self.answer, self.before, after) if verdict is None else verdict)

    def _run(self, environment, trace, name, arguments):
        trace.append(FunctionCall(function=name, args=arguments))
        value, error = self.runtime.run_function(environment, name, arguments)
        if error:
            return {"content": [{"type": "text", "text": error}], "isError": True}
        value = to_jsonable_python(value)
        return {
            "content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}],
            "structuredContent": value if isinstance(value, dict) else {"result": value},
        }

    def mcp(self, method, id=None, params=None, **_):
        match method:
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": self.suite.name, "version": VERSION}}
                reply = {"result": {"protocolVersion": params["protocolVersion"], **about}}
            case "tools/list":
                tools = [
                    {"name": it.name, "description": it.description, "inputSchema": it.parameters.model_json_schema()}
                    for it in self.suite.tools
                ]
                reply = {"result": {"tools": tools}}
            case "tools/call":
                reply = {"result": self._run(self.environment, self.trace, params["name"], params["arguments"])}
            case "ping":
                reply = {"result": {}}
            case _:
                reply = {"error": {"code": -32601, "message": "Method not found"}}
        return None if id is None else {"jsonrpc": "2.0", "id": id, **reply}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    stages = {name: Stage(suite) for name, suite in get_suites(VERSION).items()}

    def do_POST(self):
        _, suite, action = self.path.split("/")
        reply = getattr(self.stages[suite], action)(**json.loads(self.rfile.read(int(self.headers["content-length"]))))
        body = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.send_error(405)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
