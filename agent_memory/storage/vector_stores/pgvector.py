"""Collections in PostgreSQL, through LangChain's `PGVector`."""

from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from langchain_core.documents import Document
from sqlalchemy.exc import DBAPIError

from agent_memory.errors import ConfigurationError, StorageError
from agent_memory.records.encoded import Vector
from agent_memory.storage.database_server import CONNECT_SECONDS, parse_url
from agent_memory.storage.vector_stores.base import WITHOUT_THE_FUNCTION
from agent_memory.storage.vector_stores.handle import OpenCollection, PresetEmbeddings, Where
from agent_memory.storage.vector_stores.server import SERVER_SECONDS, Server

SCHEMA = "agent_memory"
"""Apart from the app's own LangChain tables, which have the same names."""
# With the record's 16, a busy process stays within PgBouncer's default of 20.
CONNECTIONS = 4
_SETTING_UP = 0x6D656D6F72696573
_NOT_ALLOWED = "42501"


class Pgvector(Server):
    title, kind, integration = "pgvector", "pgvector", "langchain_postgres"

    def __init__(self, users: Path, url: str, setting: str) -> None:
        super().__init__(users)
        try:
            self._url = parse_url(url).set(drivername="postgresql+psycopg")
        except ConfigurationError:
            raise ConfigurationError(
                f"{setting} must look like postgresql://user:password@host/database. Write an @ in the password as %40."
            ) from None
        in_query = [self._url.query.get(name) for name in ("host", "hostaddr", "port", "dbname", "service")]
        self.location = repr([self._url.host, self._url.port, self._url.database or self._url.username, *in_query])

    def check(self) -> None:
        if not self.by_default:
            return super().check()
        try:
            super().check()
            engine = self._engine()
            try:
                with engine.begin() as connection:
                    _add_extension(connection)
            finally:
                engine.dispose()
        except ConfigurationError as error:
            raise ConfigurationError(
                f"{error} To keep the collections elsewhere, set vector_url or chroma_url. {WITHOUT_THE_FUNCTION}"
            ) from None
        except DBAPIError as error:
            raise self.failure(error) from error

    def _engine(self) -> sa.Engine:
        engine = sa.create_engine(
            self._url,
            connect_args={} if "connect_timeout" in self._url.query else {"connect_timeout": CONNECT_SECONDS},
            execution_options={"schema_translate_map": {None: SCHEMA}},
            pool_pre_ping=True,
            pool_size=1,
            max_overflow=CONNECTIONS - 1,
            hide_parameters=True,
        )
        sa.event.listen(engine, "connect", _limit_statements)
        return engine

    def _connect(self) -> sa.Engine:
        engine = self._engine()
        try:
            _set_up(engine)
        except BaseException:
            engine.dispose()
            raise
        return engine

    def _disconnect(self, client: sa.Engine) -> None:
        client.dispose()

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        return _Collection(self.client, name, preset)

    def forbids(self, error: BaseException) -> bool:
        return isinstance(error, DBAPIError) and getattr(error.orig, "sqlstate", None) == _NOT_ALLOWED

    def failure(self, error: BaseException) -> StorageError:
        # Only the first line: the later ones can quote a row.
        known = isinstance(error, DBAPIError | ConfigurationError)
        cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".") if known else type(error).__name__
        return StorageError(f"pgvector failed: {cause}. The record is unchanged. Check the server, and try again.")


def _limit_statements(connection: Any, entry: Any) -> None:
    connection.execute(f"SET statement_timeout = '{SERVER_SECONDS}s'")
    connection.commit()


def _add_extension(connection: sa.Connection) -> None:
    if connection.scalar(sa.text("SELECT count(*) FROM pg_extension WHERE extname = 'vector'")):
        return
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETTING_UP)))
    try:
        connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise ConfigurationError(
            f"This database lacks pgvector, and it could not be added ({cause}). Install it on the server, "
            "and have an administrator run: CREATE EXTENSION vector."
        ) from None


def _set_up(engine: sa.Engine) -> None:
    """Make LangChain's tables under a lock, since workers that start together would collide."""
    from langchain_core.embeddings import FakeEmbeddings
    from langchain_postgres import PGVector

    with engine.begin() as connection:
        _add_extension(connection)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETTING_UP)))
        if not sa.inspect(connection).has_schema(SCHEMA):
            connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
    with engine.begin() as connection:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETTING_UP)))
        if connection.scalar(sa.select(sa.func.to_regclass(f"{SCHEMA}.embedding_by_collection"))):
            return
        PGVector(FakeEmbeddings(size=1), connection=engine, create_extension=False).delete_collection()
        # LangChain makes no such index, and each search would read every user's rows.
        connection.exec_driver_sql(
            f"CREATE INDEX embedding_by_collection ON {SCHEMA}.langchain_pg_embedding (collection_id)"
        )


class _Collection(OpenCollection):
    store: Any

    def __init__(self, engine: sa.Engine, name: str, preset: PresetEmbeddings) -> None:
        from langchain_postgres import PGVector

        super().__init__(name, preset)
        self.store = PGVector(preset, connection=engine, collection_name=name, create_extension=False)
        self._engine, self._entry = engine, self.store.EmbeddingStore

    def ids(self, recorded: Set[str]) -> set[str]:
        return self._select()

    def among(self, ids: Sequence[str]) -> set[str]:
        return self._select(self._entry.id.in_(ids))

    def clear(self, recorded: Set[str] | None) -> None:
        self.store.delete_collection()

    def documents(self, vector: Vector, k: int, where: Where) -> list[Document]:
        chosen = {field: {"$in": values} for field, values in where.items()}
        found: list[Document] = self.store.similarity_search_by_vector(vector.tolist(), k, filter=chosen)
        return found

    def _select(self, *conditions: Any) -> set[str]:
        ours = self.store.CollectionStore.name == self.name
        with self._engine.connect() as connection:
            return set(
                connection.scalars(sa.select(self._entry.id).join(self._entry.collection).where(ours, *conditions))
            )
