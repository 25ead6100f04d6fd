"""What the gateway's flow step is told of a session. It is read from the messages, so a fork or a crash loses none."""

from apps.audit.endings import REACHED_THE_TOOL
from apps.flow.trail import Attached, Conversation
from apps.turns.models import Message

Role = Message.Role
# Results that no tool wrote. A plan's report repeats its steps', and a search repeats a part of the tool list.
OUR_OWN = frozenset({"isPlan", "isSearch"})


def before_last_calls(messages: list[Message], *, is_typed: bool) -> Conversation:
    """The calls of one reply cannot have seen each other's results, however they run. The steps of a plan have."""
    words, seen = [], []
    files: dict[Attached, None] = {}
    # The person chose the prompt and typed its arguments. What it says is a result like any other.
    is_typed = is_typed or messages[-1].fetches_prompt
    is_earlier = False
    for message in reversed(messages):
        is_earlier = is_earlier or message.role == Role.ASSISTANT
        is_result = message.role == Role.STEP or (message.role == Role.TOOL and is_earlier)
        if message.files or Message.UNTRUSTED in message.data:
            # It counts as a result, and has left no mark of trust.
            seen.append(message.uid)
            files |= {Attached(file.name, file.digest, file.media_type): None for file in message.files}
        if message.role == Role.USER:
            words.append(message.text)
        elif is_result and message.data["status"] in REACHED_THE_TOOL and OUR_OWN.isdisjoint(message.data):
            seen.append(message.uid)
    return Conversation(tuple(reversed(words)), tuple(reversed(seen)), is_typed, files=tuple(files))
