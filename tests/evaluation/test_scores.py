import json
import re
import unittest
from pathlib import Path

import pytest

from agent_memory import EmbeddingError, LearningSettings, ModelError
from agent_memory.evaluation import Evaluation
from agent_memory.evaluation.answers import ANSWER, JUDGE
from agent_memory.testing import FakeEmbeddings, ScriptedChatModel, ScriptedLearner

EXAMPLE = Evaluation(Path(__file__).parents[2] / "examples" / "cases.yaml", embeddings="fake")
PLAIN = "plain top-k"
BEES = {"messages": ["I keep bees.", "My hive is blue."], "question": "What do I keep?", "answer": "Bees"}


def run(source, **options):
    return Evaluation(source, embeddings="fake", **options).run()


@pytest.mark.parametrize("case", EXAMPLE.cases, ids=str)
def test_the_example_passes(case):
    assert EXAMPLE.check(case).passed


def test_each_figure_is_a_mean_over_the_cases_that_have_its_check():
    messages = ["My kayak is red.", "My tent is green.", {"user": "My stove is old.", "agent": "cook"}]
    questions = [
        {"question": "What colour is my kayak?", "kind": "a", "evidence": 1, "must": "RED", "must_not": "stove"},
        {"question": "What of my tent and stove?", "kind": "a", "evidence": [2, 3], "must": ["green", "old"]},
        {"question": "What colour is my tent?", "kind": "b", "must_not": "green"},
        {"question": "Why is the sky dark?", "kind": "off_topic", "must": [], "must_not": []},
    ]
    report = run({"messages": messages, "questions": [each | {"agent": "guide"} for each in questions]})
    assert [result.passed for result in report.results] == [True, False, False, None]
    for method in report.methods:
        own = report.figures(method)
        assert (own.passed, own.recall, own.in_prompt, own.must, own.must_not) == (1 / 3, 0.75, 0.75, 0.5, 0.5)
    assert report.figures(kind="a").passed == 0.5
    assert report.figures().largest == max(result.scores["agent-memory"].prompt.tokens for result in report.results)


def test_a_failure_says_where_the_memory_went():
    chat = {
        "now": "2025-06-01",
        "messages": [
            {"user": "My kayak is red.", "metadata": {"shop": 1}},
            {"user": "My stove is old.", "agent": "cook"},
            "My wifi password is tulip-7431-Xq.",
        ],
        "facts": [{"text": f"Lives in {city}", "key": "home"} for city in ("Denver", "Lisbon")]
        + [{"text": "Wants metric units", "pinned": True}],
        "shared": {"hr": {"knowledge": {"id": "leave", "text": "Leave is 25 days."}}},
    }
    expected = [
        ({"question": "My kayak?", "must": "kayak", "max_tokens": 40}, 'dropped as "no room"'),
        ({"question": "My kayak?", "evidence": 1, "where": {"shop": 2}}, "does not pass the filter `where`"),
        ({"question": "My kayak?", "must": "kajak"}, "Nothing in this chat has these words"),
        ({"question": "My stove?", "evidence": 2, "agent": "guide"}, "belongs to the agent 'cook'"),
        ({"question": "My wifi password?", "must": "tulip"}, "with a secret masked"),
        ({"question": "Where do I live?", "must": "Denver"}, "replaced by a later one"),
        ({"question": "How much leave?", "evidence": "leave", "shared": []}, "which the case does not name"),
        ({"question": "Hello", "must_not": "metric"}, "('Wants metric units') is shown because it is pinned"),
        ({"question": "Hello", "tokens_at_most": 5}, "Over 5 tokens"),
    ]
    report = run(chat | {"questions": [asked for asked, _ in expected]})
    for result, (_, why) in zip(report.results, expected, strict=True):
        assert result.passed is False
        assert why in result.describe()


def test_facts_and_knowledge_can_be_evidence_for_both_methods():
    chat = {
        "facts": {"id": "f", "text": "Owns a canoe"},
        "knowledge": {"id": "k", "text": "A canoe needs a permit."},
        "now": "2020-01-01",
    }
    report = run(chat | {"question": "Does my canoe need a permit?", "evidence": ["f", "k"]})
    assert [(report.figures(m).recall, report.figures(m).in_prompt) for m in report.methods] == [(1, 1)] * 2


def test_the_baseline_obeys_each_filter_as_the_library_does():
    messages = [
        {"user": "Boat one.", "at": "2025-01-01", "session": "s"},
        {"assistant": "Boat two.", "at": "2025-02-01"},
        {"role": "tool", "content": "Boat three.", "at": "2025-03-01"},
    ]
    filters = [
        ({"session": "s"}, "1"),
        ({"until": "2025-02-01"}, "1"),
        ({"since": "2025-02-01"}, "2f"),
        ({"roles": "tool"}, "3"),
        ({"kinds": "message"}, "12"),
        ({"topic": "sea"}, "f"),
    ]
    questions = [{"question": "Boat?", "evidence": list(found)} | each for each, found in filters]
    facts = {"id": "f", "text": "Boat four", "topic": "Sea"}
    report = run({"messages": messages, "facts": facts, "questions": questions})
    assert report.figures().recall == report.figures(PLAIN).recall == 1
    assert [len(result.scores[PLAIN].prompt.cited) for result in report.results] == [len(ids) for _, ids in filters]


