"""What was said just before or after a message, in its conversation."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, select

from agent_memory.records.agents import COMMON
from agent_memory.storage.schema import messages

_c, _others = messages.c, messages.alias()
_other = _others.c
_KEY = bindparam("key", type_=_c.owner.type)
_AT_SEQS = _c.owner == _KEY, _c.seq.in_(bindparam("seqs", expanding=True))


def _in_session(wanted: str, session: ColumnElement[str], agent: ColumnElement[str]) -> Select[Any]:
    not_apart = (_other.agent == agent) | (_other.agent == COMMON) | (agent == COMMON)
    same = _other.owner == _KEY, _other.session == session, not_apart, _other.withdrawn_at.is_(None)
    return select(_other[wanted]).where(*same)


def _spoken(wanted: str, session: ColumnElement[str], agent: ColumnElement[str]) -> Select[Any]:
    # A message too short to ask for anything, such as the empty one that carries a tool call, is passed over.
    return _in_session(wanted, session, agent).where(_other.role != "system", func.length(_other.content) > 2)


class _Neighbour:
    """Finds one column of the nearest message on one side of others: before them if `step` is -1, after if 1."""

    def __init__(self, wanted: str, step: int) -> None:
        def nearest(seq: ColumnElement[int], session: ColumnElement[str], agent: ColumnElement[str]) -> Select[Any]:
            side, order = (_other.seq > seq, _other.seq) if step > 0 else (_other.seq < seq, _other.seq.desc())
            return _spoken(wanted, session, agent).where(side).order_by(order).limit(1)

        place = _c["seq", "session", "agent"]
        adjacent = _spoken(wanted, _c.session, _c.agent).where(_other.seq == _c.seq + step)
        self._nearest = select(_c.seq, nearest(*place).scalar_subquery()).where(*_AT_SEQS)
        self._adjacent = select(*place, adjacent.label("adjacent")).where(*_AT_SEQS)
        one = nearest(*(bindparam(f"of_{column.name}", type_=column.type) for column in place))
        self._nearest_to_one = one.with_hint(_others, "FORCE INDEX (messages_by_session)", "mysql")

    def __call__(self, db: Connection, owner: str, seqs: Sequence[int]) -> dict[int, Any]:
        """Map each of a batch of seqs to the value, or to None if there is no such message."""
        if db.dialect.name != "mysql":
            return dict(db.execute(self._nearest, {"key": owner, "seqs": seqs}).all())
        # MySQL cannot seek by an outer row's seq, and would read the whole session for each message.
        found = {}
        for row in db.execute(self._adjacent, {"key": owner, "seqs": seqs}).all():
            one = {"key": owner, "of_seq": row.seq, "of_session": row.session, "of_agent": row.agent}
            found[row.seq] = db.scalar(self._nearest_to_one, one) if row.adjacent is None else row.adjacent
        return found


IS_FOLLOWED = _in_session("seq", _c.session, _c.agent).where(_other.seq > _c.seq).exists()
"""Whether a message has a later one, in a query that is given the user's `key`."""
previous_texts, next_seqs = _Neighbour("content", -1), _Neighbour("seq", 1)
