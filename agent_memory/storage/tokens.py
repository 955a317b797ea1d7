"""The server's tokens that have been issued, used or revoked. No token itself is kept.

They are apart from the users' records, so that checking one waits for no user, and an erasure undoes no revocation.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Index,
    MetaData,
    Row,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from agent_memory.runtime import clock
from agent_memory.storage.backend import Backend, digest
from agent_memory.storage.codec import batches
from agent_memory.storage.schema import Time

metadata = MetaData()
_tokens = Table(
    "tokens",
    metadata,
    Column("holder", Text, primary_key=True),  # A digest of the user's id.
    Column("id", Text, primary_key=True),
    Column("signer", Text),  # Tells the tokens of one main token from those of the next.
    Column("issued_at", Time),
    Column("expires_at", Time),
    Column("revoked", Boolean, nullable=False),
    Column("scope", Text),  # The agent and the shared memories, as JSON.
    Index("tokens_by_expiry", "expires_at"),
)
_c = _tokens.c
_ALL = ""
"""The id of the row that revokes each of a user's tokens that has no row, if it was issued by that row's time."""
_CLOCKS_DIFFER_BY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class TokenInfo:
    """What a user's token opens, and when. `issued_at` is null for a token that release 0.1 made."""

    id: str
    user: str
    agent: str | None
    shared: tuple[str, ...]
    issued_at: datetime | None
    expires_at: datetime | None


def revoked(backend: Backend, tokens: Sequence[TokenInfo]) -> dict[str, bool]:
    """Say by id whether each token is revoked. One that the store knows nothing of is left out."""
    with backend.tokens() as connection:
        return _revoked(connection, tokens) if connection else {}


def _revoked(connection: Connection, tokens: Sequence[TokenInfo]) -> dict[str, bool]:
    found = {}
    for batch in batches(tokens):
        holders, ids = [_holder(token.user) for token in batch], [_ALL, *(token.id for token in batch)]
        query = select(*_c["holder", "id", "issued_at", "revoked"]).where(_c.holder.in_(holders), _c.id.in_(ids))
        rows = {(row.holder, row.id): row for row in connection.execute(query)}
        for holder, token in zip(holders, batch, strict=True):
            if own := rows.get((holder, token.id)):
                found[token.id] = own.revoked
            elif (every := rows.get((holder, _ALL))) and not (token.issued_at and token.issued_at > every.issued_at):
                found[token.id] = True
    return found


def note(backend: Backend, token: TokenInfo, signer: str, *, new: bool = False) -> None:
    """List a token. One that is `new` is live even if the clock of a worker that revoked the others was ahead."""
    with backend.changing_tokens() as connection:
        connection.execute(delete(_tokens).where(_c.expires_at < clock.now() - _CLOCKS_DIFFER_BY))
        if new or not _revoked(connection, [token]):
            row = {"holder": _holder(token.user), "id": token.id, "signer": signer, "revoked": False}
            times = {"issued_at": token.issued_at, "expires_at": token.expires_at}
            connection.execute(insert(_tokens), {**row, **times, "scope": json.dumps([token.agent, token.shared])})


def live(backend: Backend, user_id: str, signer: str, offset: int, limit: int | None) -> tuple[list[TokenInfo], int]:
    """Return a page of a user's tokens that still work, newest first, and how many there are."""
    unexpired = _c.expires_at.is_(None) | (_c.expires_at > clock.now())
    chosen = [_c.holder == _holder(user_id), ~_c.revoked, unexpired, _c.signer == signer]
    with backend.tokens() as connection:
        if connection is None:
            return [], 0
        total = connection.scalar(select(func.count()).where(*chosen)) or 0
        query = select(_tokens).where(*chosen).order_by(_c.issued_at.is_(None), _c.issued_at.desc(), _c.id)
        return [_info(row, user_id) for row in connection.execute(query.offset(min(offset, total)).limit(limit))], total


def revoke(backend: Backend, user_id: str, token_id: str) -> bool:
    """Revoke a listed token, and say whether there is one."""
    with backend.changing_tokens() as connection:
        one = update(_tokens).where(_c.holder == _holder(user_id), _c.id == token_id)
        return bool(connection.execute(one.values(revoked=True)).rowcount)


def revoke_all(backend: Backend, user_id: str) -> None:
    """Revoke every token that a user has been issued so far, listed or not."""
    holder = _holder(user_id)
    with backend.changing_tokens() as connection:
        earlier = connection.scalar(select(_c.issued_at).filter_by(holder=holder, id=_ALL))
        connection.execute(delete(_tokens).filter_by(holder=holder, id=_ALL))
        connection.execute(update(_tokens).filter_by(holder=holder).values(revoked=True))
        until = max(filter(None, [earlier, clock.now()]))
        connection.execute(insert(_tokens), {"holder": holder, "id": _ALL, "issued_at": until, "revoked": True})


def copy(source: Backend, target: Backend) -> None:
    """Give another store these tokens. One that either has revoked stays revoked."""
    with source.tokens() as connection:
        rows = connection.execute(select(_tokens)).all() if connection else []
    if not rows:
        return
    with target.changing_tokens() as connection:
        theirs = {(row.holder, row.id): row for row in connection.execute(select(_tokens))}
        for row in rows:
            if not (old := theirs.get((row.holder, row.id))):
                connection.execute(insert(_tokens), row._asdict())
            elif row.revoked and (row.id != _ALL or row.issued_at > old.issued_at):
                connection.execute(update(_tokens).filter_by(holder=row.holder, id=row.id), row._asdict())


def _holder(user_id: str) -> str:
    return digest("tokens of", user_id)


def _info(row: Row[*tuple[Any, ...]], user_id: str) -> TokenInfo:
    agent, shared = json.loads(row.scope)
    return TokenInfo(row.id, user_id, agent, tuple(shared), row.issued_at, row.expires_at)
