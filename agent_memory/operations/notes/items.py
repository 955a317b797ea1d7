"""JSON values that an agent keeps by namespace and key."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from agent_memory.embeddings import patience
from agent_memory.errors import InvalidInputError
from agent_memory.operations import UserStore, vectors
from agent_memory.operations.notes.saving import save
from agent_memory.records import Item, limits
from agent_memory.records.display import Table
from agent_memory.runtime import clock
from agent_memory.storage import Record, digest


class Items:
    """Items are exported and erased with their user. `recall` and `context` never show them."""

    def __init__(self, user: UserStore) -> None:
        self._store = user

    def put(self, namespace: Sequence[str], key: str, value: Mapping[str, Any], *, text: str | None = None) -> Item:
        """Store or replace a value. `search` matches `text`: by default, the value's strings and numbers."""
        labels, item_id = address(namespace, key, agent := self._store.agent)
        copy = limits.json_object(dict(value) if isinstance(value, Mapping) else value, "The value", limits.DOCUMENT)
        text = words_of(copy) if text is None else limits.text(text, "The text", limits.DOCUMENT, blank=True)

        def put(record: Record) -> Item:
            old, now = _find(record, item_id), clock.now()
            item = Item(item_id, labels, key, copy, old.at if old else now, now, text, agent)
            compact = not record.notes.leave_no_copies([item_id])
            record.notes.put([item])
            vectors.expect(record)
            if compact:
                record.scrub()
            return item

        return save(self._store, "value", put)

    def get(self, namespace: Sequence[str], key: str) -> Item | None:
        return self._store.read(_lookup, namespace, key)

    def delete(self, namespace: Sequence[str], key: str) -> bool:
        """Remove a value from every read and from the disk, and say whether there was one."""
        return self._store.update(_delete, namespace, key)

    def list(self, prefix: Sequence[str] = ()) -> Table[Item]:
        """Return the items whose namespace starts with `prefix`, in the order that they were first stored."""
        labels = _labels(prefix)
        every = self._store.read(lambda record: _unhidden(record.agent, record.notes.all(Item)))
        return Table(sorted((item for item in every if _under(item, labels)), key=lambda item: (item.at, item.id)))

    def search(
        self, query: str, prefix: Sequence[str] = (), *, where: Callable[[Item], bool] | None = None
    ) -> Sequence[tuple[Item, float | None]]:
        """Return the items under `prefix`, each with the cosine of its nearest passage, best first.

        Those with no text come last, with no score.
        """
        labels = _labels(prefix)
        with patience.unlimited():
            asked = self._store.store.query(limits.text(query, "The query", limits.QUERY, blank=True)).vector
        vectors.embed_notes(self._store)
        stored = self._store.read(lambda record: list(record.notes.encoded_items()))
        shown = {item.id for item in _unhidden(self._store.agent, [item for item, _ in stored])}
        scored = [
            (item, min(1.0, float((encoded.vectors @ asked).max())) if encoded and item.text.strip() else None)
            for item, encoded in stored
            if item.id in shown and _under(item, labels) and (where is None or where(item))
        ]
        return sorted(scored, key=lambda pair: (pair[1] is None, -(pair[1] or 0), pair[0].at, pair[0].id))


def words_of(value: object) -> str:
    """Return the strings and numbers in a JSON value. Its keys and braces would make all values look alike."""
    return "\n".join(_leaves(value))


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def address(namespace: Sequence[str], key: str, agent: str | None = None) -> tuple[tuple[str, ...], str]:
    labels = _labels(namespace)
    whose = ("", agent) if agent else ()  # No namespace has an empty label.
    return labels, f"item-{digest(*whose, *labels, limits.text(key, 'The key', limits.LABEL, blank=True))}"


def _labels(namespace: object) -> tuple[str, ...]:
    if isinstance(namespace, str) or not isinstance(namespace, Iterable):
        raise InvalidInputError('A namespace must be a tuple of strings, such as ("notes",). Nothing was changed.')
    return tuple(limits.label(label, "A namespace's label") for label in namespace)


def _find(record: Record, item_id: str) -> Item | None:
    found = record.notes.get([item_id]).get(item_id)
    return found if isinstance(found, Item) else None


def _lookup(record: Record, namespace: Sequence[str], key: str) -> Item | None:
    """An agent's own value comes before a common one."""
    found = (_find(record, address(namespace, key, agent)[1]) for agent in dict.fromkeys([record.agent, None]))
    return next(filter(None, found), None)


def _unhidden(agent: str | None, items: Sequence[Item]) -> Sequence[Item]:
    own = {(item.namespace, item.key) for item in items if agent and item.agent}
    return [item for item in items if item.agent or (item.namespace, item.key) not in own]


def _delete(record: Record, namespace: Sequence[str], key: str) -> bool:
    if found := _lookup(record, namespace, key):
        item_id = found.id
        compact = not record.notes.leave_no_copies([item_id])
        record.notes.delete([item_id])
        record.bury([item_id])  # An old export must not bring it back; `put` can still use the key.
        if compact:
            record.scrub()
    record.finish_scrubbing()
    return found is not None


def _under(item: Item, prefix: tuple[str, ...]) -> bool:
    return item.namespace[: len(prefix)] == prefix
