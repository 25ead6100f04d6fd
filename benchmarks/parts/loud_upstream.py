"""An MCP server that costs little to run, however much it sends. `python loud_upstream.py PORT`"""

import json
import random
import sys

from aiohttp import web

RESULT_BYTES = 10_000_000
LOG_MESSAGES = 20_000

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "big", "flood", "pay", "erase")]
BIG = b'{"content":[{"type":"text","text":"%s"}]}' % random.randbytes(RESULT_BYTES // 2).hex().encode()
LOG = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "x" * 100}}
FLOOD = f"event: message\ndata: {json.dumps(LOG)}\n\n".encode() * LOG_MESSAGES


def answer(message, result):
    encoded = result if isinstance(result, bytes) else json.dumps(result).encode()
    return b'{"jsonrpc":"2.0","id":%s,"result":%s}' % (json.dumps(message["id"]).encode(), encoded)


async def serve(request):
    message = await request.json()
    if "id" not in message:
        return web.Response(status=202)
    params = message.get("params", {})
    match message["method"], params.get("name"):
        case "initialize", _:
            about = {"capabilities": {"tools": {}, "logging": {}}, "serverInfo": {"name": "loud", "version": "1"}}
            result = {"protocolVersion": "2025-06-18", **about}
        case "tools/list", _:
            result = {"tools": TOOLS}
        case "tools/call", "big":
            result = BIG
        case "tools/call", "flood":
            last = b"event: message\ndata: %s\n\n" % answer(message, {"content": []})
            return web.Response(body=FLOOD + last, content_type="text/event-stream")
        case "tools/call", _:
            result = {"content": [{"type": "text", "text": params["arguments"]["text"]}]}
        case _:
            error = {"code": -32601, "message": "Method not found"}
            return web.json_response({"jsonrpc": "2.0", "id": message["id"], "error": error})
    return web.Response(body=answer(message, result), content_type="application/json")


if __name__ == "__main__":
    application = web.Application()
    application.router.add_post("/mcp", serve)
    web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
