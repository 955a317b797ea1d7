"""How one method did on one case."""

import re
import unicodedata
from dataclasses import dataclass

from agent_memory.evaluation.answers import Answer
from agent_memory.evaluation.cases import Case
from agent_memory.evaluation.methods import Method, Prompt
from agent_memory.evaluation.storing import StoredChat

_ENOUGH_WORDS = 25


@dataclass(frozen=True)
class Score:
    """`recall` and `in_prompt` are shares of the evidence. `unshown`, `missing` and `leaked` are what was wrong."""

    case: Case
    prompt: Prompt
    recall: float | None
    unshown: tuple[str, ...]
    missing: tuple[str, ...]
    leaked: tuple[str, ...]
    answer: Answer | None = None

    @property
    def in_prompt(self) -> float | None:
        return 1 - len(self.unshown) / len(self.case.evidence) if self.case.evidence else None

    @property
    def too_long(self) -> bool:
        return self.case.tokens_at_most is not None and self.prompt.tokens > self.case.tokens_at_most

    @property
    def passed(self) -> bool | None:
        """Whether every check held, or None if there was none to make."""
        if not (self.case.checks_context or self.answer):
            return None
        wrong = self.unshown or self.missing or self.leaked or self.too_long
        return not wrong and (self.answer is None or self.answer.right is True)


def score(store: StoredChat, method: Method, case: Case, k: int, max_tokens: int) -> Score:
    prompt = method.prompt(case, max_tokens if case.max_tokens is None else case.max_tokens)
    text, present = folded(prompt.text), _words(prompt.text)

    def is_shown(label: str) -> bool:
        """A long memory may be shown in part: half of its distinct words, or 25 of them."""
        memory = store.by_label[label]
        own = _words(memory.text)
        return memory.record.id in prompt.cited and len(own & present) >= min(_ENOUGH_WORDS, len(own) / 2)

    return Score(
        case=case,
        prompt=prompt,
        recall=recall_at(store, method, case, k),
        unshown=tuple(label for label in sorted(case.evidence) if not is_shown(label)),
        missing=tuple(words for words in case.must if folded(words) not in text),
        leaked=tuple(words for words in case.must_not if folded(words) in text),
    )


def recall_at(store: StoredChat, method: Method, case: Case, k: int) -> float | None:
    if not case.evidence:
        return None
    found = method.ranking(case, k)
    return sum(store.by_label[label].record.id in found for label in case.evidence) / len(case.evidence)


def folded(text: str) -> str:
    """Make text compare alike whatever its case, and however its accents were saved."""
    return unicodedata.normalize("NFC", text).casefold()


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
