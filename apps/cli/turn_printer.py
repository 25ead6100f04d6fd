"""How `interlock chat` shows a turn: the answer on stdout, and all else on stderr."""

import json
from typing import Any

import typer

from apps.cli.terminal import printable

PREVIEW_LENGTH = 160


def note(text: str, colour: str | None = None) -> None:
    typer.secho(printable(text), fg=colour, dim=colour is None, err=True)


class JsonPrinter:
    def show(self, event: dict[str, Any]) -> None:
        typer.echo(json.dumps(event))


class TurnPrinter:
    def __init__(self) -> None:
        # For each text block that is open, how many code points of it are printed.
        self._printed: dict[str, int] = {}
        self._mid_line = False
        self._direct_call = False

    def show(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "block.start", "block": {"kind": "text", "id": block_id}}:
                self._end_line()
                self._printed[block_id] = 0
            case {"type": "block.delta", "blockId": block_id} if block_id in self._printed:
                self._write(block_id, event["offset"], event["text"])
            case {"type": "block.end", "block": block}:
                self._end_block(block)
            case {"type": "block.start" | "block.update", "block": {"status": "sign_in"} as block}:
                self._note(f"{block['name']} needs your account. Connect it at {block['connectUrl']}", "yellow")
            case {"type": "turn.status", "connectUrls": urls}:
                self._note(f"A sub-agent needs your account. Connect it at {' and '.join(urls)}", "yellow")
            case {"type": "subagent", "refusedCalls": count} if count:
                self._note(f"{count} of a sub-agent's calls {'was' if count == 1 else 'were'} refused.", "yellow")
            case {"type": "block.start", "block": {"kind": "plan", "steps": [_, *_] as steps}}:
                self._note(f"Plan: {' → '.join(step['tool'] for step in steps)}")
            case {"type": "block.start", "block": {"kind": "notice", "text": text}}:
                self._note(text)
            case {"type": "result", "success": False, "error": error}:
                self._note(error, "red")
            case {"type": "result" | "turn.status"}:
                self._end_line()

    def _end_block(self, block: dict[str, Any]) -> None:
        match block:
            case {"discarded": True}:
                if self._printed.pop(block["id"], 0):
                    self._note("The text above broke off and is not part of the answer.", "yellow")
            case {"kind": "text"}:
                self._write(block["id"], 0, block["text"])
                self._end_line()
                del self._printed[block["id"]]
            case {"kind": "user"}:
                self._direct_call = "call" in block
            case {"kind": "tool"}:
                self._end_call(block)
            case {"kind": "notice", "text": text} | {"kind": "plan", "error": str(text)}:
                self._note(text, "yellow")

    def _end_call(self, block: dict[str, Any]) -> None:
        succeeded = block["status"] == "succeeded"
        arguments = json.dumps(block["input"], ensure_ascii=False)
        if len(arguments) > PREVIEW_LENGTH:
            arguments = f"{arguments[:PREVIEW_LENGTH]}…"
        time = f" in {block['durationMs']} ms" if "durationMs" in block else ""
        self._note(f"{block['name']} {arguments}: {block['status']}{time}", None if succeeded else "red")
        if self._direct_call and succeeded:
            typer.echo(printable(block["output"]))
        elif block.get("isPrompt") and succeeded:
            self._note(block["output"])

    def _write(self, block_id: str, offset: int, text: str) -> None:
        """After a reconnect the text so far comes again; only what is new is printed."""
        printed = self._printed.get(block_id, 0)
        if offset <= printed and (news := text[printed - offset :]):
            typer.echo(printable(news), nl=False)
            self._mid_line = not news.endswith("\n")
            printed += len(news)
        self._printed[block_id] = printed

    def _end_line(self) -> None:
        if self._mid_line:
            typer.echo()
        self._mid_line = False

    def _note(self, text: str, colour: str | None = None) -> None:
        self._end_line()
        note(text, colour)


class OutputPrinter(TurnPrinter):
    """For a turn with an output schema. What the model says on its way there would spoil the JSON."""

    def show(self, event: dict[str, Any]) -> None:
        if "output" in event:
            typer.echo(json.dumps(event["output"]))
        elif event.get("block", {}).get("kind") != "text":
            super().show(event)
