"""Stage 4: choose what a context shows, within a budget of tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from agent_memory.index.building import text_of
from agent_memory.language.excerpt import narrow
from agent_memory.language.text import PASSAGE_BYTES
from agent_memory.language.tokens import count_tokens
from agent_memory.records import Context, Episode, Exclusion, Fact, Hit, Message
from agent_memory.records.recipes import Recipe
from agent_memory.search import layout, recipes, screening
from agent_memory.search.hits import Scored, conveys
from agent_memory.search.parsing import ParsedQuery
from agent_memory.search.retrieve import Retrieved

FACT_PLACES = 3
_EPISODE_PLACES = 2
_FULL_PLACES = 2
_BRIEF_CHARACTERS, _BRIEFEST_CHARACTERS = 260, 100
_SMALLEST_ENTRY = 8
_MISSES = 8
_DROPPED_PER_REASON = 10


def pack(
    scopes: Sequence[Retrieved], best_first: Iterable[Scored], now: datetime, max_tokens: int, k: int | None
) -> Context:
    """Show the pinned facts, the lasting ones, and at most `k` of the hits that bear on the request."""
    draft = Draft(now, max_tokens)
    for item in (item for scope in scopes for item in scope.essentials.pinned):
        if not draft.put(item):
            draft.drop(item, "no room")
    for budget, standing in (group for scope in scopes for group in scope.essentials.lasting):
        _add_standing(draft, standing, budget)
    if parts := next((scope.parts for scope in scopes if scope.parts), None):
        weights = parts[min(1, len(parts) - 1)].parsed.weights
        _add_ranked(
            draft, _screened(draft, best_first, [part.parsed for scope in scopes for part in scope.parts]), k, weights
        )
    return draft.context()


class Draft:
    """A context that is being filled: the hits chosen so far, and the tokens that are left."""

    def __init__(self, now: datetime, max_tokens: int) -> None:
        self.now = now
        self._max_tokens = max_tokens
        self.left = max_tokens - sum(map(count_tokens, layout.frame(now)))
        self.shown: dict[str, tuple[Scored, Hit, int]] = {}
        self.dropped: dict[str, Hit] = {}
        self._reasons: Counter[Exclusion] = Counter()
        self._headings: set[str] = set()
        self._said: set[tuple[object, ...]] = set()
        self._citing: dict[str, list[str]] = defaultdict(list)

    def put(self, item: Scored, limit: int | None = None) -> bool:
        """Show an item, or show it anew, if that costs no more than `limit` and than is left."""
        hit = item.hit()
        heading = layout.heading(hit, self.now)
        price = count_tokens(layout.entry(hit, self.now))
        cost = price + (0 if heading in self._headings else count_tokens(heading))
        if hit.id in self.shown:
            cost -= self.shown[hit.id][2]
        if cost > (self.left if limit is None else min(limit, self.left)):
            return False
        self.left -= cost
        self._headings.add(heading)
        self._said.add(_saying(item))
        if isinstance(item.record, Fact):
            for source in item.record.sources:
                self._citing[source].append(hit.text)
        self.shown[hit.id] = (item, hit, price)
        self.dropped.pop(hit.id, None)
        return True

    def showing(self, item: Scored) -> Scored | None:
        """Return the version of this item's record that is in the draft, if one is."""
        return self.shown[item.record.id][0] if item.record.id in self.shown else None

    def drop(self, item: Scored, reason: Exclusion) -> bool:
        """Note why an item is left out, and say whether there was still a place to note it."""
        if self._reasons[reason] >= _DROPPED_PER_REASON and "pinned" not in item.signals:
            return False
        if item.record.id not in self.shown:
            self._reasons[reason] += 1
            self.dropped[item.record.id] = replace(item.hit(), reason=reason)
        return True

    def repeats(self, item: Scored) -> bool:
        """Whether the draft already says this: in the same words, or as a fact or the source of one."""
        record = item.record
        if _saying(item) in self._said:
            return True
        if isinstance(record, Message):
            facts = self._citing.get(record.id)
            return bool(facts) and conveys(" ".join(facts or ()), item.text, record.name)
        sources = [self.shown[s][1] for s in record.sources if s in self.shown] if isinstance(record, Fact) else []
        return any(not hit.outdated_at and conveys(hit.text, item.text, hit.name) for hit in sources)

    def context(self) -> Context:
        """Write the draft out. Messages with equal times go in the order of their arrival."""
        order = {hit.id: item.candidate.number for item, hit, _ in self.shown.values() if hit.kind == "message"}
        hits = [hit for _, hit, _ in self.shown.values()]
        while True:
            text = layout.render(sorted(hits, key=lambda hit: order.get(hit.id, -1)), self.now)
            # Entries were priced apart, and tokens can merge or split where they join.
            if (tokens := count_tokens(text)) <= self._max_tokens or not hits:
                shown = tuple(recipes.note(self.shown[hit.id][0], hit, self.now) for hit in hits)
                recipe = Recipe(self.now, getattr(self.now.tzinfo, "key", None), shown)
                return Context(text, tokens, tuple(hits), tuple(self.dropped.values()), recipe=recipe)
            while hits and tokens > self._max_tokens:
                self.dropped[hits[-1].id] = replace(hits[-1], reason="no room")
                tokens -= self.shown[hits.pop().id][2]


