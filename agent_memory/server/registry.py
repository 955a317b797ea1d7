"""Issuing, listing and revoking users' tokens, in the store that all workers share."""

import hmac
import logging
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from agent_memory import InvalidInputError, Memory, NotFoundError, StorageError
from agent_memory.records import limits
from agent_memory.server.tokens import Access, access_of, user_token
from agent_memory.storage import tokens as stored
from agent_memory.storage.tokens import TokenInfo

log = logging.getLogger("agent_memory")


class TokenRegistry:
    """The tokens that one main token has signed. A token is listed once it is issued here, or is first used."""

    def __init__(self, memory: Memory, token: str) -> None:
        self._store, self._token = memory._store, token
        self._signer = hmac.digest(token.encode(), b"signer", "sha256").hex()[:8]

    def issue(
        self, user_id: str, *, ttl: timedelta | float | None, agent: str | None, shared: Iterable[str]
    ) -> tuple[str, TokenInfo]:
        made = user_token(self._token, user_id, ttl=ttl, agent=agent, shared=shared)
        info = self._read(made, user_id)
        if not self._store.read_only:
            stored.note(self._store.backend, info, self._signer, new=True)
        return made, info

    def admits(self, access: Access) -> bool:
        """Say whether a user's token has not been revoked."""
        revoked = stored.revoked(self._store.backend, [info := _info(access)]).get(access.id)
        if revoked is None and not self._store.read_only:
            try:
                stored.note(self._store.backend, info, self._signer)
            except StorageError:  # A full disk must not stop its holder from reading.
                log.warning("A token could not be added to its user's list. That is tried again at its next use.")
        return not revoked

    def revoked_among(self, accesses: Iterable[Access]) -> set[str]:
        found = stored.revoked(self._store.backend, [_info(access) for access in accesses])
        return {token_id for token_id, revoked in found.items() if revoked}

    def live(self, user_id: str, offset: int = 0, limit: int | None = None) -> tuple[list[TokenInfo], int]:
        return stored.live(self._store.backend, limits.user_id(user_id), self._signer, offset, limit)

    def revoke(self, user_id: str, token_id: str) -> None:
        user_id, token_id = limits.user_id(user_id), limits.label(token_id, "The token's id")
        if not (token_id.isascii() and token_id.isalnum() and stored.revoke(self._store.backend, user_id, token_id)):
            raise NotFoundError(
                "This user's list has no token with that id. Nothing was revoked. "
                "Check the user and the store, or give the token itself."
            )

    def revoke_token(self, user_id: str, token: str) -> None:
        """Revoke a token that may never have been listed."""
        info = self._read(token, user_id)
        stored.note(self._store.backend, info, self._signer)
        stored.revoke(self._store.backend, user_id, info.id)

    def revoke_all(self, user_id: str) -> None:
        stored.revoke_all(self._store.backend, limits.user_id(user_id))

    def _read(self, token: str, user_id: str) -> TokenInfo:
        access = access_of(token, self._token) if token.isascii() else None
        if access is None or access.user != user_id:
            raise InvalidInputError("That is not a token that the main token made for this user. Nothing was revoked.")
        return _info(access)


def _info(access: Access) -> TokenInfo:
    issued, expires = (
        None if at is None else datetime.fromtimestamp(at, UTC) for at in (access.issued, access.expires)
    )
    return TokenInfo(access.id, access.user or "", access.agent, access.shared, issued, expires)
