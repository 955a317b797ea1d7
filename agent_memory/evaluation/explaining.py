"""Why a case failed: where what is missing went, and what let the rest in."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from agent_memory.errors import NotFoundError
from agent_memory.evaluation.methods import Ours
from agent_memory.evaluation.scoring import Score, folded
from agent_memory.evaluation.storing import Stored, StoredChat
from agent_memory.records import Context, Exclusion, Fact, Hit

_DEPTH = 100
_QUOTED = 90
_EXPLAINED = 3
_REASONS: dict[Exclusion, str] = {
    "irrelevant": "it scored too low for this question",
    "passed": "it tells of a state that has passed",
    "someone else's": "it was taken for another person's words",
    "repeated": "it adds nothing to what is shown",
    "outdated": "a later version has replaced it",
    "over k": "too many better hits came first",
    "no room": "better hits filled the budget",
}


@dataclass(frozen=True)
class Problem:
    """One failed check: the words or the id that it was about, and `why`, as a sentence."""

    check: Literal["evidence", "must", "must_not", "tokens_at_most", "answer"]
    subject: str
    why: str

    def __str__(self) -> str:
        opening = {
            "evidence": f"Missing the evidence {self.subject!r}.",
            "must": f"Missing {self.subject!r}.",
            "must_not": f"Leaked {self.subject!r}.",
            "tokens_at_most": f"Over {self.subject} tokens.",
            "answer": f"Expected the answer {self.subject!r}.",
        }
        return f"{opening[self.check]} {self.why}"


def wrong_answer(score: Score) -> Iterator[Problem]:
    if (answer := score.answer) and not answer.right:
        why = f"It could not be scored. {answer.error}" if answer.error else f"The model said {answer.text!r}."
        yield Problem("answer", score.case.answer, why)


def idle_exclusions(store: StoredChat, score: Score) -> list[str]:
    """Return the `must_not` words that nothing in the chat holds. They are likely to be misspelt."""
    absent = (words for words in score.case.must_not if words not in score.leaked)
    return [words for words in absent if not any(folded(words) in folded(each.text) for each in store.memories)]


class Explanation:
    """Looks into our context for one case, while its store is open."""

    def __init__(self, store: StoredChat, score: Score) -> None:
        self._store, self._score, self._case = store, score, score.case
        self._context = score.prompt.context or Context("", 0)

    def problems(self) -> Iterator[Problem]:
        score = self._score
        for label in score.unshown:
            yield Problem("evidence", label, self._fate(self._store.by_label[label]))
        for words in score.missing:
            yield Problem("must", words, self._missing(words))
        for words in score.leaked:
            yield Problem("must_not", words, self._leaked(words))
        if score.too_long:
            largest = sorted(self._context.hits, key=lambda hit: -len(hit.text))
            why = f"The context has {score.prompt.tokens:,}. {self._shown(largest)}"
            yield Problem("tokens_at_most", f"{self._case.tokens_at_most:,}", why)

    @cached_property
    def _ranked(self) -> dict[str, tuple[int, Hit]]:
        return {hit.id: (rank, hit) for rank, hit in enumerate(Ours(self._store).hits(self._case, _DEPTH), 1)}

    def _missing(self, words: str) -> str:
        holders = [each for each in self._store.memories if folded(words) in folded(each.text)]
        if not holders:
            learned = [hit for hit in self._context.dropped if folded(words) in folded(hit.text)]
            if learned:
                return f"{_name(learned[0].kind, None, learned[0].text, words)} {_dropped(learned[0])}."
            return "Nothing in this chat has these words. Check their spelling."
        holders.sort(key=lambda each: self._ranked.get(each.record.id, (_DEPTH + 1,))[0])
        return " ".join(self._fate(each, words) for each in holders[:_EXPLAINED])

    def _fate(self, memory: Stored, words: str = "") -> str:
        name = _name(memory.record.kind, memory.label, memory.text, words)
        return f"{name} {memory.hidden_from(self._case) or self._left_out(memory.record.id)}."

    def _left_out(self, memory_id: str) -> str:
        for hit in self._context.hits:
            if hit.id == memory_id:
                return f"is shown only in part, or with a secret masked: {_quoted(hit.text)}"
        for hit in self._context.dropped:
            if hit.id == memory_id:
                return _dropped(hit)
        current = None
        with suppress(NotFoundError):
            current = self._store.asker(self._case).get(memory_id)
        if current is None or (isinstance(current, Fact) and current.until and memory_id not in self._ranked):
            return "has ended, or was replaced by a later one"
        if getattr(current, "withdrawn_at", None):
            return "was withdrawn, as the model took it that the user asked for that"
        if memory_id not in self._ranked:
            return f"is not among the best {_DEPTH} hits"
        rank, hit = self._ranked[memory_id]
        return f"came too late for the context, at rank {rank} with a score of {hit.score:.2f}"

    def _leaked(self, words: str) -> str:
        holders = [hit for hit in self._context.hits if folded(words) in folded(hit.text)]
        return self._shown(holders, words) or "They are in the context's own headings, names or dates."

    def _shown(self, hits: Iterable[Hit], words: str = "") -> str:
        labels = {each.record.id: each.label for each in self._store.memories}
        sentences = []
        for hit in list(hits)[:_EXPLAINED]:
            why = (
                "it is pinned"
                if hit.pinned
                else "it counts as lasting"
                if hit.standing
                else f"it scored {hit.score:.2f}"
            )
            sentences.append(f"{_name(hit.kind, labels.get(hit.id), hit.text, words)} is shown because {why}.")
        return " ".join(sentences)


def _dropped(hit: Hit) -> str:
    return f'was dropped as "{hit.reason}": {_REASONS[hit.reason or "irrelevant"]} (score {hit.score:.2f})'


def _name(kind: str, label: str | None, text: str, words: str) -> str:
    return f"{f'{kind.capitalize()} {label}' if label else f'The {kind}'} ({_quoted(text, words)})"


def _quoted(text: str, words: str = "") -> str:
    """Quote as much as fits on a line, from a little before `words`."""
    start = max(0, min(folded(text).find(folded(words)) - _QUOTED // 3, len(text) - _QUOTED))
    return repr(f"{'…' * bool(start)}{text[start : start + _QUOTED]}{'…' * (start + _QUOTED < len(text))}")
