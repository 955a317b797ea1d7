"""A LangGraph store whose values live in each user's own record."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    get_text_at_path,
    validate_op_namespace,
)

from agent_memory import records
from agent_memory.errors import ConfigurationError, InvalidInputError
from agent_memory.integrations.namespaces import NamespaceTemplate
from agent_memory.integrations.scope import NotStoredError, Scope
from agent_memory.memory import Memory
from agent_memory.operations.notes.items import Items
from agent_memory.records import limits, where
from agent_memory.runtime.threads import in_thread
from agent_memory.user import User

Labels = tuple[str, ...]


class MemoryStore(BaseStore):
    """`namespace` is a template, such as `("memories", "{user_id}")`, that every namespace must start with.

    A search matches the `fields` of a value, given as LangGraph's paths; by default, all of its strings and numbers.
    `agent`, `shared` and `from_run` are as in the middleware. A shared memory's items appear, to be read only, under
    each user's namespace.
    """

    def __init__(
        self,
        memory: Memory,
        namespace: Sequence[str],
        *,
        fields: Sequence[str] | None = None,
        agent: str | None = None,
        shared: Iterable[str] | None = None,
        from_run: Iterable[str] | None = None,
    ) -> None:
        if not isinstance(memory, Memory):
            raise ConfigurationError(f"MemoryStore takes a Memory, not {type(memory).__name__}.")
        self.memory, self._template = memory, NamespaceTemplate(namespace)
        self._fields = [fields] if isinstance(fields, str) else fields
        self._scope = Scope.of(agent=agent, shared=shared, from_run=from_run)

    def namespace(self, user_id: str, *labels: str) -> Labels:
        """Return a user's namespace, with the id encoded and any further labels after it."""
        return (*self._template.join(user_id, self._template.labels), *labels)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run operations in order, once all of their namespaces, keys and values have been accepted."""
        checked = [self._check(op) for op in ops]
        return [operation() for operation in checked]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_thread(self.batch, list(ops))

    def _check(self, op: Op) -> Callable[[], Result]:
        validate_op_namespace(op)
        if isinstance(op, GetOp | PutOp):
            user, labels = self._owner(op.namespace, writing=isinstance(op, PutOp))
            limits.text(op.key, "The key", limits.LABEL, blank=True)
            if isinstance(op, GetOp):
                return partial(self._get, user, labels, op.key)
            if op.ttl is not None:
                raise InvalidInputError("This store has no ttl; set StorageSettings(max_age=...). Nothing was changed.")
            value = None if op.value is None else _json(op.value)
            return partial(self._put, user, labels, op._replace(value=value))
        if not isinstance(op, SearchOp | ListNamespacesOp):
            raise InvalidInputError(f"{type(op).__name__} is not a store operation. Nothing was changed.")
        start = limits.count(op.offset, "offset", sys.maxsize, least=0)
        page = slice(start, start + limits.count(op.limit, "limit", sys.maxsize, least=0))
        if isinstance(op, SearchOp):
            where.check(op.filter)
            return partial(self._search, *self._owner(op.namespace_prefix, prefix=True), op, page)
        prefix = next((c.path for c in op.match_conditions or () if c.match_type == "prefix"), ())
        return partial(self._list, self._owner(prefix, prefix=True)[0], op, page)

    def _owner(self, namespace: Sequence[str], *, prefix: bool = False, writing: bool = False) -> tuple[User, Labels]:
        user_id, labels = self._template.split(namespace, prefix=prefix)
        for label in labels:
            limits.label(label, "A namespace's label")
        scope = self._scope.in_run(user_id)
        if writing and not scope.store:
            raise NotStoredError
        # A prefix that ends at the user still means this store's items only.
        return scope.user(self.memory, user_id), max(labels, self._template.labels, key=len)

    def _sources(self, user: User) -> list[tuple[Labels, Items]]:
        """Return the user's items and then each shared memory's, with the labels that go before their namespaces."""
        return [((), user.items), *((self._template.labels, self.memory.shared(name).items) for name in user.shared)]

    def _find(self, user: User, labels: Labels, query: str | None = None) -> list[tuple[records.Item, float | None]]:
        """Return the items under a prefix. Each hides those of later sources that have its namespace and key."""
        found: list[tuple[records.Item, float | None]] = []
        for start, items in self._sources(user):
            prefix, hidden = labels[len(start) :], {(item.namespace, item.key) for item, _ in found}
            scored = items.search(query, prefix) if query else [(item, None) for item in items.list(prefix)]
            placed = [(replace(item, namespace=(*start, *item.namespace)), score) for item, score in scored]
            found += [(item, score) for item, score in placed if (item.namespace, item.key) not in hidden]
        return sorted(found, key=lambda pair: (pair[1] is None, -(pair[1] or 0)))

    def _get(self, user: User, labels: Labels, key: str) -> Item | None:
        found = (items.get(labels[len(start) :], key) for start, items in self._sources(user))
        item = next((replace(item, namespace=labels) for item in found if item), None)
        return Item(**self._fields_of(user, item)) if item else None

    def _put(self, user: User, labels: Labels, op: PutOp) -> None:
        if op.value is None:
            user.items.delete(labels, op.key)
            return
        paths = self._fields if op.index is None else op.index or ()
        text = None if paths is None else "\n".join(t for path in paths for t in get_text_at_path(op.value, path))
        user.items.put(labels, op.key, op.value, text=text)

    def _search(self, user: User, labels: Labels, op: SearchOp, page: slice) -> list[SearchItem]:
        found = [pair for pair in self._find(user, labels, op.query) if where.matches(pair[0].value, op.filter or {})]
        return [SearchItem(**self._fields_of(user, item), score=score) for item, score in found[page]]

    def _list(self, user: User, op: ListNamespacesOp, page: slice) -> list[Labels]:
        every = {self._template.join(user.id, item.namespace) for item, _ in self._find(user, self._template.labels)}
        found = {
            labels[: op.max_depth] for labels in every if all(_meets(labels, c) for c in op.match_conditions or ())
        }
        return sorted(found)[page]

    def _fields_of(self, user: User, item: records.Item) -> dict[str, Any]:
        return {
            "namespace": self._template.join(user.id, item.namespace),
            "key": item.key,
            "value": item.value,
            "created_at": item.at,
            "updated_at": item.updated_at,
        }


def _json(value: Any) -> dict[str, Any]:
    return limits.json_object(dict(value) if hasattr(value, "keys") else value, "The value", limits.DOCUMENT)


def _meets(labels: Labels, condition: MatchCondition) -> bool:
    length = len(condition.path)
    if length > len(labels):
        return False
    part = labels[:length] if condition.match_type == "prefix" else labels[len(labels) - length :]
    return all(wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True))
