"""The `interlock` command. Importing it must not import Django: help and the commands over HTTP work without it."""

import typer

from apps.cli import approvals, audit, chat, keys, manifests, pauses, roles, sessions, tasks, upkeep

app = typer.Typer(
    help="Give AI agents real tools without losing control of them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(roles.app)
app.add_typer(upkeep.app)
app.add_typer(manifests.app)
app.add_typer(pauses.app)
app.add_typer(chat.app)
app.add_typer(sessions.app, name="session")
app.add_typer(approvals.app, name="approval")
app.add_typer(tasks.app, name="task")
app.add_typer(audit.app, name="audit")
app.add_typer(keys.app, name="key")
