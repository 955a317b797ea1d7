"""Switching a store to another embedder."""

from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from langchain_core.embeddings import Embeddings

from agent_memory.embeddings import embedders
from agent_memory.errors import ConfigurationError, DamagedStoreError, EmbeddingError, StorageError
from agent_memory.jobs import indexing
from agent_memory.operations import Store, UserStore, vectors
from agent_memory.records.reports import Progress
from agent_memory.settings import StorageSettings
from agent_memory.storage import INDEX, VECTORS, is_shared


@dataclass(frozen=True, slots=True)
class ReindexReport:
    """`users` and `shared` memories were embedded with `embedder`. The damaged ones were left as they are."""

    embedder: str
    users: int
    damaged: tuple[str, ...] = ()
    shared: int = 0
    damaged_shared: tuple[str, ...] = ()


def reindex(
    path: str | PathLike[str],
    embeddings: Embeddings | str,
    *,
    storage: StorageSettings | None = None,
    progress: Progress | None = None,
) -> ReindexReport:
    """Embed every memory again. From its start, the store opens only with the new embedder.

    It can stop anywhere: run it again to go on, or leave each remaining user to be embedded when next used.
    """
    folder, storage = Path(path).expanduser().resolve(), storage or StorageSettings()
    with closing(Store(folder, embedders.STORED, storage)) as before:
        if not (before.database.user_keys() or "embedder" in before.backend.settings()):
            where = "The database" if storage.database_url else folder
            raise ConfigurationError(f"{where} holds no store. Nothing was changed. Check the path.")
    try:
        store = Store(folder, embeddings, storage, switch_embedder=True)
    except EmbeddingError as error:
        raise error.but("Nothing was changed.") from error
    with closing(store):
        keys, damaged, damaged_shared = store.database.user_keys(), list[str](), list[str]()
        for done, (key, user_id) in enumerate(keys.items(), 1):
            user = UserStore(store, key)
            try:
                with user.claim(VECTORS):
                    vectors.embed_missing(user, retry=True)
                with user.claim(INDEX):
                    indexing.Indexing().run(user, force=True)
            except DamagedStoreError:
                (damaged_shared if is_shared(key) else damaged).append(user_id or f"users/{key}")
            except (EmbeddingError, StorageError) as error:
                raise error.but(
                    f"No memory was lost. The store now uses {store.embedder}, and {done - 1} of {len(keys)} users "
                    "are done. Run the reindex again to go on."
                ) from error
            if progress:
                progress(done, len(keys))
        shared = sum(map(is_shared, keys))
        return ReindexReport(
            store.embedder,
            users=len(keys) - shared - len(damaged),
            damaged=tuple(damaged),
            shared=shared - len(damaged_shared),
            damaged_shared=tuple(damaged_shared),
        )
