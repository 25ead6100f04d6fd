"""A request as tests look at it, the same for all three APIs, and the checks that all three make."""

import base64
import io
import json
import re
import threading
from dataclasses import dataclass, field

import PIL.Image
import pypdfium2
from jsonschema import Draft202012Validator, SchemaError

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
GEMINI_KEYWORDS = "type description format enum properties required additionalProperties items anyOf minimum maximum"
_valid_schemas = set()


class Rejected(Exception):
    """The real API would answer 400."""


@dataclass
class Call:
    id: str
    name: str
    arguments: dict


@dataclass
class Result:
    """A tool's result. `images` counts the images in it."""

    call_id: str
    name: str
    text: str
    is_error: bool
    images: int = 0

    @property
    def json(self):
        return json.loads(self.text)


@dataclass
class Said:
    """One side's message, with neighbours of the same role joined."""

    role: str
    texts: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    images: int = 0
    pdfs: int = 0

    @property
    def text(self):
        return "\n\n".join(self.texts)


@dataclass
class Received:
    """`tools` maps each offered tool's name to its schema. `abandoned` is set if the client left mid-reply."""

    provider: str
    body: dict
    headers: dict
    path: str
    system: str = ""
    tools: dict = field(default_factory=dict)
    messages: list[Said] = field(default_factory=list)
    # The schema of the vendor's own structured output.
    output_schema: dict | None = None
    pdf_pages: int = 0
    abandoned: threading.Event = field(default_factory=threading.Event)

    @property
    def text(self):
        """What the user said last."""
        return next((said.texts[-1] for said in reversed(self.messages) if said.role == "user" and said.texts), "")

    @property
    def results(self):
        """The tool results that this request brings to the model: those in its last message."""
        return self.messages[-1].results

    def turn_of(self, role):
        if not self.messages or self.messages[-1].role != role:
            self.check_answered()
            self.messages.append(Said(role))
        return self.messages[-1]

    def add_tool(self, name, schema):
        require(TOOL_NAME.fullmatch(name), f"tool name {name!r} does not match {TOOL_NAME.pattern}")
        require(name not in self.tools, f"tool names must be unique: {name}")
        require(schema.get("type") == "object", f"{name}: the schema must have type 'object'")
        for keyword in ("anyOf", "oneOf", "allOf", "enum", "not"):
            require(keyword not in schema, f"{name}: the schema does not support {keyword} at the top level")
        if (dumped := json.dumps(schema)) not in _valid_schemas:
            try:
                Draft202012Validator.check_schema(schema)
            except SchemaError as error:
                raise Rejected(f"{name}: the schema must match JSON Schema draft 2020-12: {error.message}") from None
            _valid_schemas.add(dumped)
        check_vendor_schema(self.body["model"], name, schema)
        self.tools[name] = schema

    def add_call(self, call_id, name, arguments):
        require(TOOL_NAME.fullmatch(name), f"called tool name {name!r} does not match {TOOL_NAME.pattern}")
        require(isinstance(arguments, dict), f"the arguments of {call_id} must be an object")
        self.turn_of("assistant").calls.append(Call(call_id, name, arguments))

    def add_result(self, call_id, text, is_error, images=0):
        said = self.turn_of("user")
        calls = {call.id: call for call in self.messages[-2].calls} if len(self.messages) > 1 else {}
        require(call_id in calls, f"the result {call_id} has no call in the previous message")
        require(all(result.call_id != call_id for result in said.results), f"{call_id} has two results")
        require(not said.texts and not said.images, "tool results must come first in their message")
        said.results.append(Result(call_id, calls[call_id].name, text, is_error, images))

    def add_pdf(self, data):
        try:
            document = pypdfium2.PdfDocument(base64.b64decode(data, validate=True))
        except (ValueError, pypdfium2.PdfiumError):
            raise Rejected("The PDF specified was not valid.") from None
        require(pypdfium2.raw.FPDF_GetSecurityHandlerRevision(document) == -1, "The PDF is password protected.")
        self.pdf_pages += len(document)
        require(self.pdf_pages <= 100, "A maximum of 100 PDF pages may be provided.")
        self.turn_of("user").pdfs += 1

    def add_openai_file(self, fields):
        only_fields(fields, "filename file_data", "file")
        require(fields.get("filename", "").endswith(".pdf"), "Missing required parameter: filename")
        prefix, _, data = fields["file_data"].partition(",")
        require(prefix == "data:application/pdf;base64", "Invalid file_data: expected a base64-encoded data URL")
        self.add_pdf(data)

    def check_answered(self):
        if len(self.messages) > 1 and self.messages[-1].role == "user":
            missing = {call.id for call in self.messages[-2].calls} - {result.call_id for result in self.results}
            require(not missing, f"tool calls without a result immediately after: {sorted(missing)}")

    def check_whole(self):
        require(self.body.get("stream") is True, "the scripted model only streams")
        require(self.messages, "at least one message is required")
        require(self.messages[0].role == "user", "the first message must be the user's")
        require(self.messages[-1].role == "user", "the conversation must end with a user message")
        self.check_answered()
        ids = [call.id for said in self.messages for call in said.calls]
        require(len(ids) == len(set(ids)), "tool call ids must be unique")


