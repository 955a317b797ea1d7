"""The record's tables, the same in SQLite (a file per user) and on a server (shared, told apart by `owner`)."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    false,
    func,
    insert,
    select,
    true,
    update,
)
from sqlalchemy.schema import CreateColumn

from agent_memory.errors import NewerStoreError
from agent_memory.language import marks
from agent_memory.language.text import PASSAGE_BYTES
from agent_memory.runtime.clock import from_micros, to_micros
from agent_memory.storage.backend import digest


class Time(TypeDecorator[datetime]):
    """Microseconds since 1970 in UTC, which all databases order and compare alike."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else to_micros(value)

    def process_result_value(self, value: Any, dialect: Dialect) -> datetime | None:
        return None if value is None else from_micros(value)


class _Utf8(TypeDecorator[str]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else str(value, "utf-8")


# PostgreSQL's text type cannot hold U+0000, and what users say can. MySQL's compares by a collation.
Words = Text().with_variant(_Utf8(), "postgresql", "mysql")

metadata = MetaData()


def _owner() -> Column[str]:
    return Column("owner", Text, primary_key=True)


def _agent(*, primary_key: bool = False) -> Column[str]:
    """Empty for what is common to all agents."""
    return Column("agent", Words, nullable=False, server_default="", primary_key=primary_key)


def _encoding() -> list[Column[bytes]]:
    """Null until the text is embedded. They come last so that SQLite reads the other columns without them."""
    return [Column(name, LargeBinary) for name in ("spans", "marks", "vectors", "detail")]


heads = Table(
    "heads",
    metadata,
    _owner(),
    Column("user_id", Words, nullable=False),
    Column("embedder", Text, nullable=False),
    Column("timezone", Text),
    Column("epoch", Text, nullable=False),  # Random; replaced by a removal, to overtake work under way.
    Column("revision", BigInteger, nullable=False),  # Counts writes.
    Column("notes_revision", BigInteger, nullable=False),  # The last write that changed a note.
    Column("last_seq", BigInteger, nullable=False),
    Column("last_note_seq", BigInteger, nullable=False, server_default="0"),
    Column("index_stamp", Text, nullable=False),  # New with each write to the vector collection; names its home.
    Column("next_expiry", Time),  # No later than the first `expires_at`.
    Column("oldest", Time),  # No later than the oldest message or note.
    Column("doubts", Text),  # As JSON, how many of a model's proposals were not kept as they were, by reason.
    # Random, so that a user who was erased and made again is not taken for the same.
    Column("life", Text, nullable=False, server_default="first"),
    Column("forgot_in", BigInteger, nullable=False, server_default="0"),  # The last write that forgot something.
    Column("withdrew_in", BigInteger, nullable=False, server_default="0"),  # The last that withdrew something.
    # Removed text may be left in the file. Format 1 did not note a compaction that failed, hence the default.
    Column("unscrubbed", Boolean, nullable=False, server_default=true()),
)

messages = Table(
    "messages",
    metadata,
    _owner(),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),  # The order of arrival.
    Column("id", Words, nullable=False),
    Column("session", Words, nullable=False),
    _agent(),
    Column("role", Text, nullable=False),
    Column("name", Words),
    Column("at", Time, nullable=False),
    Column("added_at", Time, nullable=False),
    Column("revision", BigInteger),  # The write that stored its vectors.
    Column("lane", Text),  # Which model may learn from it unasked; null for none.
    Column("learned", Boolean, nullable=False),
    Column("in_episode", Boolean, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("retry_at", Time),
    Column("error", Words),
    Column("withdrawn_at", Time),
    Column("secrets", Text),  # Their spans as JSON, kept when the message that may have asked for them goes.
    Column("tool_call_id", Words),
    Column("tool_calls", Words),
    Column("metadata", Words),
    Column("content", Words, nullable=False),
    *_encoding(),
    Column("recipe", Words),  # Of a reply's context, as JSON. Empty if it came with none; null if it was imported.
    Index("messages_by_id", "owner", "id", unique=True),
    Index("messages_by_session", "owner", "session", "seq", "at"),
    Index("messages_by_session_time", "owner", "session", "at", "seq"),
    Index("messages_by_time", "owner", "at", "seq"),
    # With the agent second, SQLite would walk all of an agent's messages rather than look up a few ids.
    Index("messages_in_view", "owner", "seq", "agent"),
    Index("messages_by_revision", "owner", "revision", "seq"),
    Index("messages_by_segment", "owner", "seq", "revision", "withdrawn_at"),
)
# These indexes repeat their own condition's column, without which older SQLite reads each row too.
UNLEARNED = (messages.c.learned == false()) & messages.c.withdrawn_at.is_(None)
OUTSIDE_EPISODES = (messages.c.in_episode == false()) & messages.c.withdrawn_at.is_(None)
WITHDRAWN = messages.c.withdrawn_at.is_not(None)
Index(
    "messages_to_learn",
    *messages.c["owner", "lane", "retry_at", "at", "seq", "attempts", "learned", "withdrawn_at"],
    sqlite_where=UNLEARNED,
    postgresql_where=UNLEARNED,
)
Index(
    "messages_outside_episodes",
    *messages.c["owner", "lane", "at", "seq", "in_episode", "withdrawn_at"],
    sqlite_where=OUTSIDE_EPISODES,
    postgresql_where=OUTSIDE_EPISODES,
)
Index(
    "messages_withdrawn", *messages.c["owner", "id", "withdrawn_at"], sqlite_where=WITHDRAWN, postgresql_where=WITHDRAWN
)

notes = Table(
    "notes",
    metadata,
    _owner(),
    Column("id", Words, primary_key=True),
    Column("seq", BigInteger, nullable=False, server_default="0"),  # Its place in the index; see `note_seq`.
    Column("kind", Text, nullable=False),
    _agent(),
    Column("slot", Text, nullable=False),  # A digest of what its versions share: a fact's line, a procedure's name.
    Column("topic", Text),  # Of knowledge, a digest of its topic.
    Column("part", Integer),  # Of a document's section, its place.
    Column("digest", Text, nullable=False),  # Of its text, to find an exact repeat.
    Column("revision", BigInteger, nullable=False),
    Column("embedded", Boolean, nullable=False),
    Column("fresh_at", Time, nullable=False),  # What a store's maximum age counts from.
    Column("expires_at", Time),
    Column("withdrawn_at", Time),
    Column("body", Words, nullable=False),  # The record, as JSON.
    *_encoding(),
    Index("notes_by_slot", "owner", "kind", "slot", "withdrawn_at", "part", "agent", "seq"),
    Index("notes_to_list", "owner", "kind", "seq", "agent", "topic"),
    Index("notes_by_digest", "owner", "kind", "digest"),
    Index("notes_by_revision", "owner", "revision"),
    Index("notes_to_embed", "owner", "embedded"),
    Index("notes_by_segment", "owner", "seq", "revision", "withdrawn_at", "embedded", "kind"),
)

SEGMENT_SEQS = 2048


def note_seq(last: int, characters: int) -> tuple[int, int]:
    """Return the seq of a new note, and the last one that it takes up. A long text gets a segment to itself."""
    if (passages := 1 + characters // PASSAGE_BYTES) < SEGMENT_SEQS // 8:
        return last + 1, last + passages
    start = (last // SEGMENT_SEQS + 1) * SEGMENT_SEQS
    return start, start + SEGMENT_SEQS - 1


def _segment() -> list[Column[Any]]:
    number = Column("number", BigInteger, primary_key=True, autoincrement=False)  # seq // SEGMENT_SEQS
    return [_owner(), Column("part", Text, primary_key=True), number]


segments = Table(
    "segments",
    metadata,
    *_segment(),
    Column("revision", BigInteger, nullable=False),  # The last write that changed one of its rows.
    Column("slack", BigInteger, nullable=False),  # How many more passages may change before it is due to be saved.
    Column("saved", Boolean, nullable=False),  # Whether `segment_data` has it as it is now.
)
# Apart from `segments`, since SQLite writes a whole row to change one column.
segment_data = Table("segment_data", metadata, *_segment(), Column("data", LargeBinary, nullable=False))

summaries = Table(
    "summaries",
    metadata,
    _owner(),
    Column("session", Words, primary_key=True),
    _agent(primary_key=True),  # Each has its own, of the messages that it sees. The empty one's is of them all.
    Column("floor", BigInteger, nullable=False),  # Messages up to this seq were cleared from short-term memory.
    Column("through", BigInteger, nullable=False),  # The summary covers messages up to this seq.
    Column("stale", Boolean, nullable=False),  # The buffer may have overflowed since.
    Column("text", Words, nullable=False),
)

# Digests of forgotten ids, so that a replay or an import does not bring them back.
tombstones = Table("tombstones", metadata, _owner(), Column("digest", Text, primary_key=True))

# For each chat history on a server, digests of the entries that the last import saw, to tell what is new.
histories = Table(
    "histories", metadata, _owner(), Column("digest", Text, primary_key=True), Column("seen", Words, nullable=False)
)

# Every id that may be in the vector collection: LangChain's VectorStore has no way to list them.
indexed = Table("indexed", metadata, _owner(), Column("id", Text, primary_key=True))

retrievals = Table(
    "retrievals",
    metadata,
    Column("owner", Text, nullable=False),
    Column("at", Time, nullable=False),
    Column("operation", Text, nullable=False),
    Column("milliseconds", Float, nullable=False),
    Column("tokens", Integer, quote=False),  # Quoted, MySQL's dialect would take it for the table, and prefix it.
    Column("hits", Words, nullable=False),
    _agent(),
    Index("retrievals_by_time", "owner", "at"),
)

failures = Table(
    "failures",
    metadata,
    _owner(),
    Column("job", Text, primary_key=True),
    Column("part", Text, primary_key=True),  # A digest of the session or memory at fault; empty for the whole job.
    Column("attempts", Integer, nullable=False),
    Column("at", Time, nullable=False),  # Of the latest attempt.
    Column("state", Text, nullable=False),  # Of the work then, to tell whether there is anything new to try.
    Column("cause", Text, nullable=False),  # Never an error's message, which can quote the user.
)

spending = Table(
    "spending",
    metadata,
    _owner(),
    Column("job", Words, primary_key=True),
    _agent(primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in ("calls", "input_tokens", "output_tokens")),
)


def _add_columns(connection: Connection, *columns: Column[Any]) -> None:
    for column in columns:
        connection.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD {CreateColumn(column).compile(connection)}")


def _make_indexes(connection: Connection, *names: str) -> None:
    """Make indexes that are new, or whose definition has changed."""
    indexes = {str(index.name): index for table in metadata.sorted_tables for index in table.indexes}
    for name in names:
        connection.exec_driver_sql(f"DROP INDEX IF EXISTS {name}")
        indexes[name].create(connection)


def _mark(connection: Connection, column: Column[str], chosen: ColumnElement[bool], text: Callable[[str], str]) -> None:
    """Classify what has vectors already by its words alone, so that nothing has to be embedded again."""
    table = column.table
    keys = connection.execute(select(*table.c["owner", "id"]).where(chosen, table.c.spans.is_not(None))).all()
    one = (table.c.owner == bindparam("key"), table.c.id == bindparam("memory"))
    read, write = select(column).where(*one), update(table).where(*one)
    for owner, memory_id in keys:
        row = {"key": owner, "memory": memory_id}
        said = text(connection.execute(read, row).scalar_one())
        connection.execute(write, {**row, "marks": marks.pack(marks.by_words(said))})


def _list_segments(connection: Connection) -> None:
    """Number the notes, and mark every segment as due to be saved."""
    one = update(notes).where(notes.c.owner == bindparam("key"), notes.c.id == bindparam("note"))
    for owner, revision, last_seq in connection.execute(select(*heads.c["owner", "revision", "last_seq"])).all():
        sizes, last = select(notes.c.id, func.length(notes.c.body)).filter_by(owner=owner), 0
        for note_id, size in connection.execute(sizes.order_by(notes.c.revision, notes.c.id)).all():
            seq, last = note_seq(last, size)
            connection.execute(one, {"key": owner, "note": note_id, "seq": seq})
        connection.execute(update(heads).filter_by(owner=owner).values(last_note_seq=last))
        for part, end in (("messages", last_seq), ("notes", last)):
            row = {"owner": owner, "part": part, "revision": revision, "slack": 0, "saved": False}
            connection.execute(insert(segments), [{**row, "number": n} for n in range(end // SEGMENT_SEQS + 1)])


def _note_topics(connection: Connection) -> None:
    for owner, note_id in connection.execute(select(*notes.c["owner", "id"]).filter_by(kind="knowledge")).all():
        one = {"owner": owner, "id": note_id}
        if topic := json.loads(connection.execute(select(notes.c.body).filter_by(**one)).scalar_one()).get("topic"):
            connection.execute(update(notes).filter_by(**one).values(topic=digest(topic)))


def _remake(connection: Connection, table: Table, *columns: str) -> None:
    """Make a small table anew, keeping these columns. SQLite has no other way to change a primary key."""
    rows = [row._asdict() for row in connection.execute(select(*table.c[columns]))]
    table.drop(connection)
    table.create(connection)
    if rows:
        connection.execute(insert(table), rows)


def _to_format_2(connection: Connection) -> None:
    _add_columns(connection, *heads.c["life", "forgot_in", "withdrew_in", "unscrubbed"])
    failures.create(connection)
    spending.create(connection)
    histories.create(connection)
    _add_columns(connection, messages.c.withdrawn_at, notes.c.withdrawn_at)
    _make_indexes(connection, "messages_to_learn", "messages_outside_episodes", "messages_withdrawn")
    _make_indexes(connection, "messages_by_session_time")
    _add_columns(connection, messages.c.marks, notes.c.marks, messages.c.secrets, messages.c.recipe)
    _add_columns(connection, heads.c.doubts, heads.c.last_note_seq, notes.c.seq)
    _make_indexes(connection, "messages_by_segment", "notes_by_segment")
    segments.create(connection)
    segment_data.create(connection)
    _list_segments(connection)
    _add_columns(connection, *messages.c["agent", "metadata"], notes.c.agent, retrievals.c.agent)
    _add_columns(connection, notes.c.topic, notes.c.part)
    _note_topics(connection)
    _make_indexes(connection, "messages_in_view", "notes_by_slot", "notes_to_list")
    _remake(connection, summaries, "owner", "session", "floor", "through", "stale", "text")
    _mark(connection, messages.c.content, messages.c.role == "user", str)
    _mark(connection, notes.c.body, notes.c.kind == "fact", lambda body: json.loads(body)["text"])


MIGRATIONS: Sequence[Callable[[Connection], None]] = (_to_format_2,)
"""In order: the first takes a record from format 1 to format 2. A new record is made in the latest format.

MySQL's tables began at format 2. A later step needs a twin in `mysql.py`, where DDL cannot be rolled back.
"""

FORMAT = 1 + len(MIGRATIONS)


def refuse_newer(found: int) -> None:
    if found > FORMAT:
        raise NewerStoreError(
            f"This store has format {found}, from a newer release; this one reads up to format {FORMAT}. "
            "Nothing was changed. Upgrade agent-memory to open it."
        )


def upgrade(connection: Connection, found: int) -> None:
    """Bring a record of format `found` (0 for none) to `FORMAT`, within the caller's transaction."""
    refuse_newer(found)
    if not found:
        metadata.create_all(connection)
        return
    for migration in MIGRATIONS[found - 1 :]:
        migration(connection)
