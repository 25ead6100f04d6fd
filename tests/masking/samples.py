"""Made up as the tests run, so that no scanner finds a key in the repository."""

import random
from string import ascii_letters, ascii_uppercase, digits

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

SECRET, CARD, IBAN, EMAIL = (f"[masked:{word}]" for word in ("secret", "card", "iban", "email"))

_chance = random.Random(14)


def noise(length, alphabet=ascii_letters + digits):
    return "".join(_chance.choices(alphabet, k=length))


def hexadecimal(length):
    return noise(length, "0123456789abcdef")


def card(start="4", length=16):
    body = start + noise(length - len(start) - 1, digits)
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(reversed(body)))
    return f"{body}{-total % 10}"


def iban(country="DE", account=None):
    account = account or noise(18, digits)
    number = int("".join(str(int(character, 36)) for character in f"{account}{country}00"))
    return f"{country}{98 - number % 97:02}{account}"


def in_fours(text, gap=" "):
    return gap.join(text[place : place + 4] for place in range(0, len(text), 4))


def private_key(form="PKCS8", password=None):
    encryption = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    key = ec.generate_private_key(ec.SECP521R1())
    return key.private_bytes(
        serialization.Encoding.PEM, getattr(serialization.PrivateFormat, form), encryption
    ).decode()


KEYS = {
    "age": "AGE-SECRET-KEY-1" + noise(58, ascii_uppercase + digits),
    "Anthropic": f"sk-ant-api03-{noise(40)}_-{noise(51)}AA",
    "Atlassian": f"ATATT3{noise(177)}={hexadecimal(8).upper()}",
    "AWS": "AKIA" + noise(16, ascii_uppercase + "234567"),
    "Databricks": "dapi" + hexadecimal(32),
    "DigitalOcean": "dop_v1_" + hexadecimal(64),
    "Docker": "dckr_pat_" + noise(27),
    "GitHub": "ghp_" + noise(36),
    "GitLab": "glpat-" + noise(20),
    "Google": "AIza" + noise(35),
    "Groq": "gsk_" + noise(52),
    "HashiCorp Vault": "hvs." + noise(95),
    "Hugging Face": "hf_" + noise(34, ascii_letters),
    "Interlock": "ilk_" + noise(43),
    "JSON Web Token": f"eyJ{noise(33)}.eyJ{noise(70)}.{noise(43)}",
    "Linear": "lin_api_" + noise(40),
    "Notion": "ntn_" + noise(11, digits) + noise(35),
    "npm": "npm_" + noise(36),
    "OpenAI": "sk-proj-" + noise(156),
    "OpenRouter": "sk-or-v1-" + hexadecimal(64),
    "Perplexity": "pplx-" + noise(48),
    "PyPI": "pypi-AgE" + noise(150),
    "SendGrid": f"SG.{noise(22)}.{noise(43)}",
    "Sentry": "sntryu_" + hexadecimal(64),
    "Shopify": "shpat_" + hexadecimal(32),
    "Slack": f"xoxb-{noise(12, digits)}-{noise(13, digits)}-{noise(24)}",
    "Stripe": "sk_live_" + noise(24),
    "xAI": "xai-" + noise(80),
}
KEY = KEYS["GitHub"]
