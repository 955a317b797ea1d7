"""A history server's URL. It may hold a password, so no message quotes it, or a driver's words about it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self
from urllib.parse import unquote

from agent_memory.errors import ConfigurationError, InvalidInputError, StorageError

CONNECT_SECONDS, READ_SECONDS = 5, 60
_SYSTEMS = {"redis": "Redis", "rediss": "Redis", "mongodb": "MongoDB", "mongodb+srv": "MongoDB"}
_URL = re.compile(r"\s*([a-z][a-z0-9+.-]+)://([^/?#]*)([^?]*)\??(.*?)\s*", re.IGNORECASE | re.DOTALL)


class Entry(NamedTuple):
    """A message as JSON text or as its parsed value, with the server's id and time for it if there are any."""

    value: object
    key: str | None = None
    at: datetime | None = None


class History(NamedTuple):
    """One session on a server. `place` says where, and `read` gives its entries, oldest first."""

    session: str
    place: str
    read: Callable[[], Iterable[Entry]]


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.fullmatch(source))


@dataclass(frozen=True)
class Address:
    scheme: str
    authority: str = field(repr=False)
    path: str
    options: dict[str, str] = field(repr=False)
    """As they were written, so that the driver reads them as it would have."""

    @classmethod
    def parse(cls, url: object) -> Self:
        parts = _URL.fullmatch(url) if isinstance(url, str) else None
        if not parts or parts[1].lower() not in _SYSTEMS:
            raise InvalidInputError(
                "A URL to import must begin with redis://, rediss://, mongodb:// or mongodb+srv://. "
                "Nothing was changed."
            )
        scheme, authority, path, query = parts.groups()
        options = dict(pair.partition("=")[::2] for pair in query.split("&") if pair)
        address = cls(scheme.lower(), authority, path, options)
        # What looks like the host is then a part of the password.
        if "@" in path + query or not re.fullmatch(r"((\[[^\]]+\]|[^:,\s]+)(:\d{1,5})?(,|$))+", address.host):
            raise address.malformed()
        return address

    @property
    def system(self) -> str:
        return _SYSTEMS[self.scheme]

    @property
    def host(self) -> str:
        return self.authority.rpartition("@")[2]

    def take(self, *names: str) -> str | None:
        """Remove an option that is ours and not the driver's, and return it."""
        given = [unquote(self.options.pop(name)) for name in names if name in self.options]
        return given[0] if given else None

    @property
    def query(self) -> str:
        return "&".join(f"{name}={value}" for name, value in self.options.items())

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path or '/'}?{self.query}".removesuffix("?")

    def malformed(self) -> InvalidInputError:
        ours = "key_prefix" if self.system == "Redis" else "database_name, collection_name, session_id_key, history_key"
        return InvalidInputError(
            f"The {self.system} URL is not valid, or has an unknown option. Nothing was changed. Write it as "
            f"{self.scheme}://user:password@host:port/database?option=value, with any of @ / ? # : % in the "
            f"password or a value percent-encoded. The options are the driver's, and: {ours}."
        )

    def no_driver(self) -> ConfigurationError:
        extra = self.system.lower()
        return ConfigurationError(
            f"Importing from {self.system} needs the {extra} extra. "
            f"In agent-memory's folder, run: pip install '.[{extra}]'"
        )

    def unreachable(self) -> StorageError:
        return self.failed("could not be reached, or stopped answering", "Check the address, TLS, and that it is up")

    def refused(self) -> StorageError:
        return self.failed("refused the user name or password", "Check them, and that they may read the histories")

    def failed(self, cause: str, way_out: str) -> StorageError:
        return StorageError(f"{self.system} at {self.host} {cause}. Nothing was changed. {way_out}.")
