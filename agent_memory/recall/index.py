"""One user's memories, ranked in memory by meaning and keywords."""

from collections.abc import Iterable, Sequence

from agent_memory.encoded import Encoded
from agent_memory.recall.encoding import Query
from agent_memory.recall.scope import Scope
from agent_memory.recall.text import terms
from agent_memory.records import Context, Fact, Hit, Message, Note
from agent_memory.tokens import count_tokens


class Index:
    def __init__(self) -> None:
        self._items: dict[str, tuple[Message | Note, Encoded]] = {}

    def add_messages(self, batch: Sequence[tuple[Message, Encoded]]) -> None:
        self._items.update({pair[0].id: pair for pair in batch if pair[0].role != "system"})

    def put_notes(self, batch: Sequence[tuple[Note, Encoded]]) -> None:
        self._items.update({pair[0].id: pair for pair in batch})

    def drop_notes(self, ids: Iterable[str]) -> None:
        for note_id in ids:
            self._items.pop(note_id, None)

    def search(self, query: Query, scope: Scope, k: int) -> list[Hit]:
        asked, hits = set(terms(query.text)), []
        for item, encoded in self._items.values():
            topic = getattr(item, "topic", None)
            if item.id in scope.exclude or not scope.allows(item.kind) or scope.topic not in (None, topic):
                continue
            cosines = encoded.vectors @ query.vector
            start, end = encoded.spans[cosines.argmax()]
            text = (item.content if isinstance(item, Message) else item.text)[start:end]
            signals = {
                "meaning": 0.35 * (1 + min(1.0, float(cosines.max()))),
                "keywords": 0.3 * len(asked.intersection(terms(text))) / max(1, len(asked)),
            }
            sources = (item.id,) if isinstance(item, Message) else getattr(item, "sources", ())
            pinned = isinstance(item, Fact) and item.pinned
            score = sum(signals.values())
            hits.append(Hit(item.id, item.kind, text, score, item.at, sources, signals, topic=topic, pinned=pinned))
        return sorted(hits, key=lambda hit: -hit.score)[:k]

    def context(self, query: Query, scope: Scope, max_tokens: int, k: int | None = None) -> Context:
        hits = self.search(query, scope, len(self._items))
        text, shown, dropped = "", [], []
        for hit in [hit for hit in hits if hit.pinned] + [hit for hit in hits if not hit.pinned][: k or 50]:
            longer = f"{text}- {hit.at:%Y-%m-%d}: {hit.text}\n"
            if count_tokens(longer) <= max_tokens:
                text = longer
                shown.append(hit)
            else:
                dropped.append(hit)
        return Context(text, count_tokens(text), tuple(shown), tuple(dropped))
