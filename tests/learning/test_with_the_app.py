"""Learning that comes after the app has acted on the same message, or after it has closed."""

import pytest

from agent_memory.integrations import memory_tools
from tests.helpers import files_with, finish, start, texts
from tests.learning.script import answer, fact
from tests.loopback import Answer

VEGAN = "The user is vegan"


@pytest.fixture
def alex(open_memory, openai):
    openai.default = answer(fact("I am vegan", VEGAN))
    alex = open_memory(llm=openai.model()).user("alex")
    alex.add({"id": "m", "role": "user", "content": "I am vegan."})
    return alex


def test_learning_does_not_undo_a_retraction(alex):
    alex.retract(alex.remember(VEGAN, sources=["m"]).id)
    assert alex.learn().dropped == () and alex.facts() == []


def test_learning_does_not_undo_a_correction(alex):
    alex.correct(alex.remember(VEGAN, sources=["m"]).id, "The user is pescatarian")
    assert alex.learn().dropped == () and texts(alex.facts()) == ["The user is pescatarian"]


@pytest.mark.parametrize("undo", ["retract", "forget"])
@pytest.mark.parametrize(
    ("words", "saved", "learned"),
    [
        ("I have a peanut allergy", "User is allergic to peanuts", "Has an allergy to peanuts"),
        ("I can't have gluten", "Is gluten intolerant", "Cannot have gluten"),
        ("I work at Acme", "Works at Acme", "Is employed by Acme"),
        ("I have a dog called Rex", "Has a dog named Rex", "Has a dog called Rex"),
        ("我对花生过敏", "用户对花生过敏", "对花生过敏"),
    ],
)
def test_what_a_tool_saved_stays_gone_until_the_user_says_it_anew(alex, openai, undo, words, saved, learned):
    openai.default = answer(fact(words, learned), fact("I keep bees"))
    alex.add(f"{words}, and I keep bees.", learn=True)
    next(tool for tool in memory_tools(alex) if tool.name == "remember").invoke({"text": saved})
    getattr(alex, undo)(alex.facts()[0].id)
    assert (alex.learn().pending, texts(alex.facts())) == (0, ["I keep bees"])

    alex.add(f"As I said, {words}.")
    alex.learn()
    assert texts(alex.facts()) == ["I keep bees", learned]


def test_a_forgotten_fact_in_other_words_bars_the_turn_whose_tool_call_saved_it(alex, openai):
    openai.default = answer(fact("Bread makes me ill"), fact("I am vegan"))
    call = {"id": "1", "name": "remember", "args": {"text": "Has coeliac disease"}}
    alex.add(["Bread makes me ill.", {"role": "assistant", "content": "", "tool_calls": [call]}])
    alex.forget(alex.remember("Has coeliac disease").id)
    alex.learn()
    assert texts(alex.facts()) == ["I am vegan"]


@pytest.mark.parametrize("undo", ["retract", "forget"])
def test_ending_the_old_value_does_not_keep_the_new_one_from_being_learned(alex, openai, undo):
    old = alex.remember("Works at Acme")
    openai.default = answer(fact("I work at Initech", "Works at Initech"))
    alex.add("I work at Initech now.")
    getattr(alex, undo)(old.id)
    alex.learn()
    assert texts(alex.facts()) == ["Works at Initech"]


@pytest.mark.parametrize("undo", ["retract", "forget"])
@pytest.mark.parametrize(
    ("words", "learned", "ended"),
    [
        ("I am severely allergic to shellfish", "Is severely allergic to shellfish", "Is allergic to peanuts"),
        ("I have a shellfish allergy", "Has a shellfish allergy", "Has a peanut allergy"),
        ("I take warfarin", "Takes warfarin", "Takes the bus to work"),
        ("I play the cello every day", "Plays the cello every day", "Plays chess every day"),
        ("My daughter is learning to swim", "Has a daughter who is learning to swim", "Daughter has asthma"),
    ],
)
def test_ending_a_fact_does_not_lose_another_that_shares_its_words(alex, openai, undo, words, learned, ended):
    openai.default = answer(fact(words, learned))
    alex.add(f"{words}.")
    getattr(alex, undo)(alex.remember(ended).id)
    alex.learn()
    assert texts(alex.facts()) == [learned]


def test_a_quote_leaves_the_disk_with_its_message_though_the_fact_stays(alex, openai, path):
    openai.default = answer(fact("I am vegan", VEGAN), fact("plants only for me", VEGAN, repeats=VEGAN))
    alex.add("It is plants only for me.")
    alex.learn()
    assert alex.facts()[0].quote == "I am vegan"
    alex.forget("m")
    assert (texts(alex.facts()), files_with(path, "I am vegan")) == ([VEGAN], [])


def test_learning_does_not_lift_a_ttl(alex):
    kept = alex.remember(VEGAN, ttl=999)
    alex.learn()
    assert [(f.expires_at, f.sources) for f in alex.facts()] == [(kept.expires_at, ("m",))]


def test_a_process_exits_while_a_learning_call_hangs(path, openai):
    openai.default = Answer(delay=3600)
    code = """
        from langchain_openai import ChatOpenAI
        memory = Memory(memory.path, llm=ChatOpenAI(base_url=sys.argv[1], api_key="key"), embeddings="fake")
        memory.user("alex").add("I have a cat.", learn=True)
        memory.close(timeout=3)
    """
    finish(start(path, code, openai.url))
    assert len(openai.requests) == 1
