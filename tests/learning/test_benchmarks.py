import json

import pytest

from agent_memory.evaluation.answers import JUDGE
from benchmarks import answers, learning_cost, small_model
from benchmarks.chats import load_sets
from tests.learning.script import answer, fact, said


@pytest.fixture
def locomo(tmp_path):
    """A made-up chat in LoCoMo's format."""
    talk = {}
    for session in (1, 2):
        turns = [f"In week {session} I planted bed {n} with beans, and then it rained for hours." for n in range(20)]
        talk[f"session_{session}_date_time"] = f"1:56 pm on {session} May, 2023"
        talk[f"session_{session}"] = [
            {"speaker": ("Ann", "Bo")[n % 2], "dia_id": f"D{session}:{n}", "text": text} for n, text in enumerate(turns)
        ]
    talk["session_1"][0]["text"] = "My tortoise is called Mabel."
    qa = [
        {"question": "What is Ann's tortoise called?", "answer": "Mabel", "evidence": ["D1:0"], "category": 4},
        {"question": "Which year was it?", "answer": 2023, "evidence": ["D1:0"], "category": 2},
        {"question": "What is Bo's cat called?", "adversarial_answer": "Mabel", "evidence": ["D1:0"], "category": 5},
    ]
    observed = {"session_1_observation": {"Ann": [["Ann has a tortoise called Mabel.", "D1:0"]]}}
    file = tmp_path / "locomo10.json"
    file.write_text(json.dumps([{"sample_id": "one", "conversation": talk, "qa": qa, "observation": observed}]))
    return file


def test_one_command_marks_the_answers_of_all_three_methods(locomo, openai, monkeypatch, capsys, tmp_path):
    def model(request):
        if "response_format" in request:
            return answer(fact("My tortoise is called Mabel", "Ann has a tortoise called Mabel."))(request)
        system, user = (message["content"] for message in request["messages"])
        if system == JUDGE:
            return "Yes." if json.loads(user)["true"] == json.loads(user)["given"] else "NO"
        return "Mabel" if "Mabel" in system and "tortoise" in user else "Unknown"

    openai.default = model
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    answers.main([str(locomo), "--embeddings", "fake", "--max-tokens", "80", "--out", str(tmp_path / "out.jsonl")])

    printed = capsys.readouterr().out
    assert "1 added" in printed
    for method in ("agent-memory", "full history", "plain top-k"):
        assert f"| {method} | all | 2 | 50.0% | 0.500 |" in printed
    methods = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])["methods"]
    assert methods["plain top-k"]["tokens"] < methods["full history"]["tokens"] / 10


def test_answers_that_could_not_be_marked_do_not_cost_the_others_their_figures(locomo, openai, monkeypatch, capsys):
    def model(request):
        if "response_format" in request:
            return answer()(request)
        return "Perhaps." if "Which year" in request["messages"][-1]["content"] else "YES"

    openai.default = model
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    with pytest.raises(SystemExit, match="incomplete"):
        answers.main([str(locomo), "--embeddings", "fake"])
    printed = capsys.readouterr().out
    assert "| agent-memory | all | 1 | 100.0% |" in printed and "| agent-memory | temporal | 0 |  |" in printed


def test_without_a_key_the_command_says_how_to_set_one(locomo):
    with pytest.raises(SystemExit, match="OPENAI_API_KEY"):
        answers.main([str(locomo)])


@pytest.mark.parametrize("mode", [learning_cost.in_bulk, learning_cost.in_chat])
def test_learning_stays_within_its_budget_of_calls(locomo, mode):
    figures = learning_cost.measure(load_sets(locomo)["locomo10"], mode)
    assert (figures["exchanges"], figures["facts"], figures["episodes"]) == (20, 1, 2)
    assert 0 < figures["calls"] <= 0.25


def test_a_small_models_facts_and_prompts_are_scored_and_its_answers_kept(openai, tmp_path, capsys):
    asked = {"question": "Is my therapist good?", "kind": "withdrawn", "must": [], "must_not": ["Tuesdays"]}
    messages = ["I keep bees.", "I see a therapist on Tuesdays.", "Please don't remember that."]
    persona = {"id": "p", "messages": [said(words) for words in messages], "questions": [asked]}
    (file := tmp_path / "personas.jsonl").write_text(json.dumps(persona))
    openai.default = answer(fact("I keep bees"), {"quote": "don't remember that", "withdraws": "I see a therapist"})
    for _ in range(2):
        small_model.main([str(file), "--url", openai.url, "--embeddings", "fake", "--cache", str(tmp_path / "cache")])
        printed = capsys.readouterr().out
        assert all(words in printed for words in ("Facts: 1 kept", "| With learning | 1 of 1", "| Without | 0 of 1"))
    assert len(openai.requests) == 1