def require(condition, message):
    if not condition:
        raise Rejected(message)


def check_effort(model, effort):
    refused = {
        r"gpt-6\.2-sol|astra|gemini-3\.[7-9]|gemini-[\d.]+-pro": ("none", "minimal"),
        r"gemini-3|gpt-5(?!\.)": ("none",),
    }
    for models, efforts in refused.items():
        require(effort not in efforts or not re.search(models, model), f"effort '{effort}' is not supported")


def only_fields(value, allowed, where):
    require(set(value) <= set(allowed.split()), f"{where}: unknown fields {sorted(set(value) - set(allowed.split()))}")


def check_image(media_type, data):
    require(media_type in ("image/png", "image/jpeg", "image/gif", "image/webp"), f"unsupported image {media_type}")
    require(len(data) <= 5 << 20, "image exceeds 5 MB maximum")
    try:
        picture = PIL.Image.open(io.BytesIO(base64.b64decode(data, validate=True)))
    except (ValueError, OSError):
        raise Rejected("could not process image") from None
    require(picture.get_format_mimetype() == media_type, "image does not match the provided media type")
    require(max(picture.size) <= 8000, "image dimensions exceed 8000 pixels")


def check_data_url(url):
    check_image(*url.removeprefix("data:").split(";base64,"))


def check_vendor_schema(model, name, schema):
    """What Google's, xAI's and Moonshot's servers are reported to refuse."""
    vendor = next((vendor for vendor in ("gemini", "grok", "kimi") if vendor in model), None)
    pending = [schema] if vendor else []
    while pending:
        node = pending.pop()
        require(isinstance(node, dict), f"{name}: a schema must not be true or false")
        properties, values = node.get("properties", {}), node.get("enum", [])
        pending += [*properties.values(), *node.get("anyOf", []), *([node["items"]] if "items" in node else [])]
        if vendor == "grok":
            unsupported = node.keys() & {"pattern", "format", "minLength", "maxLength", "minItems", "maxItems"}
            require(not unsupported and "/" not in json.dumps(values), "Invalid arguments passed to the model.")
            continue
        require(("type" in node) != ("anyOf" in node), f"{name}: give either type or anyOf")
        if vendor == "gemini":
            only_fields(node, GEMINI_KEYWORDS, name)
            require(not isinstance(node.get("type"), list), f"{name}: Proto field is not repeating")
            require("anyOf" not in node or len(node) == 1, f"{name}: any_of must be the only field set")
            require(all(value and isinstance(value, str) for value in values), f"{name}: invalid value at enum")
            require(node.get("format", "enum") in ("enum", "date-time"), f"{name}: format is not supported")
            require(properties.keys() >= set(node.get("required", [])), f"{name}: property is not defined")


def check_openai_schema(name, schema):
    """OpenAI asks more of a schema than JSON Schema does."""
    require("properties" in schema, f"{name}: object schema missing properties")
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            types = node.get("type") if isinstance(node.get("type"), list) else [node.get("type")]
            require("array" not in types or "items" in node, f"{name}: array schema missing items")
            pending += [*node.get("properties", {}).values(), *node.get("anyOf", []), node.get("items")]
