"""One user's memory as a LangChain retriever."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, cast

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import InstanceOf, StrictBool

from agent_memory.errors import InvalidInputError
from agent_memory.integrations.scope import Scope, narrowed
from agent_memory.operations.messages.conversion import to_document
from agent_memory.records import Kind, Role
from agent_memory.runtime.threads import twin
from agent_memory.search.filters import Filter, Filters
from agent_memory.user import User


class MemoryRetriever(BaseRetriever):
    """Returns what `user.recall` does, as documents.

    `invoke(query, k=3)` overrides `k` for one call, and can add filters. It cannot undo those that are set here.
    """

    user: InstanceOf[User]
    k: int = 10
    kinds: Sequence[Kind] | None = None
    topic: str | None = None
    roles: Sequence[Role] | None = None
    where: Mapping[str, Any] | None = None
    session: str | None = None
    since: datetime | str | None = None
    until: datetime | str | None = None
    min_score: float = 0.0
    store: StrictBool = True

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, k: int | None = None, **more: Any
    ) -> list[Document]:
        # A chain is no agent's run, so a retriever takes a scope only from the agent that calls it as a tool.
        user, scope = Scope.of(where=self.where, store=self.store, from_run=()).bound(self.user)
        more.pop("verbose", None)  # LangChain's own option.
        filters = self._filters(scope, more)
        hits = user.recall(query, k=self.k if k is None else k, min_score=self.min_score, store=scope.store, **filters)
        return [to_document(hit) for hit in hits]

    def _filters(self, scope: Scope, more: Any) -> Filters:
        where = narrowed(scope.where, Filter.of(**more).where)
        own = {name: value for name in Filters.__annotations__ if (value := getattr(self, name)) is not None}
        added = {name: value for name, value in more.items() if value is not None and name != "where"}
        if twice := sorted(added.keys() & own.keys()):
            raise InvalidInputError(f"This retriever already sets {', '.join(twice)}. Nothing was read.")
        return cast("Filters", {**own, **added, "where": where})

    _aget_relevant_documents = twin(_get_relevant_documents)  # type: ignore[arg-type]