def _saying(item: Scored) -> tuple[object, ...]:
    record = item.record
    if not isinstance(record, Message):
        return (record.kind, item.text)
    # An event that is told again on another day has happened again; a standing statement has not.
    return (item.candidate.shared, record.role, record.name, item.text, item.standing or record.at.date())


def _screened(draft: Draft, best_first: Iterable[Scored], queries: Sequence[ParsedQuery]) -> list[Scored]:
    passed = list[Scored]()
    for item in best_first:
        if item.total < screening.floor(parsed := item.found_by or queries[0], passed):
            if not draft.drop(item, "irrelevant") and all(item.total < screening.floor(q, passed) for q in queries):
                break
        elif screening.barely_matches(item, parsed, passed):
            draft.drop(item, "irrelevant")
        elif isinstance(verdict := screening.screen(item, parsed), Scored):
            passed.append(verdict)
        else:
            draft.drop(item, verdict)
    return passed


def _add_standing(draft: Draft, standing: Iterable[Scored], budget: int) -> None:
    """Show standing facts and sentences, best first, in at most `budget` tokens."""
    floor, misses = draft.left - budget, 0
    for item in standing:
        if misses == _MISSES:
            break
        if draft.repeats(item):
            draft.drop(item, "repeated")
        elif not draft.put(_joined(item, draft.showing(item)), draft.left - floor):
            misses += 1
            draft.drop(item, "no room")


def _with_places_for_facts(ranked: Sequence[Scored], k: int | None) -> list[Scored]:
    """Move the best facts up, so that small talk cannot crowd them out, and the surplus of episodes down."""
    facts = [item for item in ranked if isinstance(item.record, Fact)][: FACT_PLACES if k is None else (k + 1) // 2]
    surplus = [item for item in ranked if isinstance(item.record, Episode)][_EPISODE_PLACES:]
    first = list({id(item): item for item in (*ranked[: 0 if k == 1 else 1], *facts)}.values())
    moved = {id(item) for item in (*first, *surplus)}
    return [*first, *(item for item in ranked if id(item) not in moved), *surplus]


def _add_ranked(draft: Draft, ranked: Sequence[Scored], k: int | None, weights: Mapping[str, float]) -> None:
    """Show up to `k` hits, the later ones briefly unless room is left. One long hit does not shut out shorter ones."""
    abridged, count, misses = [], 0, 0
    for item in _with_places_for_facts(ranked, k):
        if count == k or misses >= _MISSES * (1 if draft.left < 4 * _SMALLEST_ENTRY else 5):
            if draft.drop(item, "over k" if count == k else "no room"):
                continue
            break
        earlier = draft.showing(item)
        merely_stands = item.total < item.signals.get("standing", 0.0)
        if earlier and (merely_stands or earlier.text == item.text or isinstance(item.record, Fact)):
            draft.put(replace(earlier, signals=item.signals) if item.total > earlier.total else earlier)
            continue
        if draft.repeats(item):
            draft.drop(item, "repeated")
            continue
        item = replace(item, standing=item.standing and isinstance(item.record, Fact))
        for version in _versions(item, weights, brief=count >= _FULL_PLACES and isinstance(item.record, Message)):
            if draft.put(_joined(version, earlier)):
                count += 1
                if version is not item:
                    abridged.append(_joined(item, earlier))
                break
        else:
            misses += 1
            draft.drop(item, "no room")
    for item in abridged:
        draft.put(item)


def _versions(item: Scored, weights: Mapping[str, float], *, brief: bool) -> Iterator[Scored]:
    """Yield ever shorter ways to show an item. Half a fact may say something else, so a fact is not cut."""
    if not brief:
        yield item
    if isinstance(item.record, Fact):
        return
    spans = item.spans
    while len(spans := spans[: len(spans) // 2]) > 1:
        yield replace(item, spans=spans)
    for limit in (_BRIEF_CHARACTERS,) if brief else (PASSAGE_BYTES, _BRIEF_CHARACTERS, _BRIEFEST_CHARACTERS):
        spans = (narrow(text_of(item.record), item.passage, weights, limit),)
        yield item if spans == item.spans else replace(item, spans=spans)


def _joined(item: Scored, earlier: Scored | None) -> Scored:
    """A message may be there already for a standing sentence, which must stay when more of it is shown."""
    return replace(item, spans=(*earlier.spans, *item.spans), standing=not item.foreign) if earlier else item
