"""The shapes of text that are plainly harmless. Whatever has none of them is taken for a secret."""

import regex

# How the keys of well-known services start, however tame the rest may look.
KEY_PREFIX = regex.compile(r"(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|ntn|hf|tvly|sbp|pat|shpat)[-_]\w")
SWITCH = regex.compile(r"(?i)true|false|null|none")
# The longest run of letters that passes for a word on its own. Google's application passwords have 16.
LONGEST_LONE_WORD = 15

_NUMBER = regex.compile(r"[+-]?\d{1,15}(\.\d{1,15})?(%|[mun]?s|[mhd]|[kKmMgGtT]i?[bB]?|px|x\d{1,5})?", regex.ASCII)
_WORD = regex.compile(r"\p{Lu}+|[\p{Ll}\p{Lo}\p{M}]+|(\p{Ll}{2,})?(\p{Lu}[\p{Ll}\p{M}]{2,})+")
_ABBREVIATION = regex.compile(
    r"[a-z\d]{1,3}|\p{L}{1,2}|\d{1,8}|v\d(alpha|beta)\d?|python3|sqlite3|neo4j|oauth2|utf8|base64|(arm|amd)64"
)
_VARIABLE = regex.compile(r"[A-Z][A-Z\d]*(_[A-Z\d]+)*_[A-Z]+")
_PIECE = regex.compile(r"\p{Lu}?[\p{Ll}\p{M}]+|\p{Lu}+(?!\p{Ll})|\p{Lo}+|\d+")
_IN_GROUPS = regex.compile(r"\w{4}(-\w{4}){3,}|\w{5}(-\w{5}){3,}|\w{6}(-\w{6}){2,}")
_ENDING = regex.compile(
    r".+\.([a-z]{2}|com|net|org|dev|app|cloud|tech|local|internal|[mc]js|json|ya?ml|toml|sqlite3?|jar|dll|exe|txt|csv"
    r"|env|pem|ini|conf|log|sock)"
)
_SIGN = regex.compile(r"|\*|-{1,2}|&&|\|\|?|\$[A-Z_]+|%[A-Z_]+%")
_PORTS = regex.compile(r"(\d{1,3}(\.\d{1,3}){3}:)?\d{1,5}(:\d{1,5})?(/(tcp|udp))?")
_ROOT = regex.compile(
    r"(~|\.\.?|[A-Za-z]:|\$[A-Z_]+|%[A-Z_]+%|\\)[/\\]"
    r"|/(home|Users|srv|var|opt|tmp|usr|etc|nix|mnt|media|data|app|run|root|private|work|workspace|Volumes)(/|\Z)"
)
_PATH = regex.compile(r"[\w./\\@~*+()\p{M}-]*")
_VERSION = r"v?\d{1,4}(\.[\dx]{1,4}){1,2}([-.]?[a-z]+\.?\d{0,3})?"
_PACKAGE = regex.compile(
    r"((npm|jsr|github):)?(?P<scope>@)?(?P<name>(?:[a-z]|(?<=@)\d)[a-z\d_./-]*|[a-z\d.-]+:\d{1,5}/[a-z\d_./-]+)(\[[a-z,-]+\])?"
    rf"((?P<version>([@:]|[=~>]=)[\^~]?{_VERSION}|[@:]latest|@sha256:[\da-f]{{64}})|(?P<major>@\d{{1,3}})"
    r"|[@:](next|beta|alpha|canary|stable|nightly)|(?<=\.git)@[a-z]+"
    r"|:(main|master|dev|edge|lts|(\d{1,3}-)?(slim|alpine)))?"
)
_EMAIL = regex.compile(r"[a-z][a-z._+-]+@([a-z-]{2,}\.)+[a-z]{2,3}")
# A -p that runs on is a password, as mysql takes it, unless it spells a usual option.
_SHORT_OPTION = regex.compile(
    r"-(?!p(?!ort|ath|r[eo]|ass|lugin|id|ublic|ackage)...)([A-Za-z]{1,3}|Xm[sx]\d+[kmgKMG]|(?P<words>[A-Za-z_.-]+))"
)


