"""The program behind `code_highlights`: for each line of JSON on stdin it writes one to stdout, until stdin closes."""

import json
import signal
import sys

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

FORMATTER = HtmlFormatter(nowrap=True)


def as_html(code: str, language: str, seconds: float) -> str | None:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
    # Nothing handles this timer's signal, so it ends the process. It counts processor time only.
    signal.setitimer(signal.ITIMER_PROF, seconds)
    html = highlight(code, lexer, FORMATTER)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return html


if __name__ == "__main__":
    for line in sys.stdin:
        sys.stdout.write(json.dumps(as_html(*json.loads(line))) + "\n")
        sys.stdout.flush()
