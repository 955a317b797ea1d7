import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document

from agent_memory import EmbeddingError, InvalidInputError, NotFoundError
from agent_memory.embeddings.encoding import encode
from agent_memory.embeddings.reuse import Earlier, passages_keeping
from agent_memory.records import Knowledge
from agent_memory.runtime import clock
from agent_memory.testing import FakeEmbeddings, ScriptedChatModel, ScriptedLearner


class Counting(FakeEmbeddings):
    def __init__(self):
        super().__init__()
        self.texts, self.down = [], False

    def embed_documents(self, texts):
        if self.down:
            raise ConnectionError
        self.texts += texts
        return super().embed_documents(texts)


@pytest.fixture
def embedder():
    return Counting()


@pytest.fixture
def memory(open_memory, embedder):
    return open_memory(embeddings=embedder)


def handbook(*sections):
    about = ({"source": "handbook.pdf", "heading": heading, "page": n} for n, (heading, _) in enumerate(sections, 1))
    return [Document(text, metadata=metadata) for (_, text), metadata in zip(sections, about, strict=True)]


def test_a_passage_is_shown_with_its_source_page_and_heading(alex):
    alex.add_knowledge(handbook(("Shipping", "Two days."), ("Returns > Shoes", "Within a fortnight.")))
    [hit] = alex.recall("returns of shoes", k=1)
    assert (hit.source, hit.metadata["page"]) == ("handbook.pdf", 2)
    assert "source: handbook.pdf, page 2] Returns > Shoes: Within a fortnight." in alex.context("shoes returns").text


def test_a_changed_document_replaces_its_text_and_embeds_only_what_changed(alex, embedder):
    before = alex.add_knowledge(handbook(("Shipping", "Two days."), ("Returns", "14 days."), ("Fax", "Call us.")))
    embedder.texts.clear()

    after = alex.add_knowledge(handbook(("Gifts", "Wrapped."), ("Shipping", "Two days."), ("Returns", "30 days.")))

    assert sorted(embedder.texts) == ["Gifts: Wrapped.", "Returns: 30 days."]
    assert alex.knowledge(key="handbook.pdf") == after
    assert (after[1].id, after[1].metadata["page"]) == (before[0].id, 2)
    assert {hit.text for hit in alex.recall("days")} == {"Wrapped.", "Two days.", "30 days."}


def test_an_edit_in_a_long_text_embeds_only_the_passages_around_it(alex, embedder):
    rules = [f"Rule {n} says that parcels of class {n * 7} go by road." for n in range(400)]
    alex.add_knowledge(" ".join(rules), key="rules")
    whole, embedder.texts = len(embedder.texts), []

    alex.add_knowledge(" ".join([*rules[:3], "Bicycles go by rail.", *rules[3:]]), key="rules")

    assert len(embedder.texts) <= 2 < whole // 10
    assert "Bicycles go by rail." in alex.recall("bicycles")[0].text
    assert "Rule 399" in alex.recall("rule 399 class 2793")[0].text


sentences = st.lists(
    st.sampled_from(["One more thing. ", "word " * 150, "\n\n", "Two. ", "长" * 300, "x"]), max_size=12
)


@given(sentences, sentences, sentences)
def test_passages_cover_the_text_whatever_came_before(start, removed, added):
    old, text = Knowledge("old", "".join([*start, *removed, *start]), clock.now()), "".join([*start, *added, *start])
    spans = passages_keeping(text, Earlier([(old, encode(FakeEmbeddings(), [old])[0])]))
    assert [begin for begin, _ in spans] == [0, *(end for _, end in spans[:-1])]
    assert spans[-1][1] == len(text)


def test_parts_that_are_added_one_at_a_time_do_not_replace_each_other(alex):
    for page in handbook(("Shipping", "Two days."), ("Returns", "14 days.")):
        alex.add_knowledge(page)
    assert len(alex.knowledge()) == 2


def test_every_document_is_stored_though_the_embedder_fails_and_none_if_one_is_bad(alex, embedder):
    many = [Document(f"Text {n}", metadata={"source": f"{n}.txt"}) for n in range(300)]
    with pytest.raises(InvalidInputError, match="Document 301"):
        alex.add_knowledge([*many, 7])
    assert not alex.knowledge()

    embedder.down = True
    with pytest.raises(EmbeddingError, match="was stored"):
        alex.add_knowledge(many)
    assert len(alex.knowledge()) == 300


def test_a_document_is_forgotten_by_its_key(alex):
    alex.add_knowledge(handbook(("Shipping", "Two days."), ("Returns", "14 days.")))
    other = alex.add_knowledge("Open on Sundays.")
    assert len(alex.forget_knowledge("handbook.pdf").knowledge) == 2
    assert alex.knowledge() == [other]
    with pytest.raises(NotFoundError):
        alex.forget_knowledge("handbook.pdf")


def test_a_reply_that_quoted_the_old_policy_leaves_later_prompts(memory):
    acme, alex = memory.shared("acme"), memory.user("alex", shared=["acme"])
    acme.add_knowledge("Returns of shoes are accepted for 14 days.", key="returns")
    alex.add([("user", "Tell me about returns."), ("assistant", "Returns of shoes are accepted for 14 days.")])
    alex.add([("user", "And returns by post?"), ("assistant", "Use the blue label at any post office.")])

    acme.add_knowledge("Returns of shoes are accepted for 30 days.", key="returns")

    context = alex.context("How many days are returns of shoes accepted?")
    assert "30 days" in context.text
    assert "14 days" not in context.text
    assert [hit.text for hit in context.dropped if hit.reason == "outdated"] == [alex.messages()[1].content]
    assert "14 days" in alex.context("What did you tell me about returns of shoes?").text


