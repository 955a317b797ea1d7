"""Noting how a context showed a memory, and making the same hit again from that note."""

from dataclasses import replace
from datetime import datetime

from agent_memory.records import Fact, Hit, Message, Note
from agent_memory.records.recipes import Flag, Shown
from agent_memory.search import layout
from agent_memory.search.hits import Scored, excerpt_of
from agent_memory.storage import digest


def note(item: Scored, hit: Hit, now: datetime) -> Shown:
    spans, record = item.shown_spans, item.record
    flags: dict[Flag, bool] = {
        "pinned": hit.pinned,
        "standing": hit.standing,
        "foreign": hit.foreign,
        "expiring": isinstance(record, Fact) and record.expires_at is not None,
    }
    return Shown(
        id=hit.id,
        kind=hit.kind,
        shared=hit.shared,
        spans=tuple((int(start), int(end)) for start, end in spans),
        masks=tuple((int(a), int(b)) for a, b in item.candidate.secrets if any(a < end and s < b for s, end in spans)),
        flags=tuple(flag for flag, is_set in flags.items() if is_set),
        outdated_at=hit.outdated_at,
        score=round(hit.score, 3),
        place=item.candidate.number if hit.kind == "message" else -1,
        check=_check(hit, now),
    )


def again(shown: Shown, record: Message | Note, now: datetime) -> Hit | None:
    """Return the hit as it was shown, or None if the memory would now be written differently."""
    hit = excerpt_of(
        record,
        shown.spans,
        shown.masks,
        score=shown.score,
        standing="standing" in shown.flags,
        foreign="foreign" in shown.flags,
        outdated_at=shown.outdated_at,
        shared=shown.shared,
    )
    hit = replace(hit, pinned="pinned" in shown.flags)
    return hit if _check(hit, now) == shown.check else None


def _check(hit: Hit, now: datetime) -> str:
    # The exact time goes with the memory, and without it a guess at the words cannot be tested.
    return digest(hit.at.isoformat(), layout.entry(hit, now))[:4]
