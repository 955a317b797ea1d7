"""Reading the fields of a record whose shape cannot be trusted."""

import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from agent_memory.errors import InvalidInputError
from agent_memory.records import limits

USER_KEYS = ("user_id", "userId", "user")
TIME_KEYS = ("at", "created_at", "createdAt", "timestamp", "create_time", "created", "time", "date")


@contextmanager
def located(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        if getattr(error, "place", None):
            raise
        placed = type(error)(f"{place}: {error}")
        vars(placed)["place"] = place
        raise placed from None


def first(fields: Mapping[str, Any], *keys: str) -> Any:
    return next((value for key in keys if (value := fields.get(key)) is not None and value != ""), None)


def keyword(value: object) -> str:
    """Return a role or a type as it is meant, however it was typed."""
    return unicodedata.normalize("NFKC", value).strip(" .").lower() if isinstance(value, str) else ""


def mapping(value: object, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise InvalidInputError(f"{what} must be an object.")
    return value or {}


def listed(value: object, what: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise InvalidInputError(f"{what} must be a list.")
    return value or []


def holds_records(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def identifier(value: object, what: str, limit: int = limits.LABEL) -> str | None:
    if value is None or value == "":
        return None
    if type(value) is float and value.is_integer():
        value = int(value)
    return limits.text(str(value) if type(value) is int else value, what, limit)


def owner(*places: Mapping[str, Any]) -> str | None:
    """Return the user named by the first of these objects to name one."""
    for fields in places:
        user = first(fields, *USER_KEYS)
        user = first(user, "id", "uuid", "email", "name") if isinstance(user, dict) else user
        if user is not None:
            return identifier(user, "The user's id", limits.USER_ID)
    return None
