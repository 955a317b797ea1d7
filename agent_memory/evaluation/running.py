"""Running cases: all of them for a report, or one at a time in a test."""

import unittest
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeAlias
from zoneinfo import ZoneInfo

from langchain_core.documents import BaseDocumentCompressor
from langchain_core.embeddings import Embeddings

from agent_memory.embeddings import embedders
from agent_memory.errors import ConfigurationError, InvalidInputError, ModelError
from agent_memory.evaluation import answers, explaining
from agent_memory.evaluation.cases import Case, Chat
from agent_memory.evaluation.methods import OURS, PLAIN, Baseline, Method, Ours, by_cosine
from agent_memory.evaluation.reading import Source, read
from agent_memory.evaluation.report import Report, Result
from agent_memory.evaluation.scoring import score
from agent_memory.evaluation.storing import StoredChat, stored
from agent_memory.learning.report import LearningError, LearnReport
from agent_memory.providers.models import Models
from agent_memory.records import limits
from agent_memory.records.reports import Progress
from agent_memory.settings import LearningSettings
from agent_memory.testing import FakeEmbeddings, ScriptedLearner

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

Baselines: TypeAlias = Callable[[StoredChat, Embeddings], Mapping[str, Method]]
_CALLS_AT_ONCE = 4


def plain_top_k(store: StoredChat, embeddings: Embeddings) -> dict[str, Method]:
    return {PLAIN: Baseline(store, partial(by_cosine, embeddings))}


@dataclass(frozen=True)
class Calls:
    """The model calls that a run takes. Learning takes more if it has to ask again."""

    learning: int = 0
    answers: int = 0

    def __str__(self) -> str:
        return (
            f"Model calls: about {self.learning + self.answers:,}, of which {self.learning:,} to learn and "
            f"{self.answers:,} to write and mark answers."
        )


