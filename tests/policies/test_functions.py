import sqlite3
from contextlib import closing, suppress
from email.utils import getaddresses
from urllib.parse import urlsplit

import cel
import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.policies.conditions import ConditionError, compile_condition
from apps.policies.language.syntax import Form, parse
from tests.policies.test_rules import facts

FAILS = "fails"
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def value(source, **args):
    try:
        return compile_condition(source).value(facts(args))
    except ConditionError:
        return FAILS


def answers(source, cases):
    """What the expression gives for each case, in the form of the cases."""
    return [(given, value(source, it=given)) for given, _ in cases]


def giving(expected, *values):
    return [(each, expected) for each in values]


def test_under_judges_the_normalised_path_and_fails_where_a_server_could_read_it_otherwise():
    x = "/projects/x"
    cases = [
        *giving(
            True, x, f"{x}/", f"{x}/a/../b", "//projects//x/./a", "/../projects/y/../x/a", f"{x}/..a", [x, f"{x}/b"]
        ),
        *giving(True, f"{x}/100% of Ünï~.txt", f"{x}/a%20b"),
        *giving(False, f"{x}2", f"{x}/../y/salaries.txt", f"{x}/..", "/projects", "/", ["/etc", "/var"]),
        *giving(FAILS, [f"{x}/a", "/etc"], [], "", None, 5, [x, 5], [[x]], {"path": x}),
        *giving(FAILS, "projects/x/a", "../x", "~/x", "$HOME/x", f"file://{x}/a", "C:/projects/x", f" {x}/a"),
        *giving(FAILS, f"{x}/..\\y", f"{x}/a\0", f"{x}/a\n/etc", f"{x}/%2e%2e/y", f"{x}/.. ", "/Projects/X/a"),
    ]
    assert answers(f'under(args.it, "{x}/")', cases) == cases


def test_under_takes_relative_folders_the_root_and_several_folders():
    cases = [("reports/a", True), ("./notes", True), ("reports/../b", False), ("../reports", FAILS), ("/notes", FAILS)]
    assert answers('under(args.it, ["reports", "notes/"])', cases) == cases
    assert value('under("/a", "/") && under("a", ".")') is True


def test_email_domains_lists_every_recipient_or_fails():
    corp, both = ["corp.example"], ["other.example", "corp.example"]
    cases = [
        *giving(corp, "Bob@CORP.example.", "Bob Ng <bob@corp.example>", '"Ng, Bob" <bob@corp.example>;'),
        *giving(corp, "bob@corp.example (Bob)", '"b n"@corp.example', "Team: a@corp.example, b@corp.example;"),
        *giving(corp, '"bob@corp.example" <bob@corp.example>', "张伟 <o'neil+x@corp.example>"),
        *giving(both, "x@other.example, bob@corp.example", "x@other.example;b@corp.example"),
        (["x@other.example", "a@corp.example, b@corp.example"], both),
        ("bob@bücher.example", ["xn--bcher-kva.example"]),
        ([], []),
        *giving(
            FAILS, "", " , ", [""], None, 5, [["a@corp.example"]], "bob", "bob@", "Nobody:;", "bob, a@corp.example"
        ),
        *giving(FAILS, "x@other.example bob@corp.example", "x@other.example@corp.example", "a@[10.0.0.1]"),
        *giving(FAILS, '"x@other.example"@corp.example', '"x@other.example" <bob@corp.example>'),
        *giving(FAILS, "x@other.example <bob@corp.example>", "bob@corp.example (x@other.example)"),
        *giving(FAILS, "a@corp.example\nBcc: x@other.example", "<@other.example:a@corp.example>"),
        *giving(FAILS, "x%other.example@corp.example", "=?utf-8?q?x=40other.example=3e?=@corp.example"),
    ]
    assert answers("emailDomains(args.it)", cases) == cases


def test_url_host_gives_the_host_that_is_reached_or_fails():
    cases = [
        *giving(
            "corp.example", "https://corp.example", "HTTP://Corp.Example.:8080/a b?c=d@e#f", "wss://u:p@corp.example"
        ),
        ("https://corp.example@evil.example/", "evil.example"),
        ("https://corp.example.evil.example", "corp.example.evil.example"),
        ("https://Bücher.example/", "xn--bcher-kva.example"),
        *giving("192.0.2.1", "http://192.0.2.1:80", "http://[::ffff:c000:201]/"),
        ("http://[2001:DB8:0::1]/", "2001:db8::1"),
        *giving(FAILS, "", None, ["https://corp.example"], "corp.example/a", "//corp.example", "https:corp.example"),
        *giving(FAILS, "https://corp.example\\@evil.example", "https://a@b@corp.example", "https:///corp.example"),
        *giving(FAILS, "https://corp.example#@evil.example", "https://corp.exa\tmple", " https://corp.example"),
        *giving(FAILS, "https://%63orp.example", "https://ｃorp.example", "https://faß.example", "https://a..example"),
        *giving(FAILS, "http://3221225985", "http://0xc0.0.2.1", "http://0300.0.2.1", "http://192.0.513"),
        *giving(FAILS, "https://corp.example:99999", "file://corp.example/etc/passwd", "http://[::1%25eth0]"),
    ]
    assert answers("urlHost(args.it)", cases) == cases


