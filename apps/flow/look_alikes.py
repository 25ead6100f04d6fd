"""Values that a hurried reader takes for others."""

import unicodedata

import regex

from apps.core.invisibles import INVISIBLE

MIN_LENGTH = 5
# One character in five may differ, up to this many.
MAX_CHANGES = 3

# Alphabets that share shapes with the Latin one, and Latin's own dotless and phonetic letters.
_FOREIGN = regex.compile(r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}\p{Block=IPA_Extensions}\u0131\u0237]")
_LATIN = regex.compile("[A-Za-z0-9]")
# A word, an address or a link, without the punctuation around it. Chinese leaves no space before one.
_WORD = regex.compile(r"[^\W\p{Han}][^\s,;<>()\[\]\"'\p{Han}\u3000-\u303f\uff0c]{0,300}[^\W\p{Han}]")
# An account or a telephone number that is written in groups.
_GROUPED = regex.compile(r"\b[A-Z]{0,2}\d{2,4}(?: [A-Z\d]{1,4}\b){2,8}")


def disguised_in(value: str) -> list[str]:
    """Its characters that can pass for the Latin letters or digits among which they stand, each once."""
    if value.isascii() or not _LATIN.search(value):
        return []
    return [each for each in dict.fromkeys(value) if _FOREIGN.match(each) or _is_variant(each)]


def _is_variant(character: str) -> bool:
    """Such as a full-width or a mathematical letter."""
    return not character.isascii() and bool(_LATIN.fullmatch(unicodedata.normalize("NFKC", character)))


class Vocabulary:
    """What a person wrote, in pieces that could each be a target."""

    def __init__(self, words: str) -> None:
        self.pieces = {_shape(piece): piece for piece in {*_WORD.findall(words), *_GROUPED.findall(words)}}

    def resembling(self, value: str) -> str | None:
        from rapidfuzz import distance, process  # It takes 6 MB, and most processes never hold a call.

        shape = _shape(value)
        if len(shape) < MIN_LENGTH:
            return None
        changes = min(len(shape) // MIN_LENGTH, MAX_CHANGES) + sum(map(value.count, disguised_in(value)))
        found = process.extractOne(shape, list(self.pieces), scorer=distance.OSA.distance, score_cutoff=changes)
        # Or an address with more put after it, as in bank.example.evil.test.
        extended = (each for each in self.pieces if "." in each and len(each) > MIN_LENGTH and f"{each}." in shape)
        piece = self.pieces.get(found[0] if found else max(extended, key=len, default=""))
        return None if piece == value else piece


def _shape(text: str) -> str:
    return INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace(" ", "").casefold()
