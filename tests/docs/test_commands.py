"""Every `interlock` command line in the manual is one that the parser takes, even where it cannot be run."""

import re
import shlex
import subprocess
from itertools import takewhile

import pytest
from django.core.management import get_commands
from typer.main import get_command

from apps.cli.main import app
from tests.docs.manual import DOCS, PAGES, fences, for_each, inline_tokens, shell_blocks

CLI = get_command(app)
# Where a command can start. Elsewhere the word is an account, a database or a folder.
COMMAND = re.compile(r"(?:^(?:\w+=\S+ )*|\$\(|\| |&& |/bin/|-T worker )interlock (.*)", re.MULTILINE)


def words_of(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(takewhile(lambda word: word not in {"|", "||", ">", "&&", ")", ";"}, lexer))


def find(words):
    command = CLI
    while words and hasattr(command, "commands") and words != ["--help"]:
        assert words[0] in command.commands, f"there is no command {words[0]!r}"
        command, words = command.commands[words[0]], words[1:]
    if command.name == "manage" and words and words[0].isalpha():
        assert words[0] in get_commands()
    return command, words


def parse(line):
    """Only the syntax: converting the values would open the files that they name."""
    command, words = find(words_of(line))
    values, extra, _ = command.make_parser(command.context_class(command, **command.context_settings)).parse_args(words)
    assert not extra or command.name == "manage", f"{line}: {extra} is too much"
    missing = [param.name for param in command.params if param.required and values.get(param.name) is None]
    assert not missing, f"{line}: {missing} is missing"


@for_each(PAGES)
def test_shell_blocks_are_valid_bash_and_their_commands_parse(manual_page):
    assert {fence.info for fence in fences(manual_page)} <= {"sh", "json", "python", "text", "toml", "yaml"}
    for block in shell_blocks(manual_page):
        subprocess.run(["bash", "-n"], input=block, text=True, check=True)
        for line in COMMAND.findall(block):
            parse(line)


@for_each(PAGES)
def test_commands_and_options_named_in_the_text_exist(manual_page):
    for token in inline_tokens(manual_page):
        if token.type == "code_inline" and token.content.startswith("interlock "):
            command, words = find([word for word in words_of(token.content)[1:] if word != "…"])
            known = {"--help"} | {option for param in command.params for option in param.opts}
            assert {word for word in words if word.startswith("--")} <= known, token.content


def test_the_page_on_the_command_line_lists_every_command():
    listed = re.findall(r"`(?:interlock )?([a-z-]+)", (DOCS / "cli.md").read_text())
    assert set(CLI.commands) - set(listed) == set()


@pytest.mark.parametrize("line", ["upp", "up --prot 1", "key create", "doctor now", "manage nothing"])
def test_the_check_refuses_a_wrong_line(line):
    with pytest.raises(Exception, match=r"no command|No such option|missing|too much|nothing"):
        parse(line)