def pieces(*words):
    return st.lists(st.sampled_from(words), max_size=4).map("".join)


@seeded
@given(*[pieces("b.example", *'@:/\\#?;,<>"() ')] * 2)
def test_other_parsers_find_the_same_hosts(before, after):
    if (host := value("urlHost(args.it)", it=(url := f"https://{before}a.example{after}"))) != FAILS:
        assert host == urlsplit(url).hostname == httpx2.URL(url).host
    if (domains := value("emailDomains(args.it)", it=(text := f"{before}x@a.example{after}"))) != FAILS:
        assert {address.partition("@")[2] for _, address in getaddresses([text])} <= {*domains, ""}


READS = [
    "select * from orders where note = 'it''s; DELETE -- /* #' and \"update\" like 'a\\_%';",
    "WITH RECURSIVE t(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM t WHERE n < 5) SELECT sum(n) OVER () FROM t",
    "-- drop it?\r\n(SELECT count(*) /* ; */ FROM a JOIN b USING (id)) UNION (SELECT 1); SELECT 2",
    "SELECT x::numeric(9, 2), ARRAY['a'], date_trunc('day', now()), $1 FROM pg_catalog.pg_class WHERE j #>> '{a}' = ''",
    "SELECT `order id`, GROUP_CONCAT(a SEPARATOR ',') FROM `my-db`.t LIMIT 1, 2",
    "SELECT TOP (5) [order id] FROM dbo.t WITH (NOLOCK)",
    *("EXPLAIN (ANALYZE, FORMAT JSON) SELECT 1", "explain query plan select 1", "SHOW TABLES", "DESCRIBE orders"),
    *("SHOW search_path", "SHOW CREATE TABLE shop.`orders`", "EXPLAIN FORMAT=JSON SELECT 1"),
    *("PRAGMA table_info(orders);", "pragma main.foreign_key_list('orders')", "PRAGMA table_list"),
    "SELECT TRUNCATE(a, 2), time_to_sec(b) FROM t USE INDEX (i)",
    "SELECT current_setting('a') FROM t WHERE a = ANY(ARRAY[1, 2]) AND b ~ '^[a-z]+$'",
]
DOES_MORE = [
    *("SHOW shutdown", "SHOW CREATE DATABASE a", "PRAGMA optimize", "PRAGMA journal_mode(off)", "SELECT 1 USE a"),
    *("PRAGMA table_info(a); TRUNCATE a", "SELECT a[b[1]] + ']; DELETE FROM t; --'"),
    *("", ";", "-- nothing", "SELECT (", "SELECT 'a", "hello", "SELECT FROM WHERE", None, ["SELECT 1"]),
    *("SELECT 1; DELETE FROM t", "SELECT 1; VACUUM", "SELECT 1 DELETE FROM t", "SELECT 1DELETE FROM t", "CALL p()"),
    *("WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", "WITH a AS (SELECT 1) REPLACE t SELECT * FROM a"),
    *("SELECT * INTO u FROM t", "SELECT 1 INTO OUTFILE '/tmp/a'", "SELECT @a := 1", "PRAGMA user_version = 1"),
    *("SELECT * FROM t FOR UPDATE", "SELECT * FROM t FOR SHARE", "SELECT * FROM t LOCK IN SHARE MODE"),
    *("EXPLAIN ANALYZE DELETE FROM t", "EXPLAIN (ANALYZE) REFRESH MATERIALIZED VIEW v", "DESCRIBE ANALYZE VACUUM t"),
    *("SELECT 1 /*! ; DELETE FROM t */", "SELECT 1 /* /* */ ' */; DELETE FROM t; -- '", "SELECT 1--sleep(9)"),
    *("SELECT 'a\\'; DELETE FROM t; -- '", "SELECT 'a\\''; DELETE FROM t; -- '", "SELECT 1 # '\n; DELETE FROM t; -- '"),
    *(
        "SELECT $$'$$; DELETE FROM t; -- '",
        "SELECT 1 -- a\r; DELETE FROM t",
        "SELECT a ['] FROM t; DELETE FROM t; --']",
    ),
    *("SELECT pg_terminate_backend(1)", "SELECT setval /**/ ('s', 1)", "SELECT \"nextval\"('s')", "SELECT my.count(1)"),
    *("SELECT * FROM dblink('a', 'b') AS t(a int)", "SELECT lo_import('/a')", "SELECT load_extension('a')"),
    *("SELECT pg_catalog.pg_sleep(9)", "SELECT (1).pg_terminate_backend", "SELECT s.NEXTVAL FROM dual"),
    *("SELECT NEXT VALUE FOR s", "SELECT archive_orders()", "SELECT * FROM t, LATERAL archive(t.id) a(b)"),
    "SELECT " + "(" * 31 + "1" + ")" * 31,
    "SELECT " + "date(" * 30 + "1" + ")" * 30,
    "SELECT [load_extension]('a')",
    "SELECT 1" + " " * 20_000,
]


