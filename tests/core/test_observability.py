import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.conversations import build_agent, register_server
from tests.harness.site import Site
from tests.harness.waiting import wait_for
from tests.scripted_model import call

pytestmark = pytest.mark.own_site

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            batch = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
            for resource in batch.resource_spans:
                server.spans += [span for scope in resource.scope_spans for span in scope.spans]
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_one_trace_runs_from_the_request_through_the_worker_to_the_tool(collector, model, tool_server):
    environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": 100,
        "INTERLOCK_JSON_LOGS": "true",
    }
    with Site(env=environment) as site:
        box = register_server(site, tool_server)
        agent = build_agent(site, model, server=box, allow=["whoami"])
        model.reply(call(f"{box['code']}__whoami", {"note": "confidential"}))
        model.reply("Done.")
        body = {"agentId": agent["id"], "message": "confidential"}
        site.api.post("/api/chat", json=body, headers={"traceparent": f"00-{TRACE}-{PARENT}-01"}).raise_for_status()

        def ours():
            return {span.name: span for span in collector.spans if span.trace_id.hex() == TRACE}

        wait_for(lambda: ours().keys() == {"http.request", "turn", "model.request", "tool.call"})
        log, records = site.log, site.sql("SELECT trace_id FROM audit_callrecord")
    spans = ours()
    assert spans["http.request"].parent_span_id.hex() == PARENT
    assert spans["turn"].parent_span_id == spans["http.request"].span_id
    assert spans["tool.call"].parent_span_id == spans["model.request"].parent_span_id == spans["turn"].span_id
    upstream_saw = model.requests[1].results[0].json["meta"]["traceparent"]
    assert upstream_saw == f"00-{TRACE}-{spans['tool.call'].span_id.hex()}-01"
    assert records == [(TRACE,)]
    lines = [json.loads(line) for line in log.splitlines() if TRACE in line]
    assert [(line["message"], line["status"]) for line in lines] == [("call", "succeeded"), ("turn", "succeeded")]
    assert "confidential" not in log + str(collector.spans)
