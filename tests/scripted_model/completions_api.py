"""Chat completions, as strict as the strictest servers: OpenAI on shapes, and each vendor on its own models."""

import hashlib
import json
import re
import secrets

from tests.scripted_model import strict_outputs
from tests.scripted_model.received import check_data_url, check_effort, check_openai_schema, only_fields, require
from tests.scripted_model.responses_api import openai_error
from tests.scripted_model.vendor_rules import VENDOR_RULES

FINISH_REASONS = {"end": "stop", "tool_calls": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


def signature_of(thinking):
    """What Claude, behind OpenRouter, signs its whole thinking with."""
    return hashlib.sha256(thinking.encode()).hexdigest()


class CompletionsApi:
    provider = "openai-compatible"
    path = "/v1/chat/completions"
    too_long = "This model's maximum context length is 65536 tokens. However, you requested 70000 tokens."
    error = staticmethod(openai_error)

    def __init__(self, request):
        self.request = request
        self.body = request.body
        self.calls = 0
        self.reasoning = ""

    def read(self):
        body, request = self.body, self.request
        limit = "max_completion_tokens" if re.match(r"gpt-[56]|deployment", body["model"]) else "max_tokens"
        switch = "thinking" if re.search(r"deepseek|kimi|glm", body["model"]) else ""
        fields = "stream stream_options messages tools reasoning_effort response_format"
        only_fields(body, f"model {limit} {switch} {fields}", "body")
        if answer := body.get("response_format"):
            require("deepseek" not in body["model"], "This response_format type is unavailable now")
            require("tools" not in body, "response_format cannot be combined with tool calling")
            request.output_schema = strict_outputs.of_openai(answer["type"], **answer["json_schema"])
        check_effort(body["model"], body.get("reasoning_effort"))
        require(body.get("tools") != [], "tools must not be empty")
        for tool in body.get("tools", []):
            request.add_tool(tool["function"]["name"], tool["function"]["parameters"])
            check_openai_schema(tool["function"]["name"], tool["function"]["parameters"])
        previous = None
        for message in body["messages"]:
            require(message["role"] == "tool" or message["role"] != previous, "conversation roles must alternate")
            require(message["role"] != "system" or previous is None, "the system message must come first")
            previous = message["role"]
            self._read_message(message)
        request.check_whole()
        self._check_reasoning()
        for models, check in VENDOR_RULES.items():
            if re.search(models, body["model"]) and (complaint := check(body)):
                require(False, complaint)

    def _read_message(self, message):
        request, content = self.request, message["content"]
        match message["role"]:
            case "system":
                request.system = content
            case "user":
                said = request.turn_of("user")
                for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                    if part["type"] == "text":
                        said.texts.append(part["text"])
                    elif part["type"] == "file":
                        require("gpt" in self.body["model"], "unknown variant `file`, expected `text` or `image_url`")
                        request.add_openai_file(part["file"])
                    else:
                        check_data_url(part["image_url"]["url"])
                        said.images += 1
            case "assistant":
                require(content or message.get("tool_calls"), "an assistant message needs content or tool calls")
                said = request.turn_of("assistant")
                if isinstance(content, list):
                    require("stral" in self.body["model"], "only Mistral takes an assistant's thinking as a part")
                    said.thinking += [each["text"] for part in content for each in part.get("thinking", ())]
                    content = "".join(part.get("text", "") for part in content)
                said.texts += [content] if content else []
                said.thinking += [message["reasoning_content"]] if message.get("reasoning_content", "").strip() else []
                for detail in message.get("reasoning_details", []):
                    if detail["type"] == "reasoning.text" and detail.get("format") == "anthropic-claude-v1":
                        signed = detail.get("signature") == signature_of(detail.get("text") or "")
                        require(signed, "Invalid `signature` in `thinking` block")
                for call in message.get("tool_calls", []):
                    require(0 < len(call["id"]) <= 40, "a tool call id must have 1 to 40 characters")
                    request.add_call(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
            case "tool":
                require(isinstance(content, str), "a tool message holds only text")
                request.add_result(
                    message["tool_call_id"], content.removeprefix("Error: "), content.startswith("Error: ")
                )

    def _check_reasoning(self):
        for message in self.body["messages"]:
            if not message.get("tool_calls"):
                continue
            call_id = message["tool_calls"][0]["id"]
            if message.get("reasoning_content", "").strip() and call_id.startswith("call_r"):
                require(call_id.startswith(self._id_prefix(message["reasoning_content"])), "reasoning was changed")

    def _id_prefix(self, reasoning):
        """A call's id carries a digest of the reasoning before it, so that the server needs no memory."""
        return "call_r" + hashlib.sha256(reasoning.encode(errors="replace")).hexdigest()[:8]

    def _chunk(self, delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice]}

    def begin(self, usage):
        return [self._chunk({"role": "assistant", "content": ""})]

    def open(self, block):
        if block.kind == "thinking":
            self.reasoning += block.text
        if block.kind != "tool_call":
            return []
        self.calls += 1
        call_id = block.call_id or self._id_prefix(self.reasoning) + secrets.token_hex(8)
        function = {"name": block.name, "arguments": ""}
        return [self._chunk({"tool_calls": [{"index": self.calls - 1, "id": call_id, "function": function}]})]

    def write(self, block, piece):
        if block.kind == "tool_call":
            return [self._chunk({"tool_calls": [{"index": self.calls - 1, "function": {"arguments": piece}}]})]
        return [self._chunk({"content" if block.kind == "text" else "reasoning_content": piece})]

    def close(self, block, whole):
        return []

    def end(self, how, usage):
        if how == "overloaded":
            return [openai_error(503, "The server is overloaded.", None)]
        counts = {
            "prompt_tokens": usage["input"] + usage["cache_read"] + usage["cache_write"],
            "prompt_tokens_details": {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]},
            "completion_tokens": usage["output"],
        }
        reported = (
            [{"choices": [], "usage": counts}] if self.body.get("stream_options", {}).get("include_usage") else []
        )
        return [self._chunk({}, FINISH_REASONS[how]), *reported, "[DONE]"]
