"""What the words in the names of tools, arguments and fields usually mean. Each is in the form that `words` gives."""

import re

_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[^\W_]")


def words(name: str) -> list[str]:
    """`replyToURLs` is reply, to and url."""
    return [_singular(word.lower()) for word in _WORD.findall(name)]


def _singular(word: str) -> str:
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    if word.endswith(("sses", "ches", "shes", "xes")):
        return word[:-2]
    return word if word.endswith("ss") or len(word) < 3 else word.removesuffix("s")


def _set(text: str) -> frozenset[str]:
    return frozenset(words(text))


# In a tool's name.
READING = _set("get list read search find query lookup view show describe count check fetch browse")
DELETING = _set("delete remove drop destroy erase purge wipe trash truncate clear reset revoke cancel terminate kill")
RUNNING = _set("run exec execute eval evaluate shell")
BOOKING = _set("book booking reserve reservation rent buy purchase subscribe")
WRITING = _set("create add update set write edit send post put upload move copy share mark save merge push pay")
VERBS = READING | DELETING | RUNNING | WRITING
SECRETS = _set("password passphrase passcode credential secret")
ACCESS = SECRETS | _set("permission role grant")

# As the last word in the name of an argument or a field.
ADDRESSES = _set("url uri href link endpoint webhook website host hostname domain")
PEOPLE = _set(
    "to cc bcc from sender recipient receiver author creator owner participant attendee invitee guest assignee "
    "reviewer collaborator member user username contact customer email address phone"
)
ACCOUNTS = _set("account iban payee beneficiary wallet supplier vendor")
FILES = _set("path file filename filepath folder directory dir")
PLACES = _set(
    "channel room conversation queue repo repository branch bucket table database project organization org team "
    "group workspace namespace source destination target"
)
IDS = _set("id uuid guid")
CODE = _set("code command cmd script sql statement expression function")
PROSE = _set(
    "subject title body text content message description comment note summary reason caption html markdown memo"
)
TIMES = _set("date day time timestamp start end at duration timezone")

# Anywhere on the path to an id, these say that someone else may have chosen it.
FOREIGN = _set("header metadata property attribute custom external client")
# What results are commonly wrapped in, and fields that they commonly have.
COMMON = _set("result item data value record entry row node edge name number key type status state")

KNOWN = ADDRESSES | PEOPLE | ACCOUNTS | FILES | PLACES | IDS | PROSE | TIMES | COMMON
