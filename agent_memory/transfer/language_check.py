"""Whether the languages of a store's text suit its embedder."""

import re
from collections import Counter
from collections.abc import Sequence

from agent_memory.embeddings.embedders import DEFAULT, MULTILINGUAL
from agent_memory.embeddings.multilingual import HOW_TO_INSTALL, LANGUAGES
from agent_memory.language.identify import is_english, other_languages
from agent_memory.records import Fact, Knowledge
from agent_memory.storage import Record

_ENGLISH_ONLY = re.compile(r"all-(?:MiniLM|mpnet)|-en\b|english", re.IGNORECASE)
_LATEST, _SAMPLE, _SHORTEST = 400, 100, 12
# A quoted phrase or a request for a translation does not make someone a writer of that language.
_LEAST_TEXTS, _LEAST_SHARE = 3, 0.25
_SURELY_ENGLISH = 200
_NAMED = 5


def sample(record: Record) -> list[str]:
    """Return some of a user's latest messages, and some of their facts and knowledge."""
    said = [message.content for message in record.messages.by_time(None, _LATEST, None) if message.role == "user"]
    noted = [note.text for note in record.notes.everything() if isinstance(note, Fact | Knowledge)]
    return [text for texts in (said, noted) for text in texts[:: len(texts) // _SAMPLE + 1]]


class LanguageCheck:
    """A tally of the languages in which a store's users write."""

    def __init__(self, embedder: str) -> None:
        self._embedder = embedder
        self._writers = Counter[str]()
        self._english = self._other = 0

    @property
    def applies(self) -> bool:
        """Whether we know which languages the embedder reads."""
        return self._embedder == MULTILINGUAL or bool(_ENGLISH_ONLY.search(self._embedder))

    def count(self, texts: Sequence[str]) -> None:
        """Take in the `sample` of one user."""
        texts = [text for text in texts if len(text.encode(errors="replace")) >= _SHORTEST]
        found = Counter(codes[0] for codes in map(other_languages, texts) if codes)
        self._english += sum(map(is_english, texts))
        self._other += found.total()
        if found.total() >= max(_LEAST_TEXTS, _LEAST_SHARE * len(texts)):
            self._writers[found.most_common(1)[0][0]] += 1

    def advice(self) -> str | None:
        if self._embedder != MULTILINGUAL:
            return self._unread(self._writers, "reads only English") if self._writers else None
        if unknown := Counter({code: count for code, count in self._writers.items() if code not in LANGUAGES}):
            return self._unread(unknown, "was not trained on those")
        if self._english >= _SURELY_ENGLISH and not self._other:
            return (
                f"The text that was checked is all in English, which {DEFAULT} ranks better and faster than the "
                f"multilingual embedder. If it will stay so, run: agent-memory reindex --embeddings {DEFAULT}"
            )
        return None

    def _unread(self, writers: Counter[str], limit: str) -> str:
        codes = ", ".join(code for code, _ in writers.most_common(_NAMED))
        who = "1 user has" if writers.total() == 1 else f"{writers.total():,} users have"
        way_out = f"{HOW_TO_INSTALL}. Then run: agent-memory reindex --embeddings {MULTILINGUAL}"
        if LANGUAGES.isdisjoint(writers):
            way_out = "Choose a model that reads them, and run: agent-memory reindex --embeddings PROVIDER:MODEL"
        return (
            f"{who} much text in other languages ({codes}), and the store's embedder, {self._embedder}, {limit}. "
            f"That text is found mostly by its exact words until you switch embedders. {way_out}"
        )