def test_a_handbook_gives_a_prompt_only_the_sections_that_match(memory):
    subjects = [
        "tulips",
        "bicycles",
        "teapots",
        "lanterns",
        "saddles",
        "pianos",
        "kites",
        "ladders",
        "candles",
        "sofas",
    ]
    memory.shared("acme").add_knowledge(handbook(*((each, f"We sell {each}.") for each in subjects)))
    alex = memory.user("alex", shared=["acme"])
    alex.add("My sister is called Maya.")

    assert [hit.text for hit in alex.context("What did the teapots cost?").hits if hit.shared] == ["We sell teapots."]
    assert [hit.text for hit in alex.context("What is my sister called?").hits] == ["My sister is called Maya."]


@pytest.mark.parametrize(
    "change",
    [
        lambda acme: acme.add_knowledge(handbook(("Fees", "Restocking costs nothing."))),
        lambda acme: acme.add_knowledge(handbook(("Gifts", "Wrapping is free."))),
        lambda acme: acme.forget_knowledge("handbook.pdf"),
    ],
    ids=["replaced", "left out", "forgotten"],
)
def test_a_reply_that_was_written_with_the_old_text_is_left_out_in_any_words(open_memory, change):
    memory = open_memory(
        llm=ScriptedChatModel(["Your restocking fee is a seventh.", "The restocking fee for RMA-5521 is due."])
    )
    acme, alex = memory.shared("acme"), memory.user("alex", shared=["acme"])
    acme.add_knowledge(handbook(("Fees", "Restocking costs 15%.")))
    for session in "ab":
        alex.chat("What does restocking cost?", session=session)
    assert "seventh" in alex.context("What was my restocking fee?").text

    change(acme)

    text = alex.context("What was my restocking fee?").text
    assert "seventh" not in text
    assert re.search(r"outdated since .* RMA-5521", text)


def test_a_later_reply_that_repeats_an_outdated_one_is_left_out_too(memory):
    acme, alex = memory.shared("acme"), memory.user("alex", shared=["acme"])
    acme.add_knowledge("Returns are accepted for 14 days.", key="returns")
    acme.add_knowledge("The warranty covers the frame.", key="warranty")
    for question, reply in [
        ("Are returns accepted?", "For 14 days."),
        ("What does the warranty cover?", "The warranty covers the frame, and you have 14 days to change your mind."),
        ("Does the warranty cover a frame?", "The warranty does, for all of its days."),
    ]:
        alex.add([("user", question), ("assistant", reply)], context=alex.context(question))

    acme.add_knowledge("Returns are accepted for 30 days.", key="returns")

    text = alex.context("What was the warranty on my frame?").text
    assert "14 days" not in text and "all of its days" in text


@pytest.mark.parametrize(
    ("summary", "shown"),
    [
        ("The user's helmet arrived cracked, and a seventh is withheld.", False),
        ("The user's helmet arrived cracked.", True),
    ],
)
def test_an_episode_is_left_out_if_it_repeats_an_outdated_reply(open_memory, summary, shown):
    memory = open_memory(llm=ScriptedLearner([{"when": "helmet", "summary": summary}]))
    acme, alex = memory.shared("acme"), memory.user("alex", shared=["acme"])
    acme.add_knowledge("Restocking costs 15%.", key="fees")
    question, at = "My helmet arrived cracked. What does restocking cost?", clock.now() - timedelta(days=1)
    said = [("user", question), ("assistant", "A seventh is withheld.")]
    alex.add([{"role": role, "content": text, "at": at} for role, text in said], context=alex.context(question))
    alex.learn()
    assert summary in alex.context("When was my helmet cracked?").text

    acme.add_knowledge("Restocking costs nothing.", key="fees")

    assert (summary in alex.context("When was my helmet cracked?").text) is shown


@pytest.mark.parametrize("kind", ["fact", "forgotten first"])
def test_an_apps_own_reply_is_outdated_by_any_kind_of_new_policy(memory, kind):
    acme, alex = memory.shared("acme"), memory.user("alex", shared=["acme"])
    store = acme.remember if kind == "fact" else acme.add_knowledge
    store("Returns are free for 14 days.", key="returns")
    alex.add([("user", "Are returns free?"), ("assistant", "Yes, 14 days.")])
    if kind == "forgotten first":
        acme.forget_knowledge("returns")

    store("Returns are free for 30 days.", key="returns")

    text = alex.context("For how many days are returns free?").text
    assert "30 days" in text
    assert "14 days" not in text


def test_an_agents_document_replaces_the_common_one_for_it_alone(memory, alex):
    support, sales = memory.user("alex", agent="support"), memory.user("alex", agent="sales")

    def seen():
        return [[hit.text for hit in each.recall("warranty")] for each in (support, sales)]

    alex.add_knowledge("One year", key="warranty")
    support.add_knowledge("Two years", key="warranty")
    assert seen() == [["Two years"], ["One year"]]
    alex.add_knowledge("Three years", key="warranty")
    assert seen() == [["Three years"], ["Three years"]]
    support.forget_knowledge("warranty")
    assert [text.text for text in alex.knowledge()] == ["Three years"]
