"""The limits on input, as Pydantic types that Python calls and HTTP requests share. Lengths are in characters."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import Field, TypeAdapter, ValidationError, ValidationInfo, WrapValidator

from agent_memory.errors import InvalidInputError, LimitError

USER_ID = 1_024
LABEL = 512  # Message ids, sessions, speakers' names, keys, topics and procedure names.
MESSAGE = 1_000_000
FACT = 20_000
DOCUMENT = 5_000_000  # Knowledge, procedures and items.
METADATA = 100_000  # As JSON.
QUERY = 100_000
SHARED = 100  # Shared memories on one handle.
NESTING = 64  # Of JSON values.
K = 10_000
CONTEXT_TOKENS = 1_000_000
TOKENS = 1_000_000_000  # Of one model call.
DURATION = timedelta(days=365_000)
YEARS = range(1000, 9000)


def _characters(limit: int, *, blank: bool = False) -> Any:
    # The pattern finds what `str.strip` would leave.
    return Field(max_length=limit, pattern=None if blank else r"[^\s\x1c-\x1f]")


def _between(least: int, limit: int) -> Any:
    return Field(ge=least, le=limit)


def _called(what: str | None = None) -> WrapValidator:
    """Have a text field of a model refused in our words, as `what` or by the field's name."""

    def validate(value: object, handler: Callable[[object], str], info: ValidationInfo) -> str:
        try:
            return handler(value)
        except ValidationError as error:
            raise _bad_text(error, what or (f"`{info.field_name}`" if info.field_name else "It")) from None

    return WrapValidator(validate)


UserId = Annotated[str, _characters(USER_ID, blank=True), Field(min_length=1), _called("The user id")]
Label = Annotated[str, _characters(LABEL), _called()]
LabelOrEmpty = Annotated[str, _characters(LABEL, blank=True), _called()]
MessageText = Annotated[str, _characters(MESSAGE), _called("The message")]
Content = Annotated[str, _characters(MESSAGE, blank=True), _called()]
FactText = Annotated[str, _characters(FACT), _called("The fact")]
Line = Annotated[str, _characters(FACT), _called()]
Description = Annotated[str, _characters(FACT, blank=True), _called()]
Document = Annotated[str, _characters(DOCUMENT), _called()]
QueryText = Annotated[str, _characters(QUERY, blank=True), _called("The query")]
HitCount = Annotated[int, _between(1, K)]
TokenBudget = Annotated[int, _between(0, CONTEXT_TOKENS)]
Fraction = Annotated[float, _between(0, 1)]
Seconds = Annotated[float, Field(gt=0, le=DURATION.total_seconds())]

_USER_ID, _FRACTION, _SECONDS = TypeAdapter[str](UserId), TypeAdapter[float](Fraction), TypeAdapter[float](Seconds)
_ANYTHING = TypeAdapter[Any](Any)


@cache
def _adapter(kind: type, constraint: Callable[..., Any], *bounds: int, **options: bool) -> TypeAdapter[Any]:
    annotated: Any = Annotated[kind, constraint(*bounds, **options)]
    return TypeAdapter(annotated)


def text(value: object, what: str, limit: int, *, blank: bool = False) -> str:
    """Return `value` if it is a string that can be stored."""
    try:
        checked: str = _adapter(str, _characters, limit, blank=blank).validate_python(value, strict=True)
    except ValidationError as error:
        raise _bad_text(error, what) from None
    return checked


def _bad_text(error: ValidationError, what: str) -> InvalidInputError:
    """Say what is wrong without quoting the text, as Pydantic's own message does."""
    match error.errors()[0]:
        case {"type": "string_too_long", "input": value, "ctx": {"max_length": limit}}:
            return LimitError(f"{what} has {len(value):,} characters; the limit is {limit:,}. Nothing was changed.")
        case {"type": "string_unicode"}:
            fault = "has half of a surrogate pair, which is not valid Unicode"
        case {"type": "string_type", "input": value}:
            fault = f"must be a string, not {type(value).__name__}"
        case _:
            fault = "is empty"
    return InvalidInputError(f"{what} {fault}. Nothing was changed.")


def user_id(value: object) -> str:
    try:
        return _USER_ID.validate_python(value, strict=True)
    except ValidationError as error:
        raise error.errors()[0]["ctx"]["error"] from None


def label(value: object, what: str) -> str:
    return text(value, what, LABEL)


def optional_label(value: object, what: str) -> str | None:
    return None if value is None else label(value, what)


