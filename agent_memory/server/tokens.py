"""Bearer tokens. A user's token says what it opens and is signed with the main one, so any worker can read it."""

import hashlib
import hmac
import json
import math
import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from itsdangerous import Signer, base64_decode, base64_encode

from agent_memory.errors import ConfigurationError, LimitError
from agent_memory.records import limits

# Release 0.1 made tokens without the details.
_USER_TOKEN = re.compile(r"user\.(?P<user>[\w-]+)\.(?P<expires>\d{1,12})(?:\.(?P<details>[\w-]+))?\.[\w-]+", re.ASCII)
_NEVER = 0
_LONGEST = 8_000  # Proxies commonly refuse a longer header.


@dataclass(frozen=True, slots=True)
class Access:
    """What a token opens: with `user` None, everything. Times are in Unix seconds.

    A user's token may be bound to one `agent`, and may read the `shared` memories. `id` names it, and is no secret.
    """

    user: str | None = None
    expires: int | None = None
    agent: str | None = None
    shared: tuple[str, ...] = ()
    id: str = "main"
    issued: float | None = None

    @property
    def expired(self) -> bool:
        return self.expires is not None and time.time() >= self.expires

    @property
    def is_main(self) -> bool:
        return self.user is None


def checked(token: str) -> str:
    """Return a main token if it can travel in a header."""
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
        raise ConfigurationError("The token must be printable ASCII with no spaces, and not empty.")
    if _USER_TOKEN.fullmatch(token):
        raise ConfigurationError("That token is limited to one user. Use the main token that it was made from.")
    return token


def user_token(
    token: str,
    user_id: str,
    *,
    ttl: timedelta | float | None = None,
    agent: str | None = None,
    shared: Iterable[str] = (),
) -> str:
    """Return a token that opens only this user's memory, on every server whose main token is `token`.

    With `agent`, it sees and records only as that agent. It can read the `shared` memories, and write to none.
    """
    limits.user_id(user_id)
    expires = _NEVER if ttl is None else math.ceil(time.time() + limits.duration(ttl, "ttl").total_seconds())
    details = [
        secrets.token_hex(4),
        time.time(),
        limits.optional_label(agent, "The agent"),
        limits.shared_names(shared),
    ]
    written = json.dumps(details, ensure_ascii=False, separators=(",", ":"))
    made = _signer(checked(token)).sign(b"user.%b.%d.%b" % (base64_encode(user_id), expires, base64_encode(written)))
    if len(made) > _LONGEST:
        raise LimitError(
            f"The token would have {len(made):,} characters, and a header can hold {_LONGEST:,}. "
            "None was made. Give it fewer shared memories."
        )
    return made.decode()


def access_of(presented: str, token: str) -> Access | None:
    """Return what `presented` opens, or None if it is neither the main token nor signed with it."""
    if hmac.compare_digest(presented.encode(), token.encode()):
        return Access()
    if not (claim := _USER_TOKEN.fullmatch(presented)) or not _signer(token).validate(presented):
        return None
    _, issued, agent, shared = (
        json.loads(base64_decode(claim["details"])) if claim["details"] else (None, None, None, ())
    )
    # The signature is left out, because Base64 has several spellings of its last character.
    signed = presented.rpartition(".")[0]
    return Access(
        user=base64_decode(claim["user"]).decode(),
        expires=int(claim["expires"]) or None,
        agent=agent,
        shared=tuple(shared),
        id=hashlib.sha256(signed.encode()).hexdigest()[:16],
        issued=issued,
    )


def _signer(token: str) -> Signer:
    # Tokens that are in use were signed with the main token itself, so no key is derived from it.
    return Signer(token, key_derivation="none", digest_method=hashlib.sha256)
