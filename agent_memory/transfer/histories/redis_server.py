"""Histories in Redis: langchain-community keeps a list for each session, and langchain-redis a key for each message."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from agent_memory.storage import batches
from agent_memory.transfer.histories.address import CONNECT_SECONDS, READ_SECONDS, Address, Entry, History

_LIST, _JSON = b"list", b"ReJSON-RL"
_PREFIXES = {_LIST: "message_store:", _JSON: "chat:"}


@contextmanager
def histories(address: Address) -> Iterator[tuple[str, list[History]]]:
    """Give where the histories were looked for, and those that were found."""
    try:
        import redis
    except ImportError:
        raise address.no_driver() from None
    given = address.take("key_prefix")
    prefixes = _PREFIXES if given is None else dict.fromkeys(_PREFIXES, given)
    address.take("decode_responses")
    # The driver would take any other path for database 0.
    if not re.fullmatch(r"/?\d*/?", address.path):
        raise address.malformed()
    try:
        client = redis.Redis.from_url(address.url, socket_connect_timeout=CONNECT_SECONDS, socket_timeout=READ_SECONDS)
    except (ValueError, TypeError, redis.RedisError):
        raise address.malformed() from None
    try:
        with closing(client):
            try:
                client.ping()
            except TypeError:  # An unknown option is passed to the connection.
                raise address.malformed() from None
            with suppress(redis.ResponseError):  # An account may be barred from asking.
                if client.info("cluster").get("cluster_enabled"):
                    raise address.failed("is a node of a cluster", "Copy the histories to a single server first")
            where = f"Redis at {address.host}/{address.path.strip('/') or 0}"
            looked = " or ".join(dict.fromkeys(map(repr, prefixes.values())))
            yield f"{where}, under the key_prefix {looked}", list(_found(client, prefixes, where))
    except (redis.AuthenticationError, redis.exceptions.NoPermissionError):
        raise address.refused() from None
    except (redis.ConnectionError, redis.TimeoutError):
        raise address.unreachable() from None
    except redis.RedisError as error:
        raise address.failed(f"refused a request ({type(error).__name__})", "Check the database's number") from None


def _found(client: Any, prefixes: dict[bytes, str], where: str) -> Iterator[History]:
    for kind, prefix in prefixes.items():
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", prefix) + "*"
        keys = sorted(set(client.scan_iter(pattern, count=1000)))
        sessions = defaultdict[str, list[bytes]](list)
        for key, found in zip(keys, _each(client, "TYPE", keys), strict=True):
            if found == kind:
                name = key.decode(errors="surrogateescape").removeprefix(prefix)
                sessions[name if kind == _LIST else name.rpartition(":")[0]].append(key)
        for session, own in sessions.items():
            read = partial(_list, client, own[0]) if kind == _LIST else partial(_documents, client, own, session)
            yield History(session, f"{where}, {'list' if kind == _LIST else 'keys'} {prefix + session!r}", read)


def _each(client: Any, command: str, keys: Sequence[bytes]) -> Iterator[Any]:
    for batch in batches(keys):
        pipeline = client.pipeline(transaction=False)
        for key in batch:
            pipeline.execute_command(command, key)
        yield from pipeline.execute()


def _list(client: Any, key: bytes) -> list[Entry]:
    # In one command, since a push moves every index.
    return [Entry(value) for value in reversed(client.lrange(key, 0, -1))]


def _documents(client: Any, keys: Sequence[bytes], session: str) -> list[Entry]:
    texts = zip(keys, _each(client, "JSON.GET", keys), strict=True)
    entries = [_document(key, text, session) for key, text in texts if text is not None]  # Or it has just expired.
    return sorted(entries, key=lambda entry: entry.at.timestamp() if entry.at else 0)


def _document(key: bytes, text: bytes, session: str) -> Entry:
    """A key under a longer prefix looks like this session's, so the document's own word decides."""
    with suppress(ValueError, LookupError, TypeError, OverflowError, OSError):
        document = json.loads(text)
        if str(document["session_id"]) == session:
            at = datetime.fromtimestamp(document["timestamp"], UTC)
            return Entry({"type": document["type"], "data": document["data"]}, key.hex(), at)
    return Entry(None)
