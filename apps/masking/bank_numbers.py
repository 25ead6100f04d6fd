"""Card numbers and IBANs. Each needs a known beginning, the length that goes with it, and right check digits."""

import re
from string import ascii_uppercase

from apps.masking import markers
from apps.masking.detector import ESCAPE, Detector, Span

# By length, as in release 101 of the IBAN registry.
COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
# A card's first four digits, by the sizes of the groups in which the others are printed.
ISSUERS = {
    # Visa, Mastercard, Mir, JCB, Discover and UnionPay.
    (4, 4, 4): r"4\d{3}|5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|220[0-4]|352[89]|35[3-8]\d"
    r"|6011|64[4-9]\d|6[25]\d\d",
    # UnionPay, American Express and Diners Club.
    (4, 4, 4, 3): r"62\d\d",
    (6, 5): r"3[47]\d\d",
    (6, 4): r"30[0-5]\d|3[68]\d\d",
}

_GAPS = [" ", "-", r"\xc2\xa0", r"\\+u00[aA]0"]
_GAP = f"(?:{'|'.join(_GAPS)})"
_ANY_GAP = re.compile(_GAP.encode())
# Not the point of a fraction.
_LEAD = rf"{ESCAPE}|\D\.|[^\w.]"
_FRACTION = re.compile(rb"\.\d")
_PLAIN = bytes.maketrans(b"0123456789", bytes(range(10)))
_DOUBLED = bytes.maketrans(b"0123456789", bytes([0, 2, 4, 6, 8, 1, 3, 5, 7, 9]))
_LETTERS = {ord(letter): str(number) for number, letter in enumerate(ascii_uppercase, 10)}
_IBANS = {
    country.encode(): rf"....(?:{_GAP}?[A-Z\d]){{{length - 4}}}\b".encode()
    for length, countries in COUNTRIES.items()
    for country in countries.split()
}


def _card_shapes() -> str:
    """The longest first, so that a card is not taken for a shorter one."""
    return "|".join(
        f"(?:{issuers})" + "".join(rf"{gap}\d{{{size}}}" for size in groups)
        for groups, issuers in sorted(ISSUERS.items(), key=lambda entry: -sum(entry[0]))
        for gap in ["", *_GAPS]
    )


def _confirm_card(data: bytes, start: int, end: int) -> list[Span]:
    digits = data[start:end].removesuffix(b".0")
    if not digits.isdigit():
        digits = _ANY_GAP.sub(b"", digits)
    luhn = sum(digits[::-2].translate(_PLAIN)) + sum(digits[-2::-2].translate(_DOUBLED))
    return [] if luhn % 10 or _FRACTION.match(data, end) else [(start, end)]


def _confirm_iban(data: bytes, start: int, end: int) -> list[Span]:
    shape = _IBANS.get(data[start : start + 2])
    if not (shape and (iban := re.compile(shape).match(data, start))):
        return []
    plain = _ANY_GAP.sub(b"", iban[0]).decode()
    return [iban.span()] if int((plain[4:] + plain[:4]).translate(_LETTERS)) % 97 == 1 else []


# A table that has gaps in a column of cards gives the others as floats.
CARDS = Detector(markers.CARD, _LEAD, rf"(?:{_card_shapes()})(?:\.0)?\b", _confirm_card)
IBANS = Detector(markers.IBAN, _LEAD, rf"(?:{b'|'.join(_IBANS).decode()})\d\d{_GAP}?[A-Z\d]{{4}}", _confirm_iban)
