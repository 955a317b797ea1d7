import json

import pytest
from langchain_core.messages import AIMessage

from agent_memory import ConfigurationError, ModelError
from agent_memory.testing import ScriptedChatModel
from tests.learning.script import answer, days, fact, said, shown, teach, texts
from tests.loopback import Answer

DENVER = fact("The user lives in Denver.")
WHOLE = json.dumps({"facts": [DENVER], "procedures": [], "episodes": []})


def test_the_schema_obeys_openais_rules_for_strict_output(alex, openai):
    teach(alex, openai, said("Hello"))
    wanted = openai.requests[0]["response_format"]
    assert (wanted["type"], wanted["json_schema"]["strict"]) == ("json_schema", True)
    assert wanted["json_schema"]["name"].isidentifier()
    names = []

    def check(node, depth):
        assert depth <= 10
        assert node.keys() <= {
            "type",
            "description",
            "properties",
            "required",
            "additionalProperties",
            "items",
            "maxItems",
        }
        assert node["type"] in ("object", "array", "string", "integer", "boolean", ["string", "null"])
        if node["type"] == "object":
            assert (node["additionalProperties"], set(node["required"])) == (False, set(node["properties"]))
            names.extend(node["properties"])
        for child in [node["items"]] if node["type"] == "array" else node.get("properties", {}).values():
            check(child, depth + 1)

    check(wanted["json_schema"]["schema"], 1)
    assert wanted["json_schema"]["schema"]["type"] == "object"
    assert 0 < len(names) <= 5000
    assert len("".join(names)) <= 120_000


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (Answer(WHOLE[:-20]), "JSON"),
        (Answer("Nothing about Denver is worth keeping."), "JSON"),
        (Answer('{"memories": []}'), "JSON"),
        (Answer('{"facts": ["Denver"]}'), "JSON"),
        (Answer(None, refusal="I cannot discuss Denver."), "refused"),
        (Answer("", finish_reason="content_filter"), "refused"),
        (Answer(WHOLE[: WHOLE.index("}]") + 1], finish_reason="length"), "cut off"),
        (Answer(status=400, error="Bad input: I live in Denver"), "400"),
        (Answer(status=500), "500"),
    ],
)
def test_a_bad_answer_is_reported_and_the_messages_stay_pending(alex, openai, caplog, reply, why):
    alex.add(said("I live in Denver."))
    openai.answers = [reply, WHOLE]
    with pytest.raises(ModelError, match=why) as raised:
        alex.learn()

    status = alex.status()
    assert (status.pending, status.failed, status.facts, raised.value.report.calls) == (1, 1, 0, 1)
    assert why in status.errors[0]
    assert "Denver" not in f"{status.errors} {raised.value} {caplog.text}"

    assert texts(alex.learn().added) == [DENVER["text"]]
    assert (alex.status().pending, alex.status().errors) == (0, ())


@pytest.mark.parametrize(
    "too_much",
    [Answer(WHOLE[:50], finish_reason="length"), Answer(status=400, error="This exceeds the maximum context length.")],
)
def test_a_batch_that_is_too_much_for_the_model_is_split(alex, openai, too_much):
    alex.add(days(1, messages=8))
    openai.default = lambda request: too_much if shown(request).count(" user: ") > 4 else answer()(request)
    report = alex.learn()
    assert (report.messages, report.failures, len(report.episodes)) == (8, (), 1)
    assert all(any(f'user: "Note {n} ' in shown(r) for r in openai.requests[1:]) for n in range(8))


@pytest.mark.parametrize(
    "circling",
    [
        json.dumps({"facts": [DENVER] * 3})[:-30],
        json.dumps({"facts": [DENVER, *(fact(f"The user owns {n} yachts.") for n in (2, 3, 4))]})[:-30],
        json.dumps({"facts": [DENVER], "procedures": [{"name": "and on " * 100}]})[:-10],
    ],
)
def test_a_model_that_is_cut_off_while_it_repeats_or_invents_is_not_paid_to_do_so_again(alex, openai, circling):
    alex.add([said("I live in Denver."), said("It is cold.")])
    openai.answers = [Answer(circling, finish_reason="length")]
    report = alex.learn()
    assert (texts(report.added), report.calls, report.pending) == ([DENVER["text"]], 1, 0)
    assert report.output_tokens == len(circling) // 4 + 1


def test_after_a_cut_off_answer_the_model_is_asked_only_for_what_it_had_not_reached(alex, openai):
    oboe, tea = fact("The user plays the oboe.", 2), fact("The user drinks tea.", 3)
    alex.add([said("I live in Denver."), said("I play the oboe."), said("I drink tea.")])
    cut = Answer(json.dumps({"facts": [DENVER, oboe, tea]})[:-30], finish_reason="length")
    openai.answers = [cut, answer(fact(oboe["text"], 1, repeats="oboe"), fact(tea["text"], 2))]
    report = alex.learn()
    assert (report.calls, report.pending, len(report.episodes)) == (2, 0, 1)
    assert {f.text: len(f.sources) for f in alex.facts()} == {f["text"]: 1 for f in (DENVER, oboe, tea)}
    assert '- user: "I live in Denver."' in shown(openai.requests[1])


def test_a_model_that_loops_before_its_first_fact_is_asked_once_more(alex, openai):
    alex.add(said("I live in Denver."))
    openai.answers = [Answer('{"facts": [{"text": "' + "and on " * 100, finish_reason="length"), WHOLE]
    assert texts(alex.learn().added) == [DENVER["text"]]


def test_a_server_without_structured_output_is_asked_in_words_from_then_on(alex, openai):
    unsupported = Answer(status=400, error="response_format is not available on this server.")
    openai.default = lambda request: unsupported if "response_format" in request else f"Here:\n```json\n{WHOLE}\n```"
    for day in ("2023-05-01", "2023-05-02"):
        alex.add(said("I live in Denver.", day))
        alex.learn()
    assert ["response_format" in request for request in openai.requests] == [True, False, False]
    assert [len(f.sources) for f in alex.facts()] == [2]


class WithoutTools(ScriptedChatModel):
    def bind_tools(self, tools, **options):
        raise NotImplementedError


@pytest.mark.parametrize(
    "model",
    [
        WithoutTools(['<think>{hm}</think>{"facts": [{"text": "The user lives in Denver.", "sources": ["1"]}]}']),
        ScriptedChatModel([AIMessage("", tool_calls=[{"id": "1", "name": "memories", "args": json.loads(WHOLE)}])]),
    ],
)
def test_models_that_answer_in_text_or_by_calling_a_tool_work_too(open_memory, model):
    alex = open_memory(llm=model).user("alex")
    alex.add(said("I live in Denver."))
    report = alex.learn()
    assert (texts(report.added), report.calls) == ([DENVER["text"]], 1)
    assert report.input_tokens > report.output_tokens >= 0


def test_text_that_no_database_stores_does_not_stop_learning(alex, openai):
    teach(alex, openai, said("I live in Denver."), fact("The user lives in Denver \ud83d.", topic="\x00" * 600))
    assert len(alex.facts()) == 1


def test_learning_without_a_model_says_how_to_set_one(open_memory):
    with pytest.raises(ConfigurationError, match="OPENAI_API_KEY"):
        open_memory().user("alex").learn()
