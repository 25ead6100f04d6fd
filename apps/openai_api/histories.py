"""Which session has the history that a client sends: one that gave it, a fork of that, or a new one."""

from apps.accounts.models import Key
from apps.agents.models import Agent
from apps.openai_api import digests, labels, past_turns
from apps.openai_api.messages import Said
from apps.openai_api.models import Exchange
from apps.turns import actions, turn_admission
from apps.turns.forks import fork_session
from apps.turns.models import Message, Session, Turn

Role = Message.Role

TAG = "v1"
# Of the requests that had the same messages, so many are looked at for the one whose answer a client holds.
MAX_CANDIDATES = 20


class History:
    def __init__(self, messages: list[Said], setting: str, agent: Agent, key: Key) -> None:
        """Reads the files, unless a session has them already."""
        self._messages, self._agent, self._key = messages, agent, key
        self._exchanges = self._exchanges_of_last_question(setting)
        self._last_turn = self._turn_of_last_answer()
        self._past = [] if self._last_turn else [(said.role, said.as_prompt(key.user_id)) for said in messages]

    @property
    def unsettled_turn(self) -> Turn | None:
        """Someone who writes "go on" after an error takes that request up again."""
        return next((exchange.turn for exchange in self._exchanges[:1] if exchange.is_unsettled), None)

    def as_session(self) -> Session:
        """In the transaction that adds the next turn."""
        if turn := self._last_turn:
            turn.session.user, turn.session.agent = self._key.user, self._agent
            if is_last(turn):
                return turn.session
            return fork_session(turn.session, up_to_message_id=turn.messages.latest("pk").pk)
        session = actions.start_session(Session(user=self._key.user, agent=self._agent, tag=TAG))
        if self._past:
            labels.carry_over(self._messages, past_turns.store(session, self._agent, self._past), self._key)
        return session

    def _exchanges_of_last_question(self, setting: str) -> list[Exchange]:
        if not (ends := [index + 1 for index, said in enumerate(self._messages) if said.role == Role.USER]):
            return []
        conversation = digests.of_conversation(setting, self._messages[: ends[-1]])
        return list(Exchange.objects.newest_first().filter(conversation=conversation)[:MAX_CANDIDATES])

    def _turn_of_last_answer(self) -> Turn | None:
        if [said.role for said in self._messages[-2:]] != [Role.USER, Role.ASSISTANT]:
            return None
        answer = digests.of_answer(self._key.user_id, self._messages[-2], self._messages[-1].text)
        turn = next((exchange.turn for exchange in self._exchanges if exchange.answer == answer), None)
        return turn if turn and turn.session.agent_id == self._agent.pk else None


def is_last(turn: Turn) -> bool:
    """Of its session. It stays so until the transaction ends."""
    turn_admission.lock(turn.session)
    return not turn.session.turns.filter(position__gt=turn.position).exists()
