"""When two texts name one target, and when a target stands whole in a sentence. Look-alikes are never equal."""

import hashlib
import re

import regex
from django.utils.functional import cached_property

from apps.flow.links import CHINESE_MARKS, ENDINGS, links_in

# A number with fewer digits, or a word with fewer letters, is in too many sentences by chance.
LONG_NUMBER_DIGITS = 6
LONG_WORD_LENGTH = 3
# So many places of one message are tried, so that no text makes the search slow.
MAX_OCCURRENCES = 200

# Scripts that are written without spaces end a word of any other.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_LETTER = rf"[\w--[{_UNSPACED}]]"
_ENDS_A_LINK = regex.compile(rf"[{_UNSPACED}{CHINESE_MARKS}\u2014]+")
_JOINED_BEFORE = regex.compile(rf"(?<={_LETTER}[@#=?&']?|[./\\+~%-])", regex.V1)
_JOINED_AFTER = regex.compile(rf"[./\\+~%@#=?&:-]{{0,3}}{_LETTER}", regex.V1)

_WEB = re.compile(r"(?P<scheme>https?://)?(?P<host>[a-z0-9.-]+)(?P<rest>[:/?#]\S*)?", re.ASCII | re.IGNORECASE)
_PLAINLY_A_HOST = re.compile(rf"www\..+|.+\.(?:{ENDINGS})")
_MAIL = r"[\w.+'-]++@[a-z0-9.-]++"
_MAIL_ADDRESS = re.compile(rf"(?:mailto:)?({_MAIL})", re.ASCII | re.IGNORECASE)
_MAIL_ADDRESSES = re.compile(rf"{_MAIL}(?: *+[,;] *+{_MAIL})++", re.ASCII | re.IGNORECASE)
_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}")
_WORDS = re.compile(r"#?([a-z][a-z _-]*)", re.ASCII | re.IGNORECASE)
_NUMBER = re.compile(r"[\d\W_]*")


def targets_in(text: str) -> list[str]:
    """A list of mail addresses is several targets, and any other text is one."""
    return re.split(" *[,;] *", text) if _MAIL_ADDRESSES.fullmatch(text) else [text]


def is_address(text: str) -> bool:
    return bool(_MAIL_ADDRESS.fullmatch(text) or _IBAN.fullmatch(text))


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_short(text: str) -> bool:
    if is_number(text):
        return sum(map(str.isdigit, text)) < LONG_NUMBER_DIGITS
    return len(text) < LONG_WORD_LENGTH and text.isascii()


def canonical(text: str) -> str:
    """Without what cannot change where a call goes, such as the case of a host or the spaces of an IBAN."""
    text = text.strip(" ")
    if caseless := _caseless(text):
        return caseless
    if _IBAN.fullmatch(text):
        return text.replace(" ", "")
    if web := _WEB.fullmatch(text):
        host, rest = web["host"].lower(), "" if web["rest"] in (None, "/") else web["rest"]
        # So that a person who names the file README.md has not named the site.
        if _PLAINLY_A_HOST.fullmatch(host):
            return host + rest
        if web["scheme"]:
            return f"https://{host}{rest}"
    return text


def digest(text: str) -> str:
    return hashlib.blake2s(canonical(text).encode(errors="surrogatepass"), digest_size=16).hexdigest()


class Words:
    """Something that a person wrote."""

    def __init__(self, text: str) -> None:
        self.text = text

    def names(self, value: str) -> bool:
        """Whether all of the value stands here, and is not a part of something longer."""
        wanted = canonical(value)
        if is_short(wanted):
            return bool(wanted) and canonical(self.text.strip()) == wanted
        if _caseless(wanted):
            return _stands_in(self.lowered, wanted)
        if _IBAN.fullmatch(wanted):
            grouped = " ".join(wanted[start : start + 4] for start in range(0, len(wanted), 4))
            return any(_stands_in(self.lowered, form.lower()) for form in (value, wanted, grouped))
        return _stands_in(self.text, value) or (_WEB.fullmatch(wanted) is not None and wanted in self.links)

    @cached_property
    def lowered(self) -> str:
        """Only ASCII, since the Kelvin sign's lower case is k."""
        return self.text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")

    @cached_property
    def links(self) -> set[str]:
        return set(map(canonical, links_in(_ENDS_A_LINK.sub(" ", self.text))))


def _caseless(text: str) -> str | None:
    found = _MAIL_ADDRESS.fullmatch(text) or _WORDS.fullmatch(text)
    return found[1].lower() if found else None


def _stands_in(text: str, value: str) -> bool:
    start = -1
    for _ in range(MAX_OCCURRENCES):
        if (start := text.find(value, start + 1)) < 0:
            break
        if not (_JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, start + len(value))):
            return True
    return False
