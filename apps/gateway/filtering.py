"""The step between execute and finish: what the caller may not see is taken out of all that the tool has said."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING
from uuid import UUID

from apps.audit.endings import Ending, Status
from apps.core.results import Result, text_block, text_result
from apps.gateway.context import ProgressCallback
from apps.masking.masker import Masker
from apps.servers.client.call_logs import Entry, LogReader
from apps.servers.client.content_blocks import UNNAMED

if TYPE_CHECKING:
    from apps.gateway.call import Call

logger = logging.getLogger(__name__)

WITHHELD = "Interlock could not mask the tool's answer, so it is withheld. The call's status is: {status}."
PART_WITHHELD = "A part of this answer is withheld, because the rules deny reading the resource that it comes from."


async def without_denied_parts(call: "Call", ending: Ending) -> Ending:
    """A server may answer a read with other resources, such as a folder's files or the one behind an alias."""
    blocks = ending.result["content"]
    uris = [block["resource"]["uri"] if block["type"] == "resource" else UNNAMED for block in blocks]
    if not (denied := await call.denied_uris({uri for uri in uris if uri not in (call.uri, UNNAMED)})):
        return ending
    kept = [text_block(PART_WITHHELD) if uri in denied else block for uri, block in zip(uris, blocks, strict=True)]
    return replace(ending, result=ending.result | {"content": kept})


async def masked(masker: Masker | None, call_id: UUID, ending: Ending) -> Ending:
    if not masker:
        return ending
    try:
        result = await masker.masked(ending.result)
        reason = ending.reason and await masker.masked(ending.reason)
    except Exception as error:
        # Not its message, which may quote the result.
        logger.error("The result of call %s could not be masked: %s", call_id, type(error).__name__)
        notice = text_result(WITHHELD.format(status=ending.status), is_error=ending.status != Status.SUCCEEDED)
        return replace(ending, result=notice)
    if result is ending.result and reason is ending.reason:
        return ending
    _keep_files(ending.result, result)
    return replace(ending, reason=reason, result=result)


def progress_of(call: "Call") -> ProgressCallback | None:
    report, masker = call.context.on_progress, call.admitted.agent.masker
    if not (report and masker):
        return report

    async def report_masked(progress: float, total: float | None, message: str | None) -> None:
        await report(progress, total, await masker.masked(message))

    return report_masked


def log_reader_of(call: "Call") -> LogReader | None:
    if not (reader := call.context.log_reader):
        return None
    masker, code = call.admitted.agent.masker, call.admitted.tool.server.code

    async def take_masked(entry: Entry) -> None:
        # The client names only Interlock as the source, and a server's words must not pass for ours.
        named = entry | {"logger": f"{code}/{entry['logger']}" if entry.get("logger") else code}
        await reader.take(await masker.masked(named) if masker else named)

    return reader._replace(take=take_masked)


def _keep_files(original: Result, result: Result) -> None:
    """What looks like a key in an image's base64 is chance, and a marker would ruin the image."""
    for before, block in zip(original["content"], result["content"], strict=True):
        if "data" in before:
            block["data"] = before["data"]
        elif "blob" in before.get("resource", ()):
            block["resource"]["blob"] = before["resource"]["blob"]