class Evaluation:
    """The cases of a file, and the settings to score them with. Each chat gets a temporary store of its own.

    `source` is a YAML, JSON or JSON Lines file, or the list that one would hold. No model is called unless `llm` or
    `learning` names one. `llm` learns and answers, and `judge` marks its answers. `max_tokens` and `now` are for the
    cases that give none. `with_facts` also stores the facts that cite messages. `baselines=None` scores only ours.
    """

    def __init__(
        self,
        source: Source,
        *,
        embeddings: Embeddings | str | None = None,
        llm: "BaseChatModel | str | None" = None,
        judge: "BaseChatModel | str | None" = None,
        k: int = 10,
        max_tokens: int = 1000,
        now: datetime | str | None = None,
        with_facts: bool = False,
        rerank: BaseDocumentCompressor | None = None,
        learning: LearningSettings | None = None,
        baselines: Baselines | None = plain_top_k,
    ) -> None:
        if judge is not None and llm is None:
            raise ConfigurationError("A judge marks a model's answers, so name that model too, with llm= or --llm.")
        self.k = limits.count(k, "k", limits.K)
        self.max_tokens = limits.count(max_tokens, "max_tokens", limits.CONTEXT_TOKENS, least=0)
        self.chats = read(source, now)
        self._chat_of = {case: chat for chat in self.chats for case in chat.questions}
        self._embeddings, self._rerank, self._baselines, self._with_facts = embeddings, rerank, baselines, with_facts
        self._learning = learning or LearningSettings()
        self._models = Models(llm, self._learning.llm)
        self._judge = self._models if judge is None else Models(judge)
        self._checked: dict[Case, Result] = {}

    @property
    def cases(self) -> list[Case]:
        return list(self._chat_of)

    @cached_property
    def embeddings(self) -> Embeddings:
        return embedders.resolve(self._embeddings, {})

    def calls(self) -> Calls:
        """Count the calls that `run` will make, by rehearsing it with a scripted model and the fake embedder."""
        if not self._models.serves(None):
            return Calls()
        learning = answered = 0
        for chat in self.chats:
            settings, fake = replace(self._learning, llm=ScriptedLearner()), FakeEmbeddings()
            with stored(chat, with_facts=self._with_facts, embeddings=fake, learning=settings) as store:
                learning += store.user.learn().calls
                if asked := sum(map(self._is_answered, chat.questions)):
                    answered += asked * (1 + len(self._baselines(store, fake) if self._baselines else ()))
        return Calls(learning, answers.CALLS * answered)

    def run(self, progress: Progress | None = None) -> Report:
        """Score every case, with this library and with the baselines."""
        total = sum(map(self._steps, self.chats)) + sum(map(self._is_answered, self.cases))
        results, learned, done = list[Result](), list[LearnReport](), 0

        def show(steps: int) -> None:
            if progress:
                progress(done + steps, total)

        for chat in self.chats:
            found, learning = self._search(chat, self._baselines, show)
            learned += [learning] if learning else []
            done += self._steps(chat)
            with ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
                for result in pool.map(self._answer, found):
                    results.append(result)
                    done += self._is_answered(result.case)
                    show(0)
        own = (warning for result in results for warning in result.warnings)
        return Report(tuple(results), tuple(learned), (*self._left_aside(), *own))

    def check(self, case: Case) -> Result:
        """Raise an `AssertionError` that explains the case's failure, or skip a test that has nothing to check.

        Its chat is stored and learned from once, whatever the order of the tests. No baseline is run.
        """
        __tracebackhide__ = True
        if case not in self._chat_of:
            raise InvalidInputError("check() takes one of this evaluation's own `cases`.")
        if case not in self._checked:
            found, learned = self._search(self._chat_of[case], None, lambda steps: None)
            unlearned = tuple(
                f"Learning failed in part. {each.error}" for each in (learned.failures if learned else ())
            )
            if self._chat_of[case].facts and not self._with_facts:
                unlearned += ("The facts with `sources` were not stored. Pass with_facts=True to store them.",)
            self._checked |= {each.case: replace(each, warnings=(*unlearned, *each.warnings)) for each in found}
        result = self._answer(self._checked[case])
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=2)
        if result.passed is None:
            raise unittest.SkipTest("An answer needs llm=." if case.answer else "This case only measures its size.")
        if not result.passed:
            raise AssertionError(result.describe(context=True))
        return result

    def _is_answered(self, case: Case) -> bool:
        return bool(case.answer) and self._models.can_chat

    def _steps(self, chat: Chat) -> int:
        """Progress counts each message that is stored, each that is learned from, and each case."""
        return len(chat.messages) * (1 + self._models.serves(None)) + len(chat.questions)

    def _search(
        self, chat: Chat, baselines: Baselines | None, show: Callable[[int], None]
    ) -> tuple[list[Result], LearnReport | None]:
        """Store a chat, learn from it if there is a model, and score the contexts of its cases."""
        if self._models.can_chat:
            _ = self._models.chat, self._judge.chat  # A mistyped name is found before anything is spent.
        settings = replace(self._learning, llm=self._models.learning if self._models.serves(None) else None)
        size = len(chat.messages)

        def stage(start: int) -> Progress:
            return lambda done, total: show(start + size * done // max(1, total))

        options = {"embeddings": self.embeddings, "rerank": self._rerank, "learning": settings}
        with stored(chat, with_facts=self._with_facts, progress=stage(0), **options) as store:
            try:
                learned = store.user.learn(progress=stage(size)) if settings.llm is not None else None
            except LearningError as error:
                cause = error.report.failures[0].error
                raise ModelError(f"{cause} Nothing was learned from {chat.id!r}, so it was not scored.") from error
            methods: dict[str, Method] = {OURS: Ours(store), **(baselines(store, self.embeddings) if baselines else {})}
            results = []
            for left, case in zip(range(len(chat.questions), 0, -1), chat.questions, strict=True):
                show(self._steps(chat) - left)
                results.append(self._result(store, methods, case))
        return results, learned

    def _result(self, store: StoredChat, methods: Mapping[str, Method], case: Case) -> Result:
        scores = {name: score(store, method, case, self.k, self.max_tokens) for name, method in methods.items()}
        idle = (
            f"{case.place}: Nothing in the chat has the words {words!r}, so `must_not` may be misspelt."
            for words in explaining.idle_exclusions(store, scores[OURS])
        )
        return Result(case, scores, tuple(explaining.Explanation(store, scores[OURS]).problems()), tuple(idle))

    def _answer(self, result: Result) -> Result:
        if not self._is_answered(case := result.case):
            return result
        chat, models = self._chat_of[case], (self._models.chat, self._judge.chat)
        now = (case.now or chat.now).astimezone(ZoneInfo(chat.timezone) if chat.timezone else UTC)
        scores = {
            name: replace(own, answer=answers.answer(case, own.prompt.text, now, *models))
            for name, own in result.scores.items()
        }
        return replace(result, scores=scores, problems=(*result.problems, *explaining.wrong_answer(scores[OURS])))

    def _left_aside(self) -> list[str]:
        """Say what the file holds that this run does not use."""
        said = []
        if (facts := sum(len(chat.facts) for chat in self.chats)) and not self._with_facts:
            said.append(
                f"Facts with `sources` ({facts:,}) stand for what a model would learn, and were not stored. "
                "--with-facts stores them."
            )
        if (unasked := sum(bool(case.answer) for case in self.cases)) and not self._models.can_chat:
            said.append(f"Answers ({unasked:,}) were not scored. --llm names a model to score them with.")
        return said
