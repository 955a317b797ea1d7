"""What the homes that are reached through a client share: the URL, the key, the client's life, and its errors."""

import os
import threading
import traceback
from abc import abstractmethod
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from agent_memory.errors import ConfigurationError, StorageError
from agent_memory.storage.backend import digest
from agent_memory.storage.vector_stores.base import OUTAGE_SECONDS
from agent_memory.storage.vector_stores.handle import OpenCollection
from agent_memory.storage.vector_stores.shareable import Shareable

SERVER_SECONDS = 30


@dataclass(frozen=True)
class Address:
    """A `vector_url` such as `qdrant+https://:KEY@host:6333?collection=name`."""

    secure: bool
    host: str
    port: int | None
    path: str
    options: dict[str, str]
    key: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str, name: str, *options: str) -> "Address":
        """The key is the URL's password, or else the variable that the store's own tools read."""
        variable = f"{name.upper()}_API_KEY"
        wrong = ConfigurationError(
            f"vector_url must look like {name}+https://host:port, or {name}+http://host:port"
            + "".join(f", and may have ?{option}=" for option in options)
            + f". Put the key in {variable}, or percent-encode it as in {name}+https://:KEY@host."
        )
        try:
            parts = urlsplit(url)
            port, given = parts.port, dict(parse_qsl(parts.query, keep_blank_values=True))
        except ValueError:
            raise wrong from None
        # With a bare `/`, `?` or `#` in the key, its start would be taken for the host.
        if parts.scheme not in (f"{name}+http", f"{name}+https") or "@" in parts.path + parts.query + parts.fragment:
            raise wrong
        if not parts.hostname or given.keys() - set(options):
            raise wrong
        key = (unquote(parts.password or parts.username or "") or os.environ.get(variable, "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise ConfigurationError(f"The key in vector_url or {variable} has a character that no key has.")
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        return cls(parts.scheme.endswith("s"), host, port, parts.path.rstrip("/"), given, key or None)

    @property
    def url(self) -> str:
        return f"http{'s' * self.secure}://{self.host}{f':{self.port}' if self.port else ''}{self.path}"


class Server(Shareable):
    integration: str
    """The module of its LangChain integration. The extra that installs it is named as `kind` is."""
    location: str
    """Its address, without any password or key."""
    key: str | None = None
    advice = "Check vector_url and that the server is running, and try again."

    def __init__(self, users: Path) -> None:
        super().__init__(users)
        # These are kept by process id, since a forked child must not use its parent's connections.
        self._clients: dict[int, Any] = {}
        self._connecting: dict[int, threading.Lock] = {}

    def _which(self, handle: OpenCollection | None) -> str:
        return digest(self.location)[:16]

    def check(self) -> None:
        if not find_spec(self.integration):
            raise ConfigurationError(
                f"{self.title} needs {self.integration.replace('_', '-')}: install agent-memory's `{self.kind}` extra."
            )

    def prepare(self) -> bool:
        import_module(self.integration)
        return True

    @property
    def client(self) -> Any:
        with self._connecting.setdefault(pid := os.getpid(), threading.Lock()):
            if pid not in self._clients:
                self._clients[pid] = self._connect()
            return self._clients[pid]

    @abstractmethod
    def _connect(self) -> Any: ...

    def _disconnect(self, client: Any) -> None:
        client.close()

    def rest(self, seconds: float = OUTAGE_SECONDS) -> None:
        super().rest(seconds)
        self.pool.discard()  # Or each open collection would make one more search wait for the same server.

    def forbids(self, error: BaseException) -> bool:
        return _status(error) in (401, 403, 405)

    def quotes_key(self, error: BaseException) -> bool:
        return bool(self.key and self.key in "".join(traceback.format_exception(error)))

    def failure(self, error: BaseException) -> StorageError:
        status = _status(error)
        cause = f"HTTP {status}" if status else type(error).__name__
        if status in (401, 403):
            return StorageError(
                f"{self.title} refused the key ({cause}). The record is unchanged. Check the key in vector_url or "
                f"{self.kind.upper()}_API_KEY, and that it may read, write and delete."
            )
        return StorageError(f"{self.title} failed ({cause}). The record is unchanged. {self.advice}")

    def close(self) -> None:
        super().close()
        if (client := self._clients.pop(os.getpid(), None)) is not None:
            self._disconnect(client)


def _status(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) and status >= 400 else None
