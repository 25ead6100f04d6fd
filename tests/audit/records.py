"""Call records, written as the gateway writes them."""

import uuid

from apps.audit import chain
from apps.audit.models import CallRecord
from apps.core import loop


def record(caller=None, **fields):
    defaults = {
        "status": "succeeded",
        "caller_id": caller and caller.pk,
        "caller_name": caller.username if caller else "",
        "agent_id": 1,
        "agent_code": "payer",
        "server_code": "samples",
        "tool_id": 1,
        "tool_name": "pay_supplier",
        "trace_id": uuid.uuid4().hex,
        "arguments": '{"order_id":"PO-1001","amount":1500}',
        "result": '{"content":[{"type":"text","text":"receipt R-77"}]}',
        "duration_ms": 10,
    }
    return CallRecord.objects.create(**defaults | fields)


def seal_all():
    while chain.seal_batch():
        pass


def seal_everything():
    """Changes too."""
    return sum(chain.sealing())


def chunks(response):
    async def read():
        return [chunk async for chunk in response.streaming_content]

    assert response.status_code == 200
    assert response.is_async
    return loop.run(read())
