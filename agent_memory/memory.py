"""The store of all users' memories."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import BaseDocumentCompressor
from langchain_core.embeddings import Embeddings

from agent_memory.chat.summarising import Summarising
from agent_memory.errors import ConfigurationError, InvalidInputError
from agent_memory.jobs import indexing, upkeep
from agent_memory.jobs.attempts import Job
from agent_memory.jobs.worker import Worker
from agent_memory.learning.jobs import Episodes, Learning
from agent_memory.operations import Store, UserStore
from agent_memory.providers.models import FROM_ENVIRONMENT, ModelChoice, Models
from agent_memory.records import limits
from agent_memory.records.reports import JobFailure, Progress
from agent_memory.runtime.threads import twin
from agent_memory.settings import ChatSettings, LearningSettings, StorageSettings
from agent_memory.shared import SharedMemory
from agent_memory.storage import shared_key, user_key
from agent_memory.user import User

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from agent_memory.learning.report import LearnReport
    from agent_memory.transfer.doctor import Diagnosis
    from agent_memory.transfer.report import ImportReport

CLOSE_SECONDS = 10.0


class Memory:
    """A store of memories, safe to share between threads, tasks and processes. Nothing is made until the first write.

    `llm` is a LangChain chat model, an `init_chat_model` string, or None. Left out, it is gpt-4o-mini if
    `OPENAI_API_KEY` or `OPENROUTER_API_KEY` is set. `embeddings` is a LangChain `Embeddings` or a name; the default
    runs locally. `rerank` is a LangChain document compressor that reorders the best hits of each search. With
    `background=False`, summarising and learning run only in `flush()` and `learn()`. `callbacks` are LangChain
    handlers, such as tracers, which see every model call, tagged with its user and its job.
    """

    def __init__(
        self,
        path: str | PathLike[str] = "memory_db",
        *,
        llm: ModelChoice = FROM_ENVIRONMENT,
        embeddings: Embeddings | str | None = None,
        rerank: BaseDocumentCompressor | None = None,
        callbacks: Sequence[BaseCallbackHandler] | None = None,
        background: bool = True,
        chat: ChatSettings | None = None,
        learning: LearningSettings | None = None,
        storage: StorageSettings | None = None,
    ) -> None:
        for given, kind in ((chat, ChatSettings), (learning, LearningSettings), (storage, StorageSettings)):
            if not isinstance(given, kind | None):
                raise ConfigurationError(f"Expected {kind.__name__}(...), not {type(given).__name__}.")
        if not isinstance(rerank, BaseDocumentCompressor | None):
            raise ConfigurationError(f"rerank must be a LangChain document compressor, not {type(rerank).__name__}.")
        handlers = () if callbacks is None else callbacks
        if not (isinstance(handlers, Sequence) and all(isinstance(each, BaseCallbackHandler) for each in handlers)):
            raise ConfigurationError("callbacks must be a list of LangChain callback handlers.")
        self.path = _folder(path)
        self.chat_settings = chat or ChatSettings()
        self._learning = learning or LearningSettings()
        self._models = Models(llm, self._learning.llm)
        self._store = Store(self.path, embeddings, storage or StorageSettings())
        self._store.reranker, self._store.callbacks = rerank, tuple(handlers)
        if self._store.read_only:
            self._worker = Worker(self._store, [], background=False)
            return
        upkeep.finish_removals(self._store)
        upkeep.adopt_max_age(self._store)
        jobs: list[Job] = [
            upkeep.Vectors(),
            *([Summarising(self._models, self.chat_settings.buffer_tokens)] if self.can_chat else []),
            Learning(self._models, self._learning),
            Episodes(self._models, self._learning),
            upkeep.Purge(),
            upkeep.Scrubbing(),
            indexing.Indexing(),
            indexing.Opening(),
            indexing.Retrievals(),
        ]
        self._worker = Worker(self._store, jobs, background=background)

    @property
    def can_chat(self) -> bool:
        """Whether there is a language model to chat with."""
        return self._models.can_chat

    @property
    def llm(self) -> "BaseChatModel":
        """The chat model. With none, it raises an error that says how to set one."""
        return self._models.chat

    def user(self, id: str, *, agent: str | None = None, shared: Iterable[str] = ()) -> User:
        """Return a user's memory. An id is any non-empty string, compared exactly.

        With `agent`, what the handle records is kept from other agents, and theirs from it. Its searches also read
        the `shared` memories that it names.
        """
        view, names = limits.optional_label(agent, "The agent"), limits.shared_names(shared)
        store = UserStore(self._store, user_key(limits.user_id(id)), id, view=view, shared=names)
        return User(id, store, self._models, self.chat_settings, self._learning)

    def shared(self, name: str) -> SharedMemory:
        """Return a memory for many users to read. Its name is its own: a user with the same id is someone else."""
        store = UserStore(self._store, shared_key(limits.label(name, "A shared memory's name")), name)
        return SharedMemory(name, store, self._models, self.chat_settings, self._learning)

    def shared_names(self) -> list[str]:
        """Return the names of the shared memories that have anything stored."""
        return self._store.backend.users(shared=True)

    def users(self) -> list[str]:
        """Return the ids of the users who have anything stored."""
        return self._store.backend.users()

    def on_learn(self, subscriber: "Callable[[LearnReport], object]") -> Callable[[], None]:
        """Call a function with the report of each round of learning in this process, and return what stops that.

        It runs in the thread that learned, which may be the background's, so it must not call `learn` or `flush`.
        """
        if not callable(subscriber) or inspect.iscoroutinefunction(subscriber):
            raise InvalidInputError(
                "on_learn takes a plain function of a LearnReport. It would not await an async one."
            )
        return self._store.learned.add(subscriber)

    def _change_marks(self, keys: list[str]) -> dict[str, object]:
        """Map each key to a value that changes when any process writes to its record. None is locked or opened."""
        return dict.fromkeys(keys, "closed") if self._store.database.closed else self._store.backend.change_marks(keys)

    def flush(self) -> list[JobFailure]:
        """Finish the background work now, and return what failed. That stays queued."""
        return self._worker.flush()

    def purge(self) -> None:
        """Remove what has expired from every user now, rather than when each is next due or used."""
        self._store.require_writable()
        for key in self._store.database.listed_keys():
            user = UserStore(self._store, key)
            user.update(user.plan_purge)

    def import_sessions(
        self,
        url: str,
        *,
        user_of: Callable[[str], str | None] | None = None,
        agent: str | None = None,
        sessions: str | Iterable[str] | None = None,
        session_prefix: str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, "ImportReport"]:
        """Import each of LangChain's chat histories in Redis or MongoDB as its own user, and report by user id.

        The id is the session's name, or what `user_of` returns for that name. For None, the session is left out.
        """
        from agent_memory.transfer.histories.sessions import Choice, import_each

        choice = Choice(sessions, session_prefix)
        return import_each(lambda id: self.user(id, agent=agent)._store, url, choice, user_of, progress)

    def backup(self, folder: str | PathLike[str], *, progress: Progress | None = None) -> Path:
        """Copy the store, while it is in use, to a new folder that opens as a store."""
        from agent_memory.transfer.copying import backup

        return backup(self._store, limits.path(folder, "The folder"), progress)

    def doctor(self, *, progress: Progress | None = None) -> "Diagnosis":
        """Check every user's record, and rebuild what is derived from it where that is missing or broken."""
        from agent_memory.transfer.doctor import doctor

        return doctor(self._store, progress)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Spend up to `timeout` seconds on background work, and leave the rest for the next start."""
        if not isinstance(timeout, int | float):
            raise InvalidInputError("timeout must be a number of seconds; `flush()` waits for all of the work.")
        if not self._store.database.closed:
            self._store.vector_stores.rest(math.inf)  # No search is left to open a collection for.
            self._worker.close(timeout)
            self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    ausers = twin(users)
    ashared_names = twin(shared_names)
    aflush = twin(flush)
    apurge = twin(purge)
    aimport_sessions = twin(import_sessions)
    abackup = twin(backup)
    adoctor = twin(doctor)
    aclose = twin(close)


def _folder(path: str | PathLike[str]) -> Path:
    try:
        folder = Path(path).expanduser().resolve()
    except (TypeError, ValueError, OSError, RuntimeError) as error:
        raise ConfigurationError(f"path must name a folder ({error}).") from error
    if folder.is_file():
        raise ConfigurationError(f"{folder} is a file, and a store is a folder. Nothing was changed.")
    return folder
