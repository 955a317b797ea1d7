"""Choosing a server's sessions, and importing them as one user's or as each its own."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial

from agent_memory.errors import AgentMemoryError, InvalidInputError
from agent_memory.operations import UserStore
from agent_memory.records import Message, limits
from agent_memory.records.reports import Progress
from agent_memory.storage import digest
from agent_memory.transfer import importing
from agent_memory.transfer.formats import messages
from agent_memory.transfer.histories import mongodb_server, redis_server
from agent_memory.transfer.histories.address import Address, Entry, History
from agent_memory.transfer.report import ImportReport, Tally
from agent_memory.transfer.staging import IncomingHistory, IncomingMessage, Seen, Staging

_NAMED = 5


class Choice:
    """The sessions with these exact names, and those that begin with the prefix. With neither, all of them."""

    def __init__(self, sessions: str | Iterable[str] | None, prefix: str | None) -> None:
        given = sessions if isinstance(sessions, Iterable) and not isinstance(sessions, str) else [sessions]
        self.names = set() if sessions is None else {limits.label(name, "A session") for name in given}
        self.prefix = limits.optional_label(prefix, "session_prefix")
        self.made = sessions is not None or prefix is not None

    def of(self, found: Sequence[History]) -> list[History]:
        return [each for each in found if not self.made or self._takes(each.session)]

    def _takes(self, session: str) -> bool:
        return session in self.names or bool(self.prefix and session.startswith(self.prefix))


def _connect(address: Address) -> AbstractContextManager[tuple[str, list[History]]]:
    return redis_server.histories(address) if address.system == "Redis" else mongodb_server.histories(address)


def import_for_user(
    user: UserStore, url: object, choice: Choice, *, all_sessions: bool, progress: Progress | None
) -> ImportReport:
    address = Address.parse(url)
    if all_sessions and choice.made:
        raise InvalidInputError("Either choose sessions, or take all of them. Nothing was changed.")

    def read(staging: Staging) -> None:
        with _connect(address) as (where, found):
            if not (choice.made or all_sessions):
                _refuse_to_guess(user, where, sorted({each.session for each in found}))
            _stage(chosen := choice.of(found), address, staging)
        # It is no error, since a history may have been cleared or have expired since the last run.
        if (missing := choice.names - {each.session for each in chosen}) or not chosen:
            which = f"the session {_listed(sorted(missing))}" if missing else "any such session"
            staging.tally.notes.add(f"Warning: no history was found for {which} in {where}.")

    return importing.run(user, address.system, read, progress=progress)


def _refuse_to_guess(user: UserStore, where: str, sessions: Sequence[str]) -> None:
    """A lone session is taken, unless the user has only others: it may then be all that has not yet expired."""
    own = {session.name for session in user.read(lambda record: record.messages.sessions())}
    if len(sessions) > 1 or (sessions and own and sessions[0] not in own):
        raise InvalidInputError(
            f"{where}, holds sessions that may be other people's ({_listed(sessions)}). Nothing was changed. "
            "Choose this user's with sessions= or session_prefix= (--session, --session-prefix), or take every one "
            "with all_sessions=True (--all-sessions). To make each session a user of its own, call "
            "Memory.import_sessions (--user-per-session)."
        )


def _listed(sessions: Sequence[str]) -> str:
    more = f" and {len(sessions) - _NAMED:,} more" if len(sessions) > _NAMED else ""
    return ", ".join(repr(session[:80]) for session in sessions[:_NAMED]) + more


def import_each(
    open_user: Callable[[str], UserStore],
    url: object,
    choice: Choice,
    user_of: Callable[[str], str | None] | None,
    progress: Progress | None,
) -> dict[str, ImportReport]:
    address, reports = Address.parse(url), dict[str, ImportReport]()
    by_user, nameless = defaultdict[str, list[History]](list), Tally()
    nameless.formats = {address.system.lower()}
    try:
        with _connect(address) as (_, found):
            for history in choice.of(found):
                if user_id := user_of(history.session) if user_of else history.session:
                    by_user[user_id].append(history)
                elif user_id == "":
                    nameless.skip("session", "its name gives an empty user id", history.place)
            users = {user_id: open_user(user_id) for user_id in by_user}  # A bad id is refused before any is stored.
            for user_id, user in users.items():
                reports[user_id] = importing.run(user, address.system, partial(_stage, by_user[user_id], address))
                if progress:
                    progress(len(reports), len(users))
    except AgentMemoryError as error:
        if not reports:
            raise
        done = f"{len(reports):,} of {len(by_user):,} users are done. Run the import again to go on."
        raise error.but(done) from None
    return {**reports, "": left_out} if (left_out := nameless.report()).skipped else reports


def _stage(histories: Sequence[History], address: Address, staging: Staging) -> None:
    """An entry that cannot be read is skipped: unlike a file, a live history cannot be mended and tried again."""
    for history in histories:
        entries, at = list[tuple[Seen, IncomingMessage]](), None
        for number, entry in enumerate(history.read(), 1):
            place = f"{history.place}, message {number}"
            # The clocks of an app's servers disagree, and messages are read in the order of their times.
            at = max(filter(None, (entry.at, at)), default=None)
            try:
                if message := messages.read_one(_parsed(entry), history.session, at, place, staging):
                    entries.append((_seen(message, entry), IncomingMessage(message, place)))
            except InvalidInputError as error:
                staging.tally.skip("message", str(error).partition(". ")[0].rstrip("."), place)
        if entries:
            # One server has many names, and a history must be lined up with what was last seen under any of them.
            anywhere = history.place.replace(f" at {address.host}", "", 1)
            staging.put("history", IncomingHistory(history.session, anywhere, entries), None)
    staging.tally.formats = {address.system.lower()}


def _parsed(entry: Entry) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        value = json.loads(entry.value) if isinstance(entry.value, str | bytes) else entry.value
        if isinstance(value, dict) and messages.recognises(value):
            return value
    raise InvalidInputError("it is not a LangChain message of this session")


def _seen(message: Message, entry: Entry) -> Seen:
    calls = (f"{call.id} {call.name}" for call in message.tool_calls)
    words = digest(message.session, message.role, message.content, message.tool_call_id or "", *calls)
    return Seen(words[:20], digest(entry.key)[:16] if entry.key else "")
