"""One call through the endpoint: record the history, recall, and then record the reply."""

import json
import threading
from dataclasses import dataclass, replace

from agent_memory.errors import AgentMemoryError
from agent_memory.operations import searching, staleness
from agent_memory.records import fingerprints, limits
from agent_memory.records.recipes import Recipe
from agent_memory.search.filters import Filter
from agent_memory.search.question import Question
from agent_memory.server.openai import history, prompt, recording
from agent_memory.server.openai.completion import Completion
from agent_memory.server.openai.learners import Learners
from agent_memory.server.openai.recording import Conversation
from agent_memory.server.openai.request import ChatRequest
from agent_memory.server.openai.tracing import Run
from agent_memory.user import User

_KEPT = 1024
_RECENT = 20


@dataclass(frozen=True)
class Recalled:
    """What a question's first call was shown, when that was, and the `basis` on which it can be shown again."""

    memories: str
    recipe: Recipe | None
    start: staleness.Start
    basis: object


class ToolRounds:
    """The turns that wait for tools' results, by question. Each round must see the same prompt, or caches miss."""

    def __init__(self) -> None:
        self._turns: dict[tuple[str, str], Recalled] = {}
        self._lock = threading.Lock()

    def get(self, user: User, question_id: str) -> Recalled | None:
        return self._turns.get((user.id, question_id))

    def put(self, user: User, question_id: str, recalled: Recalled | None) -> None:
        with self._lock:
            self._turns.pop((user.id, question_id), None)
            if recalled:
                self._turns[user.id, question_id] = recalled
            if len(self._turns) > _KEPT:  # A client need not come back.
                del self._turns[next(iter(self._turns))]


class Turn:
    """Making one stores what is new in the request, and leaves in `body` what to send to the upstream."""

    def __init__(self, user: User, request: ChatRequest, learners: Learners, rounds: ToolRounds) -> None:
        body, options = request.body, request.options
        self._user, self._learners, self._rounds, self._model = user, learners, rounds, str(body.get("model"))
        said = history.read(body["messages"], options.session, user.agent)
        self._asked = [said[at] for at in history.latest_request(said)]
        self._conversation = Conversation(said, options.session, limits.metadata(options.metadata), request.is_retry)
        self._filter = Filter.of(where=options.where)
        self.stores = options.store
        self.choices = body["n"] if type(body.get("n")) is int and body["n"] > 1 else 1
        store = user._store
        if self.stores and said:
            self._open = store.write(
                recording.begin, store, self._conversation, learners.lane(self._model), self._began
            )
        else:
            self._open = store.read(recording.peek, self._conversation)
        is_under_way = bool(said) and said[-1].role != "user"
        earlier = rounds.get(user, self._open.question.id) if self._open.question and is_under_way else None
        try:
            self._recalled = self._recall(earlier)
        except AgentMemoryError as error:
            raise (
                error.but("The user's message was stored; send it again to retry.") if self.stores else error
            ) from None
        memories = self._recalled.memories
        changed = earlier is not None and earlier.memories != memories
        messages = prompt.with_memories(body["messages"], memories, changed=changed)
        self.body = json.dumps(body | {"messages": messages}, separators=(",", ":")).encode()
        self.run = Run(user, self._model, messages, counted=self.stores)

    def _began(self, question_id: str) -> staleness.Start | None:
        return recalled.start if (recalled := self._rounds.get(self._user, question_id)) else None

    def _recall(self, earlier: Recalled | None) -> Recalled:
        """Search once a turn, and again only if something has been removed meanwhile."""
        user, store, settings = self._user, self._user._store, self._user._chat
        own = store.read(staleness.start) if earlier else self._open.start
        shared = [each.read(staleness.start).epoch for each in store.shared_stores()]
        basis = own.epoch, user.agent, user.shared, shared, self._filter.where
        if earlier and earlier.basis == basis:
            return earlier
        query = "\n".join(dict.fromkeys(said.text for said in self._asked if said.text.strip()))
        shown, asked = self._open.shown, tuple(said.fingerprint.anywhere for said in self._asked)
        end = max((at for at, message in enumerate(shown) if message.id.startswith(asked[:1])), default=len(shown))
        question = Question(
            limits.as_query(query),
            filter=self._filter,
            recent=[message for message in shown[:end] if not message.withdrawn_at][-_RECENT:],
            exclude=frozenset(message.id for message in shown),
            session=self._open.session,
            logged=self.stores,
        )
        context = searching.context(store, question, settings.context_tokens, settings.k)
        return Recalled(context.text, context.recipe, self._open.start, basis)

    def finish(self, completion: Completion) -> None:
        """Store the reply, if it is whole."""
        if not (self.stores and self._asked):
            return
        agent, question = self._user.agent, self._open.question
        place = fingerprints.words_of(question.id if question else "") or self._asked[-1].fingerprint.words
        choices = []
        for fields, reason in completion.choices() if completion.is_whole else ():
            said = history.said("assistant", fields, place, agent)
            if said.text.strip() or fields.get("tool_calls") or fields.get("function_call"):
                choices.append(history.cut_short(said) if reason in ("length", "content_filter") else said)
        lane = self._learners.claim(self._model) if choices else recording.UNCLAIMED
        answered = self._user._store.update(
            recording.finish, self._conversation, self._open, choices, lane, self._recalled.recipe
        )
        if choices and question:
            calls_tools = any(said.fields.get("tool_calls") or said.fields.get("function_call") for said in choices)
            recalled = replace(self._recalled, start=self._open.start)
            self._rounds.put(self._user, (answered or question).id, recalled if calls_tools else None)
