"""Telling what is new in a history that an app has added to, trimmed, rewritten or cleared since the last import.

A message on a server may have no id, and gets a new one when an app trims a history by writing it again. So the record
keeps a digest of each entry that the last import saw, and the two lists are lined up.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from agent_memory.storage import Record, digest
from agent_memory.transfer.admission import FORGOTTEN
from agent_memory.transfer.staging import IncomingHistory, IncomingMessage, Seen, Staging

_ID = re.compile(r"(history-[0-9a-f]+)-([0-9]{1,9})")
_RUN = 3
"""So many messages in a row are no coincidence, where a greeting and its answer may be."""


def recognise(before: Sequence[Seen], now: Sequence[Seen], lead: int) -> tuple[set[int], set[int]]:
    """Return the places in `now` of what was there `before`, and of what has surely been added since.

    `lead` counts the system messages at its start, which a trim keeps or replaces.
    """
    keys, places = {entry.key for entry in before if entry.key}, set(range(len(now)))
    if old := {place for place, entry in enumerate(now) if entry.key in keys}:
        return old, places - old
    was, words = [entry.words for entry in before], [entry.words for entry in now]
    # A trim may also put a summary first, or keep the opening exchange.
    for start, least in ((0, 1), (lead, 1), (lead + 1, 2), (lead + 2, 2)):
        if (length := _overlap(was, words[start:])) >= least:
            return set(range(start, start + length)), set(range(start + length, len(now)))
    size = max(2, min(_RUN, len(now)))
    runs = {tuple(was[at : at + size]) for at in range(len(was) - size + 1)}
    return {at + step for at in places if tuple(words[at : at + size]) in runs for step in range(size)}, set()


def _overlap(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the length of the longest end of one list that begins the other, by Knuth, Morris and Pratt's table."""
    joined, borders = [*second, None, *first], [0]
    for item in joined[1:]:
        length = borders[-1]
        while length and item != joined[length]:
            length = borders[length - 1]
        borders.append(length + (item == joined[length]))
    return borders[-1]


@dataclass
class _Repeats:
    """The messages of a session that have had the same words: the last one's number, and what became of them."""

    last: int = 0
    stored: bool = False
    forgotten: bool = False


def _repeats(record: Record, stems: set[str], stored: Mapping[str, int]) -> _Repeats:
    last = kept = max(stored.get(stem, 0) for stem in stems)
    while record.buried([f"{stem}-{last + 1}" for stem in stems]):
        last += 1
    buried = record.buried([f"{stem}-{number}" for stem in stems for number in range(1, last + 1)])
    return _Repeats(last, stored=bool(kept), forgotten=bool(buried))


def _stored_ids(record: Record, session: str) -> list[tuple[str, int]]:
    """Return the stem and the number of each message that came from a history, in the order of arrival."""
    found = filter(None, map(_ID.fullmatch, record.messages.ids(session=session)))
    return [(parts[1], int(parts[2])) for parts in found]


def _recognise_stored(
    record: Record, staging: Staging, stems: Sequence[str], now: Sequence[Seen], lead: int
) -> tuple[set[int], set[int]]:
    """As `recognise`, with the session's messages for want of a list, as when they came by way of an export."""
    counts, ids, words = Counter[str](), list[tuple[str, str]](), dict[str, str]()
    for seen in now:
        own = staging.own_id(common := f"history-{seen.words}")
        counts[own] += 1
        words[own] = words[common] = seen.words
        ids.append((f"{own}-{counts[own]}", f"{common}-{counts[own]}"))
    # What was forgotten has left gaps among the messages.
    buried = record.buried([each for pair in ids for each in pair])
    places = [place for place, pair in enumerate(ids) if buried.isdisjoint(pair)]
    old, added = recognise([Seen(words.get(stem, stem), "") for stem in stems], [now[at] for at in places], lead)
    return {places[at] for at in old}, {places[at] for at in added}


def new_messages(record: Record, staging: Staging, history: IncomingHistory) -> Iterator[IncomingMessage]:
    """Yield the messages to store. An id is a digest of the words, numbered by their repeats in the session."""
    name, now = digest(history.place, record.agent or ""), [seen for seen, _ in history.entries]
    before = [Seen(*entry.split(":")) for entry in record.history(name).split()]
    lead = len(list(takewhile(lambda entry: entry[1].message.role == "system", history.entries)))
    ids = _stored_ids(record, history.session)
    if ids and not before:
        old, added = _recognise_stored(record, staging, [stem for stem, _ in ids], now, lead)
    else:
        old, added = recognise(before, now, lead)
    last_old, was = max(old, default=-1), {entry.words for entry in before}
    stored, repeats = dict(sorted(ids)), dict[str, _Repeats]()

    for place, (seen, incoming) in enumerate(history.entries):
        own = staging.own_id(common := f"history-{seen.words}")
        if place in old:
            here = own in stored or common in stored
        else:
            if own not in repeats:
                repeats[own] = _repeats(record, {own, common}, stored) if before or ids else _Repeats()
            same = repeats[own]
            kept_by_trim = place < last_old and (same.stored or seen.words in was)
            if place in added or not (same.forgotten or kept_by_trim):
                same.last += 1
                message = replace(incoming.message, id=f"{own}-{same.last}")
                yield replace(incoming, message=message, common_id=f"{common}-{same.last}")
                continue
            here = same.stored and not same.forgotten
        staging.tally.unchanged["message"] += here
        staging.tally.skip("message", f"{FORGOTTEN}, or has expired", incoming.place, not here)
    # An import that read the server earlier than the last one did must not set the list back.
    if len(old) < len(now) or not before:
        record.put_history(name, " ".join(map(":".join, now)))