def is_harmless(text: str) -> bool:
    """Also a list of harmless things with commas between them."""
    shapes = (_SIGN.fullmatch, _NUMBER.fullmatch, is_option, _is_words, is_path, _is_package, _is_place)
    return all(any(shape(item) for shape in shapes) for item in text.split(",")) and not KEY_PREFIX.match(text)


def is_option(text: str) -> bool:
    if text.startswith("--"):
        return is_name(text[2:])
    short = _SHORT_OPTION.fullmatch(text)
    return short is not None and (not short["words"] or _is_words(short["words"]))


def is_name(text: str) -> bool:
    """As options, variables, hosts and folders are named. It lets hunter2 through, so it never judges a lone value."""
    return bool(regex.fullmatch(r"[\w.\p{M}-]+", text)) and all(map(_reads_as_name, regex.split(r"[_.-]", text)))


def is_path(text: str) -> bool:
    """One that says where it starts. Base64 may start with a slash too, but not with a well-known folder."""
    root = _ROOT.match(text)
    rest = text[root.end() :] if root else text
    if root and _PATH.fullmatch(rest):
        return True
    # Only a folder's name may have spaces. Anywhere else they may part a program from its arguments.
    if not (root or text.startswith("/")) or regex.search(r"\s(?![\w(][^/\\]*[/\\])|\s[-/\\]", rest):
        return False
    return all(is_name(part) and (root or part.islower()) for part in regex.split(r"[/\\ ()]", rest) if part)


def is_surely_host(text: str) -> bool:
    return bool(regex.fullmatch(r"localhost|\d+(\.\d+){3}|.+:\d{2,5}", text) or _ENDING.fullmatch(text))


def is_port_or_package(text: str) -> bool:
    """What follows -p when that does not mean a password."""
    if text.isdecimal():
        return len(text) <= 5 and int(text) < 1 << 16
    package = _PACKAGE.fullmatch(text)
    return bool(_PORTS.fullmatch(text) or regex.fullmatch(_VERSION, text) or (package and _is_surely_package(package)))


def _is_words(text: str) -> bool:
    """Such as read-only, us-east-1, Asia/Shanghai or build/index.js."""
    if text.startswith("-"):
        return False
    if _ENDING.fullmatch(text) or _VARIABLE.fullmatch(text):
        return all(is_name(part) for part in regex.split(r"[/\\*]", text) if part)
    parts = [part for part in regex.split(r"[_./\\*-]", text) if part]
    if _IN_GROUPS.fullmatch(text) or (regex.fullmatch(r"\p{Latin}+", text) and len(text) > LONGEST_LONE_WORD):
        return False
    odd = [part for part in parts if not (_WORD.fullmatch(part) and _reads_as_name(part))]
    return all(map(_ABBREVIATION.fullmatch, odd)) and sum(not part.isdecimal() for part in odd) <= 2


def _reads_as_name(part: str) -> bool:
    """Random text keeps changing between capitals, small letters and digits, and lacks vowels."""
    pieces = _PIECE.findall(part)
    if len(pieces) > 3 and len(part) < 3.5 * len(pieces):
        return False
    return not any(
        len(piece) > (8 if piece.isdecimal() else 24)
        or regex.search(rf"(?i)[b-df-hj-np-tv-xz]{{{5 if len(piece) > 12 else 6}}}", piece)
        for piece in pieces
    )


def _is_package(text: str) -> bool:
    package = _PACKAGE.fullmatch(text)
    return package is not None and (
        _is_surely_package(package) or (not package["major"] and _is_words(package["name"]))
    )


def _is_surely_package(package: "regex.Match[str]") -> bool:
    telling = package["scope"] or package["version"] or regex.search(r"(\b|_)mcp|mcp\b", package["name"])
    return bool(telling) and all(is_name(part) for part in regex.split(r"[/:]", package["name"]) if part)


def _is_place(text: str) -> bool:
    """A host and port, a mail address, or a container's ports or mount."""
    if _PORTS.fullmatch(text) or _EMAIL.fullmatch(text):
        return True
    if address := regex.fullmatch(r"([\w.-]*):\d{2,5}", text):
        return _is_words(address[1])
    mount = regex.fullmatch(r"((?:[A-Z]:)?[^:]+):(/(?!/)[^:]*)(:(ro|rw|z|Z))?", text)
    return mount is not None and (is_path(mount[1]) or _is_words(mount[1])) and is_path(mount[2])