def count(value: object, what: str, limit: int, *, least: int = 1) -> int:
    try:
        checked: int = _adapter(int, _between, least, limit).validate_python(value, strict=True)
    except ValidationError as error:
        if error.errors()[0]["type"] == "less_than_equal":
            raise LimitError(f"{what} is over the limit of {limit:,}. Nothing was changed.") from None
        raise InvalidInputError(f"{what} must be a whole number of at least {least}. Nothing was changed.") from None
    return checked


def keywords(given: Mapping[str, object], allowed: type) -> None:
    """Refuse a keyword argument that the `TypedDict` of a function's options lacks, as Python would."""
    if unknown := given.keys() - allowed.__annotations__.keys():
        raise TypeError(
            f"{min(unknown)!r} is an unexpected keyword argument. Use {', '.join(allowed.__annotations__)}."
        )


def flag(value: object, what: str) -> bool:
    """For a switch that guards privacy, which "no" or None must not turn on or off by chance."""
    if not isinstance(value, bool):
        raise InvalidInputError(f"{what} must be True or False. Nothing was changed.")
    return value


def fraction(value: object, what: str) -> float:
    try:
        return _FRACTION.validate_python(value, strict=True)
    except ValidationError:
        raise InvalidInputError(f"{what} must be a number from 0 to 1.") from None


def moment(value: object, what: str) -> datetime:
    """Return an aware datetime, in its own zone, from a datetime, an ISO 8601 string or Unix seconds."""
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            value = datetime.fromtimestamp(value, UTC)
    except (ValueError, OverflowError, OSError):
        value = None
    if not isinstance(value, datetime) or value.year not in YEARS:
        raise InvalidInputError(
            f"{what} must be a datetime, an ISO 8601 string such as 2025-03-01T09:30:00Z, or Unix seconds, "
            f"in the years {YEARS[0]} to {YEARS[-1]}. Nothing was changed."
        )
    if value.utcoffset() is None:
        raise InvalidInputError(
            f"{what} has no time zone, so it is ambiguous. Nothing was changed. "
            "Add one, such as tzinfo=UTC or a trailing Z."
        )
    return value


def utc(value: object, what: str) -> datetime:
    return moment(moment(value, what).astimezone(UTC), what)  # The year can change with the zone.


def duration(value: object, what: str) -> timedelta:
    """Return a positive duration from a timedelta or seconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    try:
        return timedelta(seconds=_SECONDS.validate_python(seconds, strict=True))
    except ValidationError:
        raise InvalidInputError(
            f"{what} must be a positive timedelta or number of seconds, up to 1,000 years. Nothing was changed."
        ) from None


def json_object(value: object, what: str, limit: int) -> dict[str, Any]:
    """Return a copy of a dict, as it will read back from JSON."""
    try:
        written = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"{what} cannot be written as JSON: {error}. Nothing was changed.") from None
    copy = json.loads(text(written, what, limit))
    if not isinstance(copy, dict):
        raise InvalidInputError(f"{what} must be a dict. Nothing was changed.")
    level: list[Any] = [copy]
    for _ in range(NESTING):
        inner = (value for parent in level for value in (parent.values() if isinstance(parent, dict) else parent))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return copy
    raise LimitError(f"{what} is nested more than {NESTING} levels deep. Nothing was changed.")


def metadata(value: object) -> dict[str, Any]:
    if value is None:
        return {}
    return json_object(dict(value) if isinstance(value, Mapping) else value, "The metadata", METADATA)


def as_metadata(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return another library's fields as metadata. A date, a path or the like is kept in its usual written form."""
    try:
        written = _ANYTHING.dump_python(dict(fields), mode="json") if fields else None
    except ValueError as error:
        raise InvalidInputError(f"A field cannot be stored as metadata: {error}. Nothing was changed.") from None
    return metadata(written)


def shared_names(names: object) -> tuple[str, ...]:
    given = list(islice(names, SHARED + 1)) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if len(given) > SHARED:
        raise LimitError(f"A handle can name up to {SHARED} shared memories. Nothing was changed.")
    return tuple(dict.fromkeys(label(name, "A shared memory's name") for name in given))


def timezone(name: object) -> str:
    try:
        return ZoneInfo(label(name, "The time zone")).key
    except (KeyError, ValueError, OSError):
        raise InvalidInputError(
            "The time zone must be an IANA name, such as Europe/Paris. Nothing was changed."
        ) from None


def path(value: object, what: str) -> Path:
    if not isinstance(value, str | PathLike):
        raise InvalidInputError(f"{what} must be a path, not {type(value).__name__}. Nothing was changed.")
    return Path(value)


def as_query(message: str) -> str:
    """Cut a message to the limit on queries. People put the point of a long one before or after what they paste."""
    half = QUERY // 2 - 1
    return message if len(message) <= QUERY else f"{message[:half]}\n{message[-half:]}"
