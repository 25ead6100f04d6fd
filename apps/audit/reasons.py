"""A call's reason in the viewer's language.

Reasons are sealed into the record and read by models, so they are stored in English. Interlock's own sentences
are recognised when a reason is shown. What a rule's author or a server wrote stays as it is.
"""

import re

from django.utils.translation import gettext, gettext_noop

# %s stands for one word: a number or a username.
SENTENCES = [
    gettext_noop("No rule applies, and the tool is read-only."),
    gettext_noop("No rule applies, and the tool is not marked read-only."),
    gettext_noop("Rule %s allows this call."),
    gettext_noop("Rule %s asks for approval of this call."),
    gettext_noop("Rule %s denies this call."),
    gettext_noop("Its condition could not be evaluated, so the stricter outcome stands."),
    gettext_noop("The tool's definition has changed and is not accepted yet."),
    gettext_noop("An identical earlier call may already have run."),
    gettext_noop("An identical call already ran before this retry."),
    gettext_noop("No rule applies, and a grant allows this tool."),
    gettext_noop("Everything is paused."),
    gettext_noop("The agent is paused."),
    gettext_noop("The tool's server is paused."),
    gettext_noop("The caller is paused."),
    gettext_noop("The caller's account is deactivated or deleted."),
    gettext_noop("The user's access has ended."),
    gettext_noop("The caller's key is expired or revoked."),
    gettext_noop("The caller has too many calls waiting for approval."),
    gettext_noop("The caller has sent too much data for approval in the last hour."),
    gettext_noop("The database did not answer in time, so the call was not sent."),
    gettext_noop("The agent is deleted."),
    gettext_noop("The agent is not shared with the caller."),
    gettext_noop("The tool's server is not bound to this agent."),
    gettext_noop("MCP servers are switched off for this agent."),
    gettext_noop("The tool's server is disabled."),
    gettext_noop("The tool is not bound to this agent."),
    gettext_noop("The tool is disabled."),
    gettext_noop("The tool is new, and an administrator has not accepted it yet."),
    gettext_noop("The server no longer offers this tool."),
    gettext_noop("There is no tool of this name."),
    gettext_noop("The call has passed %s gateways already, so it is taken for a loop."),
    gettext_noop("This key has reached its limit of %s calls per minute."),
    gettext_noop("This agent has reached its limit of %s calls per minute."),
    gettext_noop("The arguments cannot be read as a JSON object."),
    gettext_noop("The arguments do not fit the tool's schema."),
    gettext_noop("Checking the arguments against the tool's schema took too long."),
    gettext_noop("%s rejected this call."),
    gettext_noop("The approval expired."),
    gettext_noop("A rule now names other approvers for this call."),
    gettext_noop("Those who approved this call can no longer approve it."),
    gettext_noop("The tool, its server's address or the workspace changed after approval was asked for."),
    gettext_noop("The user must sign in to this tool's server first."),
    gettext_noop("The call did not run."),
    gettext_noop("The call was not sent."),
    gettext_noop("The call was cancelled."),
    gettext_noop("The call was stopped before it was sent."),
    gettext_noop("The call broke off on an internal error."),
    gettext_noop("The server refused the call."),
    gettext_noop("The server answered HTTP %s."),
    gettext_noop("The call ended with JSON-RPC error %s."),
    gettext_noop("OAuth failed."),
    gettext_noop("The tool began, and then asked for input that Interlock cannot give."),
    gettext_noop("The tool began, and then the server refused the credentials."),
    gettext_noop("All %s of this user's connections to MCP servers are busy."),
    gettext_noop("The server's tools could not be checked for changes."),
    gettext_noop("The server now lists this tool with a definition that cannot be used."),
    gettext_noop("The tool reported an error."),
    gettext_noop("The tool did not answer within %s s."),
    gettext_noop("The server did not answer within %s seconds."),
    gettext_noop("The turn ended before this call ran."),
    gettext_noop("The turn ended while the call was running."),
    gettext_noop("The worker stopped while the call was running."),
    gettext_noop("The process that was running the call never reported back."),
    gettext_noop("The call was waiting when a backup was made, which has been restored."),
    gettext_noop("The call was running when a backup was made."),
    # The sample agent's rules.
    gettext_noop("Payments of up to 1,000 need no approval."),
    gettext_noop("Payments above 1,000 need a person's approval."),
]
# Valid in JavaScript too: static/interlock/i18n.js applies them.
PATTERNS = [r"(?<!\S)" + re.escape(sentence).replace("%s", r"(\S+)") + r"(?!\S)" for sentence in SENTENCES]


def translations() -> list[tuple[str, str]]:
    """Each sentence's pattern and its wording in the active language. Empty in English."""
    wordings = zip(PATTERNS, SENTENCES, map(gettext, SENTENCES), strict=True)
    return [(pattern, wording) for pattern, sentence, wording in wordings if wording != sentence]


def translate_reason(reason: str) -> str:
    for pattern, wording in translations():
        reason = re.sub(pattern, wording.replace("%s", r"\g<1>"), reason)
    return reason
