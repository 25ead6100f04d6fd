"""`sqlReadOnly()`. It is not told which database will run the text, so the text must only read in all that it knows.

A parser alone would not do. It reads quotes and comments as one dialect does, and takes the DELETE of
`SELECT 1 DELETE FROM t` for a column's name where SQL Server starts a second statement. So the words are judged too.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from sqlglot import Dialect, exp

from apps.core.cpu_limit import CpuLimit, TooSlow
from apps.policies.language.sql_words import BEFORE_BRACKETS, HARMLESS_PAIRS, WRITING

MAX_LENGTH = 20_000
MAX_DEPTH = 30
MAX_SECONDS = 1.0
# The parser reads some brackets twice, so 200 characters could keep it busy for hours. This stops it much sooner.
MAX_NODES_PER_TOKEN = 20
CATALOG = "pg_catalog"
DIALECTS = ("postgres", "mysql", "sqlite", "tsql")

# Only what every dialect cuts alike. That leaves out \' and $$ and q'', nested comments, MySQL's /*! and #, and --1.
TOKEN = re.compile(
    r"""(?P<space> [ \t\r\n]+ )
    | (?P<comment> --(?: [ \t] [^\r\n]*+ )? (?= \r?\n | \Z ) | /\* (?! [!+] | M! ) (?: (?! /\* | \*/ ) . )*+ \*/ )
    | (?P<quoted> (?! '''|\"\"\" )
        (?: '(?: [^'\\] | \\[^'] | '' )*+' | "(?: [^"\\] | \\[^"] | "" )*+" | `(?: [\w .] | -(?!-) )++` ) )
    | (?P<word> (?! [nN]?[qQ]' | [uU]& ) [^\W\d]\w*+ )
    | (?> [0-9]+ (?: \.[0-9]* )? (?: [eE][+-]?[0-9]+ )? ) (?!\w)
    | (?<!\w) \$[0-9]+ (?!\w)
    | \#> (?= [^\r\n]*+ \Z )  # PostgreSQL's operator. On the last line, MySQL's comment hides nothing
    | (?! -- | /\* | // | := ) [-(),.;\[\]*+/%<>=!~|&^:?@]""",
    re.VERBOSE | re.DOTALL,
)
EXPLAIN = re.compile(
    r"""\A explain\b (?: \s* \( (?! \s*select\b ) [\w\s,]* \)
    | \s+ (?: analy[sz]e | verbose | query\s+plan | format \s*=\s* (?: json | tree | traditional ) ) \b )*""",
    re.VERBOSE | re.IGNORECASE,
)
# Questions about the database itself. They hold no expression, and the parser passes most of them on as bare text.
NAME = r"""(?: [\w.] | "[^"]*" | '[^']*' | `[^`]*` )++"""
LOOKUP = re.compile(
    rf"""show \s+ (?: create \s+ (?: table | view ) \s+ )? {NAME}
    | pragma \s+ (?: \w+\. )? (?: (?: table | index ) _ (?: x?info | list ) | foreign_key_list | database_list )
        (?: \s* \( \s* {NAME} \s* \) )?""",
    re.VERBOSE | re.IGNORECASE,
)
READING = re.compile(r"(?i)[\s(]*(?:select|with|values|show|describe|desc)\b.", re.DOTALL)
# Oracle's `sequence.nextval`, and PostgreSQL's `(123).pg_terminate_backend`, are calls without brackets.
CALLED_AS_FIELD = re.compile(r"(?i)nextval|setseed|ts_stat|lo_(?:import|unlink|create?)|(?:pg_|dblink).*")


class Unsure(Exception):
    """The text may do more than read."""


@lru_cache(maxsize=16)
def is_read_only(sql: str) -> bool:
    if len(sql) > MAX_LENGTH or "\0" in sql:
        return False
    cpu_limit = CpuLimit(MAX_SECONDS)
    try:
        statements = [text for text in map(str.strip, _statements(sql.strip(" \t\r\n"))) if text]
        return bool(statements) and all(_reads(EXPLAIN.sub("", text), cpu_limit) for text in statements)
    except (Unsure, TooSlow):
        return False


def _tokens(sql: str) -> Iterator[re.Match[str]]:
    done = 0
    while done < len(sql):
        if (token := TOKEN.match(sql, done)) is None:
            raise Unsure
        yield token
        done = token.end()


def _statements(sql: str) -> Iterator[str]:
    """Without their comments."""
    pieces: list[str] = []
    depth, may_be_in_name = 0, False
    # SQL Server reads ]] as part of the name.
    doubles_brackets = "]]" in sql
    for token in _tokens(sql):
        text = token[0]
        depth += (text in ("(", "[")) - (text in (")", "]"))
        may_be_in_name = text == "[" or (may_be_in_name and (text != "]" or doubles_brackets))
        # To SQLite and SQL Server, [ opens a name that the first ] ends, even one that is in a string to others.
        if depth > MAX_DEPTH or (may_be_in_name and text != "]" and "]" in text):
            raise Unsure
        if text == ";":
            yield "".join(pieces)
            pieces = []
        else:
            pieces.append(" " if token.lastgroup == "comment" else text)
    yield "".join(pieces)


def _reads(statement: str, cpu_limit: CpuLimit) -> bool:
    tokens = [token for token in _tokens(statement) if token.lastgroup != "space"]
    words = [token[0].lower() for token in tokens]
    writing = {pair[0] for pair in pairwise([*words, ""]) if pair not in HARMLESS_PAIRS} & WRITING
    if LOOKUP.fullmatch(statement):
        return writing <= {"create"}
    if writing or not READING.match(statement):
        return False
    tree = _parsed(statement, MAX_NODES_PER_TOKEN * len(tokens), cpu_limit)
    # The t of `WITH t(a, b) AS` and `AS t(a, b)` is no function.
    aliases = {alias.this.meta.get("start") for alias in tree.find_all(exp.TableAlias) if alias.this and alias.columns}
    # PostgreSQL's own schema may stand before a name, unless the statement gives a table that name.
    is_shadowed = any(word.strip('"') == CATALOG and after != "." for word, after in pairwise([*words, ""]))
    for index, (word, after) in enumerate(pairwise([*words, ""])):
        is_member = index > 1 and words[index - 1] == "." and (is_shadowed or words[index - 2] != CATALOG)
        is_call = after == "(" and (tokens[index].lastgroup or word == "]") and tokens[index].start() not in aliases
        if is_call and (is_member or word not in BEFORE_BRACKETS):
            return False
        if is_member and CALLED_AS_FIELD.fullmatch(word.strip('"')):
            return False
    return not tree.find(exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)


def _parsed(statement: str, max_nodes: int, cpu_limit: CpuLimit) -> exp.Expr:
    for dialect in map(Dialect.get_or_raise, DIALECTS):
        cpu_limit.check()
        parser = _timed(dialect.parser_class)(dialect=dialect, max_nodes=max_nodes)
        parser.cpu_limit = cpu_limit
        # On malformed text the parser raises errors of many kinds.
        with suppress(Exception):
            (tree,) = parser.parse(dialect.tokenize(statement), statement)
            if isinstance(tree, exp.Query | exp.Values | exp.Show | exp.Describe):
                return tree
    raise Unsure


@cache
def _timed(parser_class: Any) -> Any:
    class TimedParser(parser_class):
        def validate_expression(self, *args: Any, **kwargs: Any) -> Any:
            """The parser calls this for each node that it builds."""
            self.cpu_limit.check()
            return super().validate_expression(*args, **kwargs)

    return TimedParser
