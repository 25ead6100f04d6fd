"""`interlock import`, `export` and `apply`. They work on the database, so each loads Django only when it runs."""

import json
import os
import sys
from collections import Counter
from typing import Annotated

import typer

from apps.cli.local import django_ready
from apps.cli.terminal import fail, printable
from apps.manifests.errors import Invalid, UnreadableFile

app = typer.Typer()

# More than either kind of file may have, so that its reader can say so.
MOST_BYTES_READ = 32 << 20
MAX_PROBLEMS_SHOWN = 50
COLOURS = {"+": "green", "-": "red", "~": "yellow"}

File = Annotated[typer.FileBinaryRead, typer.Argument(metavar="FILE", help="Or - for standard input.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")]
Plain = Annotated[
    list[str] | None,
    typer.Option("--plain", metavar="SERVER:MARKER", help="Keep readable a value that --dry-run lists as a secret."),
]


@app.command("import")
def import_file(file: File, dry_run: DryRun = False, plain: Plain = None) -> None:
    """Register the servers in a Claude Desktop, Claude Code, Cursor, VS Code or Codex configuration file."""
    content = file.read(MOST_BYTES_READ)
    with django_ready():
        from apps.manifests.client_entries import read_entries
        from apps.manifests.importer import Verdict, import_servers

        try:
            results = import_servers(read_entries(content), user=None, dry_run=dry_run, plain=plain or ())
        except UnreadableFile as error:
            fail(f"Nothing was imported. {error}")
    for result in results:
        state = result.verdict.value
        if result.server and result.verdict == Verdict.IMPORTED:
            state = (
                f"{'would be ' * dry_run}imported as {result.server.code}{', disabled' * (not result.server.enabled)}"
            )
        secrets = f"Secrets: {', '.join(result.secret_names)}." if result.secret_names else ""
        lines = [f"{result.name}: {state}", result.address, secrets, *result.notes]
        typer.echo(printable("\n  ".join(filter(None, lines))))
    if failed := [result.name for result in results if result.verdict == Verdict.FAILED]:
        fail(f"Could not import: {', '.join(failed)}.")


@app.command()
def export(
    schema: Annotated[bool, typer.Option("--schema", help="Print the file format's JSON Schema instead.")] = False,
) -> None:
    """Print the configuration as YAML, with secrets as references to environment variables."""
    if schema:
        from apps.manifests.format import json_schema

        typer.echo(json.dumps(json_schema(), indent=2))
        return
    with django_ready():
        from apps.manifests import exporter

        sys.stdout.buffer.write(exporter.export().encode())


@app.command()
def apply(
    file: File,
    dry_run: DryRun = False,
    prune: Annotated[bool, typer.Option("--prune", help="Also delete what the file's sections do not list.")] = False,
) -> None:
    """Make the configuration match a file, wholly or not at all, and show what changes."""
    from apps.manifests import format, yamltext

    try:
        document = yamltext.Document(file.read(MOST_BYTES_READ))
        manifest = format.parse(document.data)
        with django_ready():
            from apps.manifests import reconciler

            outcome = reconciler.apply(manifest, os.environ, prune=prune, dry_run=dry_run)
    except UnreadableFile as error:
        fail(f"{error}\nNothing was changed.")
    except Invalid as error:
        places = [(document.line_of(problem.place), problem) for problem in error.problems[:MAX_PROBLEMS_SHOWN]]
        lines = [f"Line {line}, {problem}" if line else str(problem) for line, problem in places]
        fail("\n".join([*lines, f"Nothing was changed. Problems found: {len(error.problems)}."]))
    for change in outcome.changes:
        typer.secho(printable(f"{change.sign} {change.entry}"), fg=COLOURS[change.sign], bold=True)
        for line in change.lines:
            typer.secho(printable(f"    {line}"), fg=COLOURS.get(line[0]))
    for note in outcome.notes:
        typer.echo(printable(f"Note: {note}"), err=True)
    counts = Counter(change.sign for change in outcome.changes)
    summary = f"{counts['+']} added, {counts['~']} changed, {counts['-']} deleted"
    typer.echo(
        "No changes." if not counts else f"Dry run, not saved: {summary}." if dry_run else f"Applied: {summary}."
    )
