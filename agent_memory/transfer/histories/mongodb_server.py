"""Histories in MongoDB: langchain-mongodb keeps a document for each message."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import unquote

from agent_memory.transfer.histories.address import CONNECT_SECONDS, READ_SECONDS, Address, Entry, History

_NOT_ALLOWED = (13, 18, 8000)  # Unauthorized, AuthenticationFailed, and Atlas's own code for either.


@contextmanager
def histories(address: Address) -> Iterator[tuple[str, list[History]]]:
    """Give where the histories were looked for, and those that were found."""
    try:
        from pymongo import MongoClient, errors, uri_parser
    except ImportError:
        raise address.no_driver() from None
    in_path = unquote(address.path.strip("/"))  # `admin` there says only where the account is kept.
    database = address.take("database_name", "database") or (in_path not in ("", "admin") and in_path) or "chat_history"
    name = address.take("collection_name", "collection") or "message_store"
    session_key, history_key = address.take("session_id_key") or "SessionId", address.take("history_key") or "History"
    waits = {"serverSelectionTimeoutMS": CONNECT_SECONDS * 1000, "socketTimeoutMS": READ_SECONDS * 1000}
    given = {option.lower() for option in address.options}
    address.options.update({option: str(wait) for option, wait in waits.items() if option.lower() not in given})
    try:
        uri_parser.split_options(address.query)  # The client itself only warns of a mistyped option.
    except (errors.PyMongoError, ValueError, TypeError, OSError):
        raise address.malformed() from None
    try:
        client: Any = MongoClient(address.url)
        collection = client[database][name]
    except (errors.PyMongoError, ValueError, TypeError, OSError):
        raise (address.unreachable() if "srv" in address.scheme else address.malformed()) from None

    def read(session: object) -> Iterator[Entry]:
        # Unsorted, as LangChain reads them: ids that two processes made in one second are not in order.
        for document in collection.find({session_key: {"$eq": session}}, [history_key]):
            key = document["_id"]
            yield Entry(document.get(history_key), str(key), getattr(key, "generation_time", None))

    where = f"MongoDB at {address.host}, {database}.{name}"
    try:
        with client:
            groups = collection.aggregate([{"$group": {"_id": f"${session_key}"}}], allowDiskUse=True)
            sessions = sorted((group["_id"] for group in groups if group["_id"] is not None), key=str)
            found = [History(str(each), f"{where}, session {each!r}", partial(read, each)) for each in sessions]
            yield f"{where}, by the session_id_key {session_key!r}", found
    except errors.ConnectionFailure:
        raise address.unreachable() from None
    except errors.PyMongoError as error:
        if getattr(error, "code", None) in _NOT_ALLOWED:
            raise address.refused() from None
        raise address.failed(f"refused a request ({type(error).__name__})", "Check the URL's options") from None
