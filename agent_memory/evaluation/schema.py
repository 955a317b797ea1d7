"""The fields that a file of cases may have, and what is said of one that is wrong."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import reduce
from operator import truediv
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from agent_memory.evaluation.files import Place
from agent_memory.records.limits import Document, FactText, Label, Line, MessageText, TokenBudget

_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple | set) else [value])
Labels = Annotated[tuple[Label, ...], _ONE_OR_MORE]
Words = Annotated[tuple[Line, ...], _ONE_OR_MORE]
Entries = Annotated[tuple[Any, ...], _ONE_OR_MORE]


class Written(BaseModel):
    """An entry of the file. One with a `text_field` can be written as a plain string."""

    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)
    called: ClassVar[str]
    text_field: ClassVar[str | None] = None

    @classmethod
    def read(cls, given: object, place: Place) -> Self:
        if cls.text_field and isinstance(given, str):
            given = {cls.text_field: given}
        if not isinstance(given, Mapping):
            raise place.error(f"Expected {cls.called}, with fields such as {', '.join(list(cls.model_fields)[:3])}.")
        cls.refuse_unknown(given, place)
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "missing":
                raise place.error(f"The field {first['loc'][0]!r} is missing.") from None
            steps = [first["loc"][0], *(step for step in first["loc"][1:] if isinstance(step, int))]
            words = first["msg"].removeprefix("Value error, ").rstrip(".")
            raise reduce(truediv, steps, place).error(f"{words}.") from None

    @classmethod
    def refuse_unknown(cls, given: Iterable[object], place: Place, also: Iterable[str] = ()) -> None:
        known = list(dict.fromkeys([*cls.model_fields, *also]))
        for name in (str(name) for name in given if name not in known):
            quoting = " If this is text with ': ' in it, put it in quotes." if cls.text_field else ""
            close = get_close_matches(name.lower(), known, 1, 0.7)
            advice = f"Did you mean {close[0]!r}?" if close else f"Its fields are {', '.join(known)}.{quoting}"
            raise (place / name).error(f"{name!r} is not a field of {cls.called}. {advice}")


class WrittenMessage(Written):
    called, text_field = "a message", "content"

    content: Any = None
    role: str = "user"
    at: Any = None
    id: Label | None = None
    session: Label = "default"
    name: str | None = None
    agent: Label | None = None
    metadata: dict[str, Any] | None = None
    tool_calls: list[Any] | None = None
    tool_call_id: Label | None = None
    user: str | None = None
    assistant: str | None = None


class WrittenNote(Written):
    text_field = "text"

    text: str
    id: Label | None = None
    key: Label | None = None
    topic: Label | None = None
    agent: Label | None = None
    metadata: dict[str, Any] | None = None


class WrittenFact(WrittenNote):
    called = "a fact"

    text: FactText
    at: Any = None
    pinned: bool | None = None
    sources: Labels | None = None


class WrittenKnowledge(WrittenNote):
    called = "knowledge"

    text: Document
    source: Line | None = None


class WrittenShared(Written):
    called = "a shared memory"

    facts: Entries = ()
    knowledge: Entries = ()


class WrittenCase(Written):
    called, text_field = "a question", "question"

    question: MessageText
    must: Words = ()
    must_not: Words = ()
    evidence: Labels = ()
    tokens_at_most: TokenBudget | None = None
    answer: str = ""
    id: Label | None = None
    kind: Label = "other"
    now: Any = None
    max_tokens: TokenBudget | None = None
    agent: Label | None = None
    shared: Labels | None = None
    where: dict[str, Any] | None = None
    session: Label | None = None
    since: Any = None
    until: Any = None
    roles: Labels | None = None
    kinds: Labels | None = None
    topic: Label | None = None


class WrittenChat(Written):
    called = "a chat"

    messages: Entries = ()
    questions: Entries = ()
    facts: Entries = ()
    knowledge: Entries = ()
    shared: dict[Label, Any] | None = None
    id: Label | None = None
    now: Any = None
    timezone: Label | None = None
    max_tokens: TokenBudget | None = None
    lang: Label | None = None
