"""Keys and tokens whose issuers made them recognisable. Nothing is guessed from how random a text looks."""

import re
from functools import partial

from apps.masking import markers
from apps.masking.detector import BASE64, ESCAPE, Detector, Span

_ALNUM, _HEX = r"[A-Za-z\d]", r"[\da-f]"
# By issuer: each prefix, and what follows it.
FORMATS = {
    "age": {"AGE-SECRET-KEY-1": r"[A-Z\d]{58}"},
    "Anthropic": {"sk-ant-": r"[\w-]{40,}"},
    "Atlassian": {"ATATT3": r"[\w-]{100,}(?:=[\dA-F]{8})?"},
    "AWS": {"AKIA": r"[A-Z\d]{16}\b"},
    "Databricks": {"dapi": _HEX + r"{32}\b"},
    "DigitalOcean": {"do[opr]_v1_": _HEX + "{64}"},
    "Docker": {"dckr_[op]at_": r"[\w-]{27,}"},
    "GitHub": {"gh[oprsu]_": _ALNUM + "{36,}", "github_pat_": r"\w{60,}"},
    "GitLab": {"gl(?:pat|ptt|dt|rt|oas)-": r"[\w-]{20,}"},
    "Google": {"AIza": r"[\w-]{35}(?![\w-])", "GOCSPX-": r"[\w-]{28,}", r"ya29\.(?:c\.)?": r"[\w-]{50,}"},
    "Groq": {"gsk_": _ALNUM + "{48,}"},
    "HashiCorp Vault": {r"hv[bs]\.": r"[\w-]{90,}"},
    "Hugging Face": {"hf_": _ALNUM + r"{34}\b"},
    "Interlock": {"ilk_": r"[\w-]{43,}"},
    "JSON Web Token": {"eyJ": r"[\w-]{16,}\.eyJ[\w-]{10,}\.[\w-]{20,}"},
    "Linear": {"lin_api_": _ALNUM + "{40,}"},
    "Notion": {"ntn_": _ALNUM + "{46,}"},
    "npm": {"npm_": _ALNUM + r"{36}\b"},
    "OpenAI": {"sk-(?:proj|svcacct|admin)-": r"[\w-]{40,}", "sk-": _ALNUM + "{32,}"},
    "OpenRouter": {"sk-or-v1-": _HEX + "{64}"},
    "Perplexity": {"pplx-": _ALNUM + "{48,}"},
    "PyPI": {"pypi-AgE": r"[\w-]{50,}"},
    "SendGrid": {r"SG\.": r"[\w-]{22}\.[\w-]{43,}"},
    "Sentry": {"sntryu_": _HEX + "{64}"},
    "Shopify": {"shp(?:at|ca|pa|ss)_": _ALNUM + "{32,}"},
    "Slack": {r"(?:xox[abeprs]|xapp)-\d": r"[A-Za-z\d-]{24,}"},
    "Stripe": {"[rs]k_(?:live|test)_": _ALNUM + "{24,}", "whsec_": _ALNUM + "{32,}"},
    "xAI": {"xai-": _ALNUM + "{80,}"},
}
# These have no prefix, but their issuers give them a name.
_NAME = (
    r"""(?i:secret_?access_?key|aws_secret_key|aws_session_token)(?:[ :=>']|\\*"){1,20}"""
    r"|AccountKey=|SharedAccessKey=|hooks\.slack\.com\\*/services\\*/"
)
# Not the - or _ inside a word: if keys could begin within each other, a long word would be read again for each.
_LEAD = rf"(?:{ESCAPE}|[^\w-])[_-]*"
_FORMATS = {prefix: rest for formats in FORMATS.values() for prefix, rest in formats.items()}
_KEY = re.compile("|".join(prefix + rest for prefix, rest in _FORMATS.items()).encode())
_NAMED_KEY = re.compile(rf"{BASE64}{{40,8000}}=*".encode())
_PLACEHOLDERS = (b"x" * 16, b"X" * 16)


def _confirm(shape: re.Pattern[bytes], data: bytes, start: int, end: int) -> list[Span]:
    key = shape.match(data, start)
    return [key.span()] if key and not key[0].endswith(_PLACEHOLDERS) else []


KEYS = Detector(markers.SECRET, _LEAD, rf"(?:{'|'.join(_FORMATS)})[\w-]{{16}}", partial(_confirm, _KEY))
NAMED_KEYS = Detector(markers.SECRET, _NAME, rf"{BASE64}{{16}}", partial(_confirm, _NAMED_KEY))
