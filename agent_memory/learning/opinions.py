"""Second opinions on a model's answer, from the statement classifier and from the embedder.

The classifier knows less than a capable model, and more than a careless one. It is silent on all but English.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from statistics import fmean
from typing import TypeAlias

from agent_memory.language.identify import understands
from agent_memory.language.requests import classify, in_first_person
from agent_memory.language.statements import Judgement, judge, judge_message
from agent_memory.language.text import Span
from agent_memory.learning.answer import ProposalKind
from agent_memory.learning.quotes import Quote
from agent_memory.operations import UserStore

_SURE, _LIKELY, _UNLIKELY, _HARDLY = 0.9, 0.5, 0.1, 0.002
_REMINDER = re.compile(r"(?:n['’]?t|not|never) (?:ever )?forget", re.IGNORECASE)
NEAR, FAR = 0.28, 0.1

Measure: TypeAlias = Callable[[str, Sequence[str]], float | None]

# Embedders put unrelated texts anywhere from 0 to 0.8 alike, so each is measured against these.
_UNRELATED = ("Has a blue bicycle", "Studied law in Canada", "Wakes early on Sundays", "Dislikes loud restaurants")
_SYNONYMOUS = ("Owns a puppy", "Keeps dogs")
_SUBJECT = re.compile(r"\A(?:the )?user(?:'s)? ", re.IGNORECASE)


class SecondOpinion:
    """The classifier's judgements of quotes. It keeps the texts that it has judged, so it is made for one answer."""

    def __init__(self) -> None:
        self._judged = cache(judge_message)

    def _sentences(self, quote: Quote) -> list[tuple[Span, Judgement]]:
        judged = self._judged(quote.line.text)
        return [((start, end), each) for (start, end), each in judged if start < quote.end and quote.start < end]

    def _of(self, quote: Quote) -> list[Judgement]:
        """Judge the quoted sentences, and the quoted clauses alone: a need may be an aside in a request."""
        return [*(each for _, each in self._sentences(quote)), *judge([quote.clause.text])]

    def someone_elses(self, quote: Quote, *, careless: bool = False) -> bool:
        """Whether the words are in another voice. Unless the model is careless, something must introduce them."""
        said = [each for _, each in self._judged(quote.line.text)]
        introduced = careless or any(each.introduction > _LIKELY or each.foreign > _SURE for each in said)
        return introduced and any(each.foreign > _LIKELY for _, each in self._sentences(quote))

    def tells_nothing(self, quote: Quote) -> bool:
        """Whether the quote is a request or small talk, which says nothing of the user's life."""
        return understands(quote.sentence.text) and all(j.lasting + j.passing < _UNLIKELY for j in self._of(quote))

    def is_chatter(self, quote: Quote) -> bool:
        """Whether it tells nothing, and its sentence does not even mention the user."""
        return self.tells_nothing(quote) and not in_first_person(quote.sentence.text)

    def only_requests(self, quote: Quote) -> bool:
        """Whether it tells nothing, and asks for something, with or without a question mark."""
        return self.tells_nothing(quote) and (quote.asks or classify(quote.sentence.text).remark < _UNLIKELY)

    def may_ask_to_forget(self, quote: Quote, *, careless: bool) -> bool:
        judged = self._of(quote)
        if _REMINDER.search(quote.clause.text):
            return False
        if careless or all(j.lasting + j.passing >= _LIKELY for j in judged):
            return any(j.withdrawal >= _LIKELY for j in judged)
        return not understands(quote.sentence.text) or any(j.withdrawal >= _HARDLY for j in judged)

    def disputes(self, kind: ProposalKind, text: str, quote: Quote, *, careless: bool) -> bool:
        """Whether a fact is hardly of the kind that the model gave it."""
        judged, [worded] = self._of(quote), judge([text])
        if kind == "lasting":
            idle = self.only_requests(quote) or (self.is_chatter(quote) and " " not in quote.sentence.text)
            return (idle and worded.lasting < _UNLIKELY) or any(j.passing >= _LIKELY for j in judged)
        least = _LIKELY if careless else _SURE
        # "I moved to Boston" tells of an event and a lasting detail at once, but a need is never an event.
        return all(j.lasting - (kind == "event") * j.detail >= least for j in (judged[-1], worded))

    def tells_of_something_else(self, quote: Quote) -> bool:
        """Whether the quote is about some other part of the user's life than their needs."""
        return all(j.need < max(_UNLIKELY, j.detail, j.passing) for j in self._of(quote))


def is_need(text: str) -> bool:
    """Whether a fact is a need or a limit, such as an allergy."""
    return judge([text])[0].need >= _LIKELY


def nearness(user: UserStore, text: str, others: Sequence[str]) -> float | None:
    """Return how near the nearest of `others` is: 0 for unrelated, and 1 for the same, whatever the embedder.

    Return None if the embedder knows no synonyms, and so has nothing to add to a comparison of the words.
    """
    vector = cache(lambda words: user.store.query(_SUBJECT.sub("", words)).vector)
    usual = fmean(float(vector(one) @ vector(other)) for one, other in combinations(_UNRELATED, 2))

    def between(one: str, other: str) -> float:
        return (float(vector(one) @ vector(other)) - usual) / max(1 - usual, 1e-6)

    return max(between(text, other) for other in others) if between(*_SYNONYMOUS) >= NEAR else None
