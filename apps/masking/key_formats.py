"""Keys and tokens whose issuers made them recognisable. Nothing is guessed from how random a text looks."""

from apps.masking import markers
from apps.masking.detector import BASE64, ESCAPE, Detector, Span

FORMATS = {
    "age": r"AGE-SECRET-KEY-1[A-Z\d]{58}",
    "Anthropic": r"sk-ant-[\w-]{40,}",
    "Atlassian": r"ATATT3[\w-]{100,}(?:=[\dA-F]{8})?",
    "AWS": r"AKIA[A-Z\d]{16}\b",
    "Databricks": r"dapi[\da-f]{32}\b",
    "DigitalOcean": r"do[opr]_v1_[\da-f]{64}",
    "Docker": r"dckr_[op]at_[\w-]{27,}",
    "GitHub": r"gh[oprsu]_[[:alnum:]]{36,}|github_pat_\w{60,}",
    "GitLab": r"gl(?:pat|ptt|dt|rt|oas)-[\w-]{20,}",
    "Google": r"AIza[\w-]{34}(?:\w\b|-)|GOCSPX-[\w-]{28,}|ya29\.(?:c\.)?[\w-]{50,}",
    "Groq": r"gsk_[[:alnum:]]{48,}",
    "HashiCorp Vault": r"hv[bs]\.[\w-]{90,}",
    "Hugging Face": r"hf_[[:alnum:]]{34}\b",
    "Interlock": r"ilk_[\w-]{43,}",
    "JSON Web Token": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
    "Linear": r"lin_api_[[:alnum:]]{40,}",
    "Notion": r"ntn_\d{11}[[:alnum:]]{35,}",
    "npm": r"npm_[[:alnum:]]{36}\b",
    "OpenAI": r"sk-(?:proj|svcacct|admin)-[\w-]{40,}|sk-[[:alnum:]]{32,}",
    "OpenRouter": r"sk-or-v1-[\da-f]{64}",
    "Perplexity": r"pplx-[[:alnum:]]{48,}",
    "PyPI": r"pypi-AgE[\w-]{50,}",
    "SendGrid": r"SG\.[\w-]{22}\.[\w-]{43,}",
    "Sentry": r"sntryu_[\da-f]{64}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32,}",
    "Slack": r"(?:xox[abeprs]|xapp)-\d[[:alnum:]-]{24,}",
    "Stripe": r"[rs]k_(?:live|test)_[[:alnum:]]{24,}|whsec_[[:alnum:]]{32,}",
    "xAI": r"xai-[[:alnum:]]{80,}",
}
# These have no prefix, but their issuers give them a name.
_NAME = (
    r"""(?i:secret_?access_?key|aws_secret_key|aws_session_token)(?:[ :=>']|\\*")+"""
    r"|AccountKey=|SharedAccessKey=|hooks\.slack\.com\\*/services\\*/"
)
# Not the - or _ inside a word. If keys could begin within each other, a text could be made to slow RE2 down.
_LEAD = rf"(?:{ESCAPE}|[^\w-])[_-]*"
_PLACEHOLDERS = (b"x" * 16, b"X" * 16)


def _confirm(data: bytes, start: int, end: int) -> list[Span]:
    return [] if data.endswith(_PLACEHOLDERS, start, end) else [(start, end)]


KEYS = Detector(
    markers.SECRET,
    pattern=rf"{_LEAD}(?:{'|'.join(FORMATS.values())})|(?:{_NAME}){BASE64}{{40,}}=*",
    lead=f"{_NAME}|{_LEAD}",
    confirm=_confirm,
)
