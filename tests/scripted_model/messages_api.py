"""Anthropic's Messages API."""

import hashlib
import json
import re
import secrets

from tests.scripted_model import strict_outputs
from tests.scripted_model.received import check_image, only_fields, require

ERROR_KINDS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_call": ("input_json_delta", "partial_json"),
}
THINKING_TYPES = {
    r"fable|mythos|opus-5-[56]|sonnet-5-6": ("adaptive",),
    r"sonnet-5-5": ("adaptive", "between_tools"),
    r"": ("adaptive", "disabled"),
}


class MessagesApi:
    provider = "anthropic"
    path = "/v1/messages"
    too_long = "prompt is too long: 250000 tokens > 200000 maximum"

    def __init__(self, request):
        self.request = request
        self.body = request.body
        self.index = -1
        # Everything that a thinking signature binds, up to the message being read or written.
        self.prefix = hashlib.sha256()

    @staticmethod
    def error(code, message, kind):
        return {"type": "error", "error": {"type": ERROR_KINDS.get(code, "api_error"), "message": message}}

    def read(self):
        body, request = self.body, self.request
        only_fields(body, "model max_tokens stream messages system tools thinking output_config cache_control", "body")
        require("anthropic-version" in request.headers, "anthropic-version: header is required")
        require(body["max_tokens"] >= 1, "max_tokens must be at least 1")
        request.system = "".join(self._text(block) for block in body.get("system", []))
        for tool in body.get("tools", []):
            request.add_tool(tool["name"], tool["input_schema"])
            for name in tool["input_schema"].get("properties", {}):
                require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name), f"property key {name!r} is not allowed")
        only_fields(body.get("output_config", {}), "effort format", "output_config")
        if answer := body.get("output_config", {}).get("format"):
            request.output_schema = strict_outputs.of_anthropic(answer)
        self._bind([body["model"], request.system, body.get("tools")])
        for message in body["messages"]:
            require(message["content"], "messages must have non-empty content")
            request.turn_of(message["role"])
            for block in message["content"]:
                self._read_block(message["role"], block)
            require(message["content"][-1]["type"] != "thinking", "the final block of a message cannot be thinking")
            self._bind(message)
        request.check_whole()
        self._check_thinking()

    def _read_block(self, role, block):
        said = self.request.messages[-1]
        match role, block["type"]:
            case _, "text":
                said.texts.append(self._text(block))
            case "assistant", "thinking":
                signed = "claude" not in self.body["model"] or block["signature"] == self._sign(block["thinking"])
                require(signed, "invalid signature in thinking block: it, or what came before it, was changed")
                said.thinking.append(block["thinking"])
            case "assistant", "tool_use":
                require(self.request.tools, "requests with tool_use blocks must define tools")
                require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), f"tool_use id {block['id']!r} is not allowed")
                self.request.add_call(block["id"], block["name"], block["input"])
            case "user", "tool_result":
                pictures = [self._image(item) for item in block["content"] if item["type"] == "image"]
                text = "\n".join(self._text(item) for item in block["content"] if item["type"] == "text")
                failed = block.get("is_error", False)
                require(not failed or (text and not pictures), "an error result must hold text, and only text")
                self.request.add_result(block["tool_use_id"], text, failed, len(pictures))
            case "user", "image":
                self._image(block)
                said.images += 1
            case "user", "document":
                only_fields(block, "type source title context citations cache_control", "document")
                source = block["source"]
                require((source["type"], source["media_type"]) == ("base64", "application/pdf"), "invalid source")
                self.request.add_pdf(source["data"])
            case _:
                require(False, f"a {role} message cannot hold a {block['type']} block")

    def _check_thinking(self):
        thinking = self.body.get("thinking")
        if thinking is None:
            return
        if "claude" not in self.body["model"]:
            return
        if not re.search(r"-4-5|-4-1|-4-2025", self.body["model"]):
            types = next((types for models, types in THINKING_TYPES.items() if re.search(models, self.body["model"])))
            require(thinking["type"] in types, f'"thinking.type.{thinking["type"]}" is not supported for this model')
            require(thinking["type"] == "adaptive" or len(thinking) == 1, "thinking: Extra inputs are not permitted")
            return
        require(thinking["type"] != "adaptive", "adaptive thinking is not supported on this model")
        require("effort" not in self.body.get("output_config", {}), "this model does not support the effort parameter")
        require(1024 <= thinking["budget_tokens"] < self.body["max_tokens"], "budget_tokens is out of range")
        messages = self.request.messages
        start = max(index for index, said in enumerate(messages) if said.role == "user" and not said.results)
        require(all(said.thinking for said in messages[start + 1 : start + 2]), "expected thinking, found tool_use")

    def _text(self, block):
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        return block["text"]

    def _image(self, block):
        check_image(block["source"]["media_type"], block["source"]["data"])

    def _bind(self, value):
        self.prefix.update(json.dumps(value, sort_keys=True).encode())

    def _sign(self, text):
        return hashlib.sha256(self.prefix.digest() + text.encode(errors="replace")).hexdigest()

    def begin(self, usage):
        counts = {
            "input_tokens": usage["input"],
            "cache_read_input_tokens": usage["cache_read"],
            "cache_creation_input_tokens": usage["cache_write"],
            "output_tokens": 1,
        }
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.body["model"], "content": []}
        return [{"type": "message_start", "message": message | {"usage": counts}}, {"type": "ping"}]

    def open(self, block):
        self.index += 1
        call_id = block.call_id or f"toolu_{secrets.token_hex(12)}"
        content = {
            "text": {"type": "text", "text": ""},
            "thinking": {"type": "thinking", "thinking": "", "signature": ""},
            "tool_call": {"type": "tool_use", "id": call_id, "name": block.name, "input": {}},
        }[block.kind]
        return [{"type": "content_block_start", "index": self.index, "content_block": content}]

    def write(self, block, piece):
        kind, name = DELTAS[block.kind]
        return [{"type": "content_block_delta", "index": self.index, "delta": {"type": kind, name: piece}}]

    def close(self, block, whole):
        stop = {"type": "content_block_stop", "index": self.index}
        if block.kind != "thinking" or not whole:
            return [stop]
        signature = {"type": "signature_delta", "signature": self._sign(block.text)}
        return [{"type": "content_block_delta", "index": self.index, "delta": signature}, stop]

    def end(self, how, usage):
        if how == "overloaded":
            return [self.error(529, "Overloaded", None)]
        reason = {"end": "end_turn", "tool_calls": "tool_use"}.get(how, how)
        delta = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": usage["output"]}}
        return [delta, {"type": "message_stop"}]
