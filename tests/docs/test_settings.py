"""docs/settings.md against the variables that the source reads."""

import ast
import re
from fnmatch import filter as matching
from functools import cache

from apps.launcher.importing import collector_paused
from tests.docs.manual import DOCS, PAGES, ROOT

SETTINGS = (DOCS / "settings.md").read_text()
DOCUMENTED = set(re.findall(r"`([A-Z][A-Z_]+)`", SETTINGS))
OURS = re.compile(r"INTERLOCK_[A-Z_]+")
ENVIRONMENT = re.compile(r"os\.environ|env|env\.ENVIRON|environ\.Env\(\)")
READER = re.compile(rf"os\.getenv|({ENVIRONMENT.pattern})(\.(?!setdefault)\w+)?")


@cache
def source_nodes():
    texts = [file.read_text() for folder in ("apps", "config") for file in (ROOT / folder).rglob("*.py")]
    # Python 3.11's parser is not reentrant, and collecting another test's garbage may log a traceback, which parses.
    with collector_paused():
        return [node for text in texts if re.search("env|INTERLOCK_", text) for node in ast.walk(ast.parse(text))]


def name_in(node):
    """A variable's name, with * for each part that an f-string fills in."""
    match node:
        case ast.Constant(str(name)):
            return name
        case ast.JoinedStr(parts):
            return "".join(name_in(part) or "*" for part in parts)


@cache
def variables_read():
    """Maps each name to its default, where that is a literal beside it."""
    found = {}
    for node in source_nodes():
        match node:
            case ast.Call(reader, [name, *rest]) if READER.fullmatch(ast.unparse(reader)):
                found[name_in(name)] = rest[0].value if rest and isinstance(rest[0], ast.Constant) else None
            case ast.Subscript(source, name, ast.Load()) | ast.Compare(name, [ast.In() | ast.NotIn()], [source]):
                if ENVIRONMENT.fullmatch(ast.unparse(source)):
                    found.setdefault(name_in(name))
            case ast.Constant(str(name)) if OURS.fullmatch(name):
                found.setdefault(name)  # It may be read through a constant.
    return {name: default for name, default in found.items() if name}


def test_every_variable_that_is_read_is_documented():
    assert [name for name in variables_read() if not matching(DOCUMENTED, name)] == []


def test_the_manual_names_no_variable_that_is_not_read():
    named = {name for page in PAGES for name in OURS.findall(page.read_text())}
    assert named - set(variables_read()) == set()


def test_the_documented_defaults_are_the_real_ones():
    documented = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", SETTINGS, re.MULTILINE))
    defaults = {name: str(default) for name, default in variables_read().items() if default not in (None, "")}
    del defaults["INTERLOCK_EMAIL_URL"]  # An address without a host, which stands for none.
    wrong = {
        name: default
        for name, default in defaults.items()
        if not re.search(rf"(?<!\w){re.escape(default)}(?!\w)", documented.get(name, ""), re.IGNORECASE)
    }
    assert wrong == {}