def test_sql_is_read_only_if_it_only_reads_in_every_dialect():
    cases = giving(True, *READS) + giving(False, *DOES_MORE)
    assert [
        case for case, answer in zip(cases, answers("sqlReadOnly(args.it)", cases), strict=True) if case != answer
    ] == []


@seeded
@given(*[pieces(" ", "a", "\n", "--", "-- ", "/*", "*/", *"'\"`[]\\#")] * 2)
def test_sqlite_changes_nothing_with_what_is_read_only(before, after):
    sql = f"SELECT 1 {before}; DELETE FROM t; {after}"
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE t AS SELECT 1")
        with suppress(sqlite3.Error):
            database.executescript(sql)
        assert not (database.total_changes and value("sqlReadOnly(args.it)", it=sql))


@pytest.mark.parametrize(
    ("source", "whole", "decimal"),
    [
        ("args.n * 1.5", 7.5, 8.25),
        ("2 * (args.n + 1) - 0.5", 11.5, 12.5),
        ("args.n / 2", 2, 2.75),
        ("-args.n % 2", -1, -1.5),
        ("[1.5, 2.5][size('ab') - 1] * args.n // a * b\n + 7 / 2", 15.5, 16.75),
        ("'a' + string(args.n * 2.0)", "a10", "a11"),
        ("args.absent || args.n * 1.0 > 1", True, True),
        ("args.n * 1.0 / 0", FAILS, FAILS),
        ("args.n * true", FAILS, FAILS),
        ("args.n * '2'", FAILS, FAILS),
        ("9223372036854775807 + 1 + args.n", FAILS, FAILS),
    ],
)
def test_arithmetic_mixes_whole_numbers_and_decimals(source, whole, decimal):
    assert [value(source, n=5), value(source, n=5.5)] == [whole, decimal]


def test_a_function_that_fails_says_why_without_quoting_the_arguments(caplog):
    with pytest.raises(ConditionError, match=r"^under\(\) has no answer: some of the paths are under the folder and"):
        compile_condition("under(args.paths, '/a')").evaluate(facts({"paths": ["/a/b", "/c"]}))
    assert value("sqlReadOnly(args.it)", it="SHOW a secret") is False
    assert caplog.text == ""


ATOMS = ["1", "2.5", "0x1F", ".5e1", "true", "null", "'a // b'", 'r"\\"', '"""a"b"""', "'\\''", "[1, 2,]", "{1: 2}"]
FORMS = ["({})", "!{}", "--{}", "-{}", "{}[0]", "size({})", "[{}].map(x, {})", "{} ? {} : {}", "{} // )\n"]
FORMS += [f"{{}} {symbol} {{}}" for symbol in ["+", "-", "*", "/", "%", "<", "==", "in", "&&", "||"]]


def bracketed(node):
    """The tree as text that leaves nothing to precedence."""
    parts = [f"({bracketed(part)})" for part in node.parts]
    if node.form is not Form.OPERATOR:
        return node.text
    if node.name == "?":
        return "{} ? {} : {}".format(*parts)
    return f" {node.name} ".join(parts) if len(parts) > 1 else node.name + parts[0]


def outcome(source):
    with suppress(Exception):
        return repr(cel.evaluate(source))


@seeded
@given(
    st.recursive(
        st.sampled_from(ATOMS[:1] * 9 + ATOMS),
        lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
    )
)
def test_the_tree_means_what_cel_reads(source):
    if compile_condition(source).program:
        assert outcome(bracketed(parse(source))) == outcome(source)
