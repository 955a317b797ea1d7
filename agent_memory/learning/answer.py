"""The shape of the model's answer: strict when we ask for it, forgiving when we read it."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

MOST_FACTS = 60


def _object(**properties: object) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _list(items: object, most: int) -> dict[str, Any]:
    """Every list has an end, because a small model that starts repeating itself does not find one."""
    return {"type": "array", "items": items, "maxItems": most}


_TEXT, _MAYBE_TEXT = {"type": "string"}, {"type": ["string", "null"]}
_NUMBER, _FLAG = {"type": "integer"}, {"type": "boolean"}

# The prompt explains the fields, so that a model that cannot be given a schema learns of them too.
SCHEMA = {
    "title": "memories",
    "description": "What to remember.",
    **_object(
        facts=_list(
            _object(
                id=_TEXT,
                sources=_list(_NUMBER, 8),
                text=_TEXT,
                topic=_TEXT,
                when=_MAYBE_TEXT,
                date=_MAYBE_TEXT,
                ongoing=_FLAG,
                standing=_FLAG,
                situations=_list(_TEXT, 3),
                entities=_list(_object(name=_TEXT, type=_TEXT, aliases=_list(_TEXT, 3)), 4),
                relations=_list(_object(subject=_TEXT, predicate=_TEXT, object=_TEXT), 3),
                repeats=_MAYBE_TEXT,
                replaces=_list(_TEXT, 3),
            ),
            MOST_FACTS,
        ),
        procedures=_list(_object(sources=_list(_NUMBER, 8), name=_TEXT, steps=_list(_TEXT, 50), script=_MAYBE_TEXT), 8),
        episodes=_list(_object(conversation=_NUMBER, summary=_TEXT), 32),
    ),
}


def _storable(value: object) -> object:
    # A model can emit half of a surrogate pair, which no database stores.
    return value.encode(errors="replace").decode().strip() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_storable)]
_LISTED = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Texts = Annotated[tuple[Text, ...], _LISTED]
Numbers = Annotated[tuple[int, ...], _LISTED]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class NamedEntity(_Part):
    name: Text = ""
    type: Text = ""
    aliases: Texts = ()


class NamedRelation(_Part):
    subject: Text = ""
    predicate: Text = ""
    object: Text = ""


class ProposedFact(_Part):
    text: Text
    id: Text = ""
    sources: Numbers = ()
    topic: Text = ""
    when: Text = ""
    date: Text = ""
    ongoing: bool = True
    standing: bool | None = None
    situations: Texts = ()
    entities: tuple[NamedEntity, ...] = ()
    relations: tuple[NamedRelation, ...] = ()
    repeats: Text = ""
    replaces: Texts = ()


class ProposedProcedure(_Part):
    name: Text
    sources: Numbers = ()
    steps: Texts = ()
    script: Text = ""


class ProposedEpisode(_Part):
    conversation: int
    summary: Text = ""


class Answer(_Part):
    """`facts` has no default: some other JSON is a failure, not "nothing to remember"."""

    facts: tuple[ProposedFact, ...]
    procedures: tuple[ProposedProcedure, ...] = ()
    episodes: tuple[ProposedEpisode, ...] = ()
    unfinished: bool = False
    """Whether a limit stopped the model before it had listed everything."""
    looping: bool = False
    """Whether it was going round in circles by then."""