def test_facts_that_cite_messages_are_stored_only_on_request():
    chat = {"messages": ["I keep bees."], "facts": [{"text": "Is an apiarist", "sources": [1]}]}
    chat |= {"question": "Am I an apiarist?", "must": "apiarist"}
    without = run(chat)
    assert without.failures and "--with-facts" in without.warnings[0]
    assert not run(chat, with_facts=True).failures


def test_accents_match_however_they_were_saved():
    assert not run({"messages": ["I run a cafe\u0301."], "question": "What do I run?", "must": "CAFÉ"}).failures


def test_a_test_fails_readably_skips_what_it_cannot_check_and_warns_of_an_idle_exclusion():
    questions = [
        {"question": "What do I keep?", "must_not": "bees", "id": "leak"},
        {"question": "What do I keep?", "answer": "Bees"},
        {"question": "What do I keep?", "must_not": "beas"},
    ]
    evaluation = Evaluation({"messages": ["I keep bees.\x1b[2J"], "questions": questions}, embeddings="fake")
    failing, unanswered, idle = evaluation.cases
    with pytest.raises(
        AssertionError, match=r"(?s)leak, at .*question 1.*Leaked 'bees'. Message 1.*<memory>"
    ) as raised:
        evaluation.check(failing)
    assert "\x1b" not in str(raised.value)
    with pytest.raises(unittest.SkipTest, match="llm="):
        evaluation.check(unanswered)
    with pytest.warns(UserWarning, match="'beas'"):
        evaluation.check(idle)


def model(verdict="<think>No?</think>Yes."):
    learner = ScriptedLearner([{"quote": "I keep bees", "text": "Is a beekeeper"}])

    def reply(prompt):
        if prompt[0].text == JUDGE:
            return verdict if json.loads(prompt[1].text)["given"] == "A beekeeper" else "NO"
        if prompt[0].text.startswith(ANSWER):
            return "A beekeeper" if "beekeeper" in prompt[0].text else "Unknown"
        return learner.invoke(prompt)

    return ScriptedChatModel([reply])


def test_a_model_learns_first_and_takes_the_calls_that_were_announced():
    llm, steps = model(), []
    long = BEES | {"messages": [*BEES["messages"], *(f"Frame {n} was full of honey." for n in range(40))]}
    evaluation = Evaluation([BEES, long], embeddings="fake", llm=llm)
    calls = evaluation.calls()
    assert (calls.answers, llm.calls) == (8, [])
    report = evaluation.run(lambda *step: steps.append(step))
    assert len(llm.calls) == calls.learning + calls.answers
    assert (report.figures().answers, report.figures(PLAIN).answers, report.failures) == (1, 0, [])
    assert steps == sorted(steps) and steps[-1][0] == steps[-1][1]


def test_tests_learn_from_a_chat_once_and_answer_only_their_own_case():
    llm, asked = model(), {"question": "What do I keep?", "answer": "Bees"}
    evaluation = Evaluation({"messages": BEES["messages"], "questions": [asked] * 3}, embeddings="fake", llm=llm)
    for case in evaluation.cases[:2]:
        evaluation.check(case)
    assert len(llm.calls) == 1 + 2 * 2


@pytest.mark.parametrize(
    ("verdict", "right"),
    [
        ("**Yes** it does, with no doubt. NO is wrong.", True),
        ("Verdict: Yes", True),
        ('{"verdict": "NO"}', False),
        ("No difference matters here. YES", True),
        ("No, though it says yes.", False),
        ("There is no way to tell.", None),
        ("Either YES or NO.", None),
    ],
)
def test_a_verdict_is_read_wherever_the_judge_puts_it(verdict, right):
    assert run(BEES, llm=model(verdict)).figures().answers == right


def answering(text):
    return {
        "llm": ScriptedChatModel([text]),
        "judge": ScriptedChatModel(["YES"]),
        "learning": LearningSettings(llm=ScriptedLearner()),
    }


def test_an_empty_answer_is_wrong_whatever_a_judge_would_say():
    assert run(BEES, **answering("<think>Bees?</think>")).figures().answers == 0


def test_answers_in_a_script_without_spaces_overlap_by_their_characters():
    assert run(BEES | {"answer": "上海"}, **answering("在上海。")).figures().f1 == 0.8


@pytest.mark.parametrize(("zone", "now"), [("America/Denver", "2025-06-02"), ("Asia/Tokyo", "2025-06-01T20:00:00Z")])
def test_a_model_is_told_one_date_which_is_the_users(zone, now):
    run(BEES | {"timezone": zone}, now=now, baselines=None, **(options := answering("Bees")))
    assert re.findall(r"Today is \D*([\d-]+)", options["llm"].calls[0][0].text) == 2 * ["2025-06-02"]


@pytest.mark.parametrize("judge", [ScriptedChatModel(["Perhaps."]), ScriptedChatModel([TimeoutError()])])
def test_an_answer_without_a_verdict_is_neither_right_nor_wrong(judge):
    report = run(BEES, llm=model(), judge=judge)
    assert report.errors and report.figures().answers is None
    assert "could not be scored" in report.failures[0].describe()


def test_a_model_or_an_embedder_that_is_down_gives_no_figures():
    class Down(FakeEmbeddings):
        def embed_query(self, text):
            raise ConnectionError

    with pytest.raises(ModelError, match="Nothing was learned from 'chat-1'"):
        run(BEES, llm=ScriptedChatModel([TimeoutError()]))
    with pytest.raises(EmbeddingError):
        Evaluation(BEES, embeddings=Down(), baselines=None).run()
