"""Ids by which a message is known again when a client sends it back with no id and no session.

Such an id is `turn-WORDS.PLACE.SERIAL`. Its first two parts depend only on what the client sends, so they can be looked
up, and they outlive `forget` as tombstones. A reply that the model wrote ends in `-reply`, and a request in `-after-`
and a `link` to the reply before it.
"""

import re
import secrets
from collections.abc import Iterable
from typing import NamedTuple, Self

from agent_memory.runtime import clock

_ID = re.compile(r"turn-([0-9a-f]{16})\.([0-9a-f]{16})\.[0-9a-f]+(?:(-reply)|-after-([0-9a-f]+))?")
_SHORT = 8


class Fingerprint(NamedTuple):
    """Digests of a message's `words`, and of its `place`: the words of the user's message before it."""

    words: str
    place: str

    @classmethod
    def of(cls, message_id: str) -> Self | None:
        return cls(found[1], found[2]) if (found := _ID.fullmatch(message_id)) else None

    @property
    def anywhere(self) -> str:
        """The start of the id of any message with these words."""
        return start_for(self.words)

    @property
    def here(self) -> str:
        """The start of the id of any message with these words in this place."""
        return f"{self.anywhere}{self.place}."

    def new_id(self, *, generated: bool = False, after: str = "") -> str:
        """Return an id that sorts after earlier ones. A `generated` reply came from the model, not from the client."""
        ending = "-reply" if generated else after and f"-after-{after}"
        return f"{self.here}{clock.to_micros(clock.now()):014x}{secrets.token_hex(2)}{ending}"


def start_for(words: str) -> str:
    return f"turn-{words}."


def words_of(message_id: str) -> str:
    """Empty for an id of another kind, as is `place_of`."""
    return found[1] if (found := _ID.fullmatch(message_id)) else ""


def place_of(message_id: str) -> str:
    return found[2] if (found := _ID.fullmatch(message_id)) else ""


def is_generated(message_id: str) -> bool:
    return bool((found := _ID.fullmatch(message_id)) and found[3])


def answered_with(reply_words: str, place: str = "") -> str:
    """Return the tombstone of the question that got this reply, in one `place` or in any, however it is worded."""
    return f"{place} answered with {reply_words}"


def link(reply_words: str, generated_id: str = "") -> str:
    """Name any reply with these words, or with its id, one of them."""
    return reply_words[:_SHORT] + generated_id.removesuffix("-reply")[-_SHORT:]


def said_after(words: str, link: str) -> str:
    """Return the tombstone of a request that followed this reply."""
    return f"{words} said after {link}"


def to_bury(message_ids: Iterable[str]) -> list[str]:
    """Return the tombstones that keep these messages out, whatever ids they would get the next time."""
    marks = {message_id: mark for message_id in message_ids if (mark := Fingerprint.of(message_id))}
    places = {mark.words: mark.place for mark in marks.values()}
    replies = [mark for message_id, mark in marks.items() if is_generated(message_id) and mark.place in places]
    links = [(found[1], found[4]) for found in map(_ID.fullmatch, marks) if found and found[4]]
    return [
        *(said_after(words, each) for words, whole in links for each in (whole, link(whole))),
        *(start for mark in marks.values() for start in (mark.anywhere, mark.here)),
        *(answered_with(reply.words, place) for reply in replies for place in ("", places[reply.place])),
    ]
