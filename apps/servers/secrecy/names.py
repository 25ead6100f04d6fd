"""What the name of an option, variable, header or parameter says about its value."""

import re
from enum import Enum, auto


class Meaning(Enum):
    SECRET = auto()  # --password, GITHUB_TOKEN
    PERHAPS_SECRET = auto()  # --auth, SERVICE_KEY, TOKEN_BUDGET
    LABEL = auto()  # JIRA_PROJECT_KEY, unless its value is random
    SETTING = auto()  # TENANT_ID, --token-file
    UNKNOWN = auto()


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These also end a longer word, as in PGPASSWORD.
_SECRET = re.compile(
    r"\w*(token|secret|password|passwd|passphrase|passcode|credentials?|cookies?|authorization|bearer|jwt|pwd?)"
    r"|\w*(?<!by)(?<!com)pass|\w*(api|access|secret|private|app|master|admin|license|encryption|signing|account)keys?"
    r"|creds?|otp|pat|psk|pin|sas|sig|signature|mnemonic"
)
_PERHAPS_SECRET = re.compile(r"\w*(keys?|auth)|(session|secret|token)id|webhook(url)?")
# At the end of any name, these say that the value is about a secret at most.
_DESCRIBES = re.compile(
    r"(file|path|dir|url|uri|endpoint|host|domain|issuer|audience|address|type|mode|method|env|var|scope"
    r"|id|uuid|guid|sid|arn)s?"
)
# The keys of these name them. That of a subscription, a database or a model lets someone in.
_NAMED_BY_KEY = r"tenant|project|space|issue|board|team|bucket|region|repo|channel|page|partition|sort|cache|public"
_IDENTIFIES = re.compile(
    rf"({_NAMED_BY_KEY})s?keys?|({_NAMED_BY_KEY}|workspace|org|organi[sz]ation|account|subscription|database|db|commit"
    r"|sha|ref|revision|model|deployment|user|\w*host|base|(spread)?sheet|folder|doc(ument)?|calendar|zone)s?(ids?)?"
)


def meaning(name: str) -> Meaning:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[0] == "no":
        return Meaning.UNKNOWN

    def ends_in(pattern: re.Pattern[str]) -> bool:
        return any(pattern.fullmatch("".join(words[-count:])) for count in (1, 2))

    if ends_in(_SECRET):
        return Meaning.SECRET
    if words[-1].endswith(("key", "keys")) and ends_in(_IDENTIFIES):
        return Meaning.SETTING if "public" in name.lower() else Meaning.LABEL
    if ends_in(_PERHAPS_SECRET):
        return Meaning.PERHAPS_SECRET
    if words[-1] == "name":
        return Meaning.UNKNOWN if meaning(" ".join(words[:-1][-2:])) == Meaning.UNKNOWN else Meaning.SETTING
    if _DESCRIBES.fullmatch(words[-1]):
        return Meaning.SETTING
    if any(_SECRET.fullmatch("".join(words[at : at + count])) for at in range(len(words)) for count in (1, 2)):
        return Meaning.PERHAPS_SECRET
    return Meaning.SETTING if ends_in(_IDENTIFIES) else Meaning.UNKNOWN


def suggests_secret(name: str) -> bool:
    return meaning(name) in (Meaning.SECRET, Meaning.PERHAPS_SECRET)
