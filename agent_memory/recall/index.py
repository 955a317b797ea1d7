"""One user's memories, held in memory for ranking. It does no I/O, and its caller does the locking."""

from collections.abc import Iterable, Sequence

from agent_memory.encoded import Encoded
from agent_memory.recall import essentials, hits, packing, probe, ranking
from agent_memory.recall.encoding import Query
from agent_memory.recall.notebook import Notebook
from agent_memory.recall.scope import Scope
from agent_memory.recall.table import Transcript
from agent_memory.records import Context, Hit, Message, Note

_TOKENS_PER_HIT = 20
_TOKENS_PER_STATEMENT = 10


class Index:
    def __init__(self) -> None:
        self._messages = Transcript()
        self._notebook = Notebook()

    def add_messages(self, batch: Sequence[tuple[Message, Encoded]]) -> None:
        """Append messages in the order of their arrival. System messages are never recalled."""
        self._messages.extend([pair for pair in batch if pair[0].role != "system" and pair[0].content.strip()])

    def put_notes(self, batch: Sequence[tuple[Note, Encoded]]) -> None:
        """Add current notes, or replace them by id."""
        self._notebook.put(batch)

    def drop_notes(self, ids: Iterable[str]) -> None:
        self._notebook.drop(ids)

    def candidates(self, query: Query, scope: Scope, k: int) -> ranking.Candidates | None:
        """Return the memories that compete for `k` places, with their signals before they are weighed."""
        asked = probe.read(query, scope, self._messages, self._notebook.table)
        return ranking.gather(self._messages, self._notebook, asked, k)

    def search(self, query: Query, scope: Scope, k: int) -> list[Hit]:
        """Return the best `k` memories, best first."""
        if k <= 0 or (candidates := self.candidates(query, scope, k)) is None:
            return []
        return [item.hit(scope) for item in hits.distinct(candidates, k)]

    def context(self, query: Query, scope: Scope, max_tokens: int, k: int | None = None) -> Context:
        """Pack pinned facts, standing facts and the best hits, at most `k` of those, into `max_tokens`."""
        page = packing.Page(scope, max_tokens)
        packing.add_pinned(page, essentials.pinned(self._notebook, scope))
        if candidates := self.candidates(query, scope, max_tokens // _TOKENS_PER_HIT if k is None else k):
            asked = candidates.probe
            budget = int(max_tokens * (packing.STANDING_SHARE if asked.forward else packing.LOOK_UP_STANDING_SHARE))
            standing = essentials.standing(candidates, self._notebook, 20 + budget // _TOKENS_PER_STATEMENT)
            packing.add_standing(page, standing, budget)
            weights = dict(zip(asked.terms, asked.term_weights.tolist(), strict=True))
            packing.add_ranked(page, list(hits.ranked(candidates)), k, weights)
        return page.context(self._messages.numbers)
