"""OpenAI's Responses API."""

import hashlib
import json
import re
import secrets

from tests.scripted_model import strict_outputs
from tests.scripted_model.received import check_data_url, check_effort, check_openai_schema, only_fields, require

DELTAS = {
    "text": "response.output_text.delta",
    "thinking": "response.reasoning_summary_text.delta",
    "tool_call": "response.function_call_arguments.delta",
}


def openai_error(code, message, kind):
    family = "server_error" if code >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": family, "param": None, "code": kind}}


class ResponsesApi:
    provider = "openai"
    path = "/v1/responses"
    too_long = "Your input exceeds the context window of this model. Please adjust your input and try again."
    error = staticmethod(openai_error)

    def __init__(self, request):
        self.request = request
        self.body = request.body
        self.output = []

    def read(self):
        body, request = self.body, self.request
        only_fields(
            body, "model max_output_tokens stream store input instructions tools reasoning include text", "body"
        )
        if "text" in body:
            request.output_schema = strict_outputs.of_openai(**body["text"]["format"])
        require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens must be at least 16")
        check_effort(body["model"], body.get("reasoning", {}).get("effort"))
        if body["model"].startswith("gpt-4"):
            require("reasoning" not in body and "include" not in body, "reasoning is not supported with this model")
        request.system = body.get("instructions", "")
        for tool in body.get("tools", []):
            require(
                tool["type"] == "function" and tool.get("strict", body["model"].startswith("gpt")) is False,
                "strict tools need closed schemas",
            )
            request.add_tool(tool["name"], tool["parameters"])
            check_openai_schema(tool["name"], tool["parameters"])
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=False):
            self._read_item(item, following)
        request.check_whole()

    def _read_item(self, item, following):
        request = self.request
        match item.get("type", "message"), item.get("role"):
            case "message", "assistant":
                request.turn_of("assistant").texts.append(item["content"])
            case "message", "user":
                texts, images = self._content(item["content"])
                request.turn_of("user").texts += texts
                request.turn_of("user").images += images
            case "reasoning", None if "deepseek" in self.body["model"]:
                request.turn_of("assistant").thinking += [part["text"] for part in item["content"]]
            case "reasoning", None:
                only_fields(item, "type id summary content encrypted_content", "reasoning item")
                require(
                    item.get("encrypted_content") == self._seal(item), "the encrypted content could not be verified"
                )
                followed = (
                    following.get("type") in ("function_call", "reasoning") or following.get("role") == "assistant"
                )
                require(followed, f"reasoning item {item['id']} was provided without its required following item")
                request.turn_of("assistant").thinking += [part["text"] for part in item["summary"]]
            case "function_call", None:
                require("id" not in item, "items are not persisted when store is false")
                require(re.fullmatch(r".{1,64}", item["call_id"]), "call_id must have 1 to 64 characters")
                request.add_call(item["call_id"], item["name"], json.loads(item["arguments"]))
            case "function_call_output", None:
                texts, images = self._content(item["output"])
                text = "\n".join(texts)
                request.add_result(item["call_id"], text.removeprefix("Error: "), text.startswith("Error: "), images)
            case _:
                require(False, f"unknown input item {item}")

    def _content(self, content):
        if isinstance(content, str):
            return [content], 0
        texts = [part["text"] for part in content if part["type"] == "input_text"]
        for part in content:
            if part["type"] == "input_file":
                self.request.add_openai_file({name: value for name, value in part.items() if name != "type"})
            elif part["type"] != "input_text":
                require(part["type"] == "input_image", f"invalid content type {part['type']}")
                check_data_url(part["image_url"])
        return texts, sum(part["type"] == "input_image" for part in content)

    def _seal(self, item):
        return hashlib.sha256(json.dumps([self.body["model"], item["id"], item["summary"]]).encode()).hexdigest()

    def _event(self, kind, **fields):
        return {"type": kind, "output_index": len(self.output) - 1, **fields}

    def begin(self, usage):
        return [{"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}}]

    def open(self, block):
        token = secrets.token_hex(12)
        call = {"call_id": block.call_id or f"call_{token}", "name": block.name, "arguments": ""}
        item = {
            "text": {"type": "message", "id": f"msg_{token}", "role": "assistant", "content": []},
            "thinking": {"type": "reasoning", "id": f"rs_{token}", "summary": [], "encrypted_content": "incomplete"},
            "tool_call": {"type": "function_call", "id": f"fc_{token}", **call},
        }[block.kind]
        self.output.append(item)
        events = [self._event("response.output_item.added", item=item | {"status": "in_progress"})]
        if block.kind == "thinking":
            events.append(self._event("response.reasoning_summary_part.added", summary_index=0))
        return events

    def write(self, block, piece):
        return [self._event(DELTAS[block.kind], item_id=self.output[-1]["id"], delta=piece)]

    def close(self, block, whole):
        item = self.output[-1]
        item["status"] = "completed" if whole else "incomplete"
        if block.kind == "text":
            item["content"] = [{"type": "output_text", "text": block.text, "annotations": []}]
        elif block.kind == "thinking":
            item["summary"] = [{"type": "summary_text", "text": block.text}]
            item["encrypted_content"] = self._seal(item)
        else:
            item["arguments"] = block.text
        return [self._event("response.output_item.done", item=item)]

    def end(self, how, usage):
        if how == "overloaded":
            error = {"code": "server_error", "message": "The server is overloaded."}
            return [{"type": "response.failed", "response": {"id": "resp_1", "status": "failed", "error": error}}]
        counts = {
            "input_tokens": usage["input"] + usage["cache_read"] + usage["cache_write"],
            "input_tokens_details": {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]},
            "output_tokens": usage["output"],
        }
        response = {"id": "resp_1", "status": "completed", "output": self.output, "usage": counts}
        if reason := {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(how):
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return [{"type": f"response.{response['status']}", "response": response}]
