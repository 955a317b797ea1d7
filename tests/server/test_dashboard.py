"""Each view of the dashboard, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from agent_memory.testing import ScriptedLearner
from tests.helpers import day, finish, start, texts
from tests.loopback import Answer
from tests.server.browsing import bubbles, button, choose_session, dialog, field, link, region
from tests.server.helpers import episode, related, take_in, visit


@pytest.fixture
def job(alex):
    for year, employer in ((2020, "Acme"), (2024, "Initech")):
        (said,) = alex.add({"role": "user", "content": f"I joined {employer}", "at": day(year)}, session=str(year))
        fact = alex.remember(f"Works at {employer}", key="job", at=day(year), sources=[said.id])
    return fact


def test_the_four_layers_are_shown_together_and_one_by_one(page, api, alex, job, tmp_path):
    alex.add_knowledge("Water boils at 100 °C", topic="science")
    alex.save_procedure("Make tea", ["Boil", "Steep"], script="brew --hot")
    take_in(alex, tmp_path, episodes=[episode("A first job came up.", alex.messages()[0])])
    visit(page, api)
    expect(region(page, "Short-term")).to_contain_text(f"{alex.short_term('2024').tokens} of 500 tokens")
    expect(region(page, "Episodic")).to_contain_text("2 messages · 1 episode")
    expect(region(page, "Long-term")).to_contain_text("Works at Initech")
    expect(region(page, "Procedural")).to_contain_text("Make tea")
    menu, rows = page.get_by_role("navigation", name="Views"), page.locator("main .rows .prose")

    link(menu, "Short-term").click()
    expect(rows).to_have_text(["I joined Initech"])
    choose_session(page, page, "2020")
    expect(rows).to_have_text(["I joined Acme"])

    link(menu, "Episodic").click()
    expect(rows).to_have_text(["I joined Initech", "I joined Acme"])
    link(page, "Episodes").click()
    expect(rows).to_have_text(["A first job came up."])

    link(menu, "Long-term").click()
    expect(rows).to_have_text(["Works at Initech"])
    page.get_by_label("True on").fill("2022-06-01")
    expect(rows).to_have_text(["Works at Acme"])
    link(page, "Knowledge").click()
    expect(rows).to_have_text(["Water boils at 100 °C"])

    link(menu, "Procedural").click()
    expect(page.locator(".steps .prose")).to_have_text(["Boil", "Steep", "brew --hot"])


def test_another_processs_writes_and_searches_appear_without_a_reload(page, api, path):
    visit(page, api, user=None)
    expect(page.get_by_role("heading", name="Nothing is stored about any user yet")).to_be_visible()
    code = """
        alex.add("The first message")
        input()
        alex.remember("Moved to Lisbon")
        input()
        alex.recall("Lisbon", k=1)
        memory.close()
    """
    other = start(path, code)
    try:
        expect(region(page, "Episodic")).to_contain_text("The first message", timeout=90_000)
        expect(region(page, "Long-term")).to_contain_text("No current facts")
        print(file=other.stdin, flush=True)
        expect(region(page, "Long-term")).to_contain_text("Moved to Lisbon")
        link(page, "Activity").click()
        expect(page.get_by_text("No retrievals yet")).to_be_visible()
    finally:
        finish(other, "\n\n")
    expect(region(page, "Most recalled")).to_contain_text("1×Moved to Lisbon")
    expect(region(page, "Recent retrievals").get_by_role("row").last).to_contain_text(re.compile(r"recall1–.* ms"))


def test_a_fact_shows_its_history_and_sources_and_is_corrected_and_forgotten(page, api, alex, job):
    visit(page, api, "long-term")
    link(page, "Works at Initech").click()
    expect(region(page, "History").get_by_role("link")).to_have_text(["Works at Initech", "Works at Acme"])
    expect(region(page, "Source messages")).to_contain_text("I joined Initech")

    button(page, "Pin").click()
    expect(button(page, "Unpin")).to_be_visible()
    button(page, "Correct").click()
    page.get_by_label("Corrected fact").fill("Works at Globex")
    button(page, "Save").click()
    expect(region(page, "History").get_by_role("link")).to_have_count(3)
    assert [(fact.text, fact.pinned) for fact in alex.facts()] == [("Works at Globex", True)]
    button(page, "No longer true").click()
    button(dialog(page, "Is this no longer true?"), "Yes, no longer true").click()
    expect(region(page, "History")).to_contain_text("ended")

    button(page, "Forget").click()
    expect(page.get_by_role("dialog", name="Forget for good?")).to_contain_text("3 facts and 2 messages")
    assert alex.status().facts == 3
    button(page, "Forget for good").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert (alex.status().facts, alex.messages()) == (0, [])


def test_a_query_shows_each_hits_signals_and_the_exact_context(page, api, alex, job):
    visit(page, api, "recall")
    field(page, "Query").fill("Where do I work?")
    page.keyboard.press("Enter")
    context = alex.preview_chat("Where do I work?", session="dashboard").context
    shown = region(page, "In the context")
    expect(shown.get_by_role("link")).to_have_text(texts(context.hits))
    expect(shown.get_by_role("listitem").first.locator("dt")).to_have_text(list(context.hits[0].signals))
    assert page.locator(".exact pre").text_content() == context.text
    expect(page.get_by_text(f"{context.tokens} of 1,000 tokens")).to_be_visible()

    alex.remember("Works from home on Fridays", pinned=True)
    expect(shown).to_contain_text("Works from home on Fridays")
    link(page, "Ranking").click()
    expect(region(page, "Hits").get_by_role("link")).to_have_text(texts(alex.recall("Where do I work?", store=False)))
    assert len(alex.retrievals()) == 1


def test_the_graph_narrows_to_an_entity_and_leads_to_the_fact(page, api, alex, tmp_path):
    take_in(alex, tmp_path, facts=[related("user", "owns", "Rex"), related("Maya", "lives in", "Oslo", "place")])
    visit(page, api, "graph")
    drawing = page.get_by_role("group", name="Entity graph")
    expect(drawing.get_by_role("link")).to_have_count(4)
    link(drawing, "Oslo").locator("circle").click()
    expect(drawing.locator(".node text")).to_have_text(["Maya", "Oslo"])
    link(page, "Maya lives in Oslo").click()
    expect(page.get_by_role("dialog", name="Fact")).to_contain_text("Maya → lives in → Oslo")


def test_chat_shows_a_failure_retries_it_and_says_what_was_recalled(page, serve, open_memory, openai):
    memory = open_memory(llm=openai.model())
    memory.user("alex").remember("Allergic to peanuts", pinned=True)
    openai.answers = [Answer("Try a", cut="broken"), "Try a risotto."]
    visit(page, serve(memory))
    button(page, "Chat").click()
    chat = page.get_by_role("complementary", name="Chat")
    field(chat, "Message").fill("What should I cook?")
    page.keyboard.press("Enter")
    expect(chat.get_by_role("alert")).to_contain_text("cut short")
    button(chat, "Try again").click()
    link(chat, "What it was given").click()
    expect(link(dialog(page), "Allergic to peanuts")).to_be_visible()
    expect(bubbles(page)).to_have_text(["What should I cook?", "Try a risotto."])
    assert texts(memory.user("alex").messages()) == ["What should I cook?", "Try a risotto."]


def test_learning_asks_before_it_calls_the_model(page, serve, open_memory):
    model = ScriptedLearner([{"quote": "I live in Denver", "text": "The user lives in Denver"}])
    memory = open_memory(llm=model)
    memory.user("alex").add("I live in Denver.")
    visit(page, serve(memory))
    button(page, "Learn now").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 message")
    assert not model.calls
    button(page, "Send them").click()
    expect(region(page, "Long-term")).to_contain_text("The user lives in Denver")


def test_a_long_history_is_read_and_shown_one_page_at_a_time(page, api, alex):
    alex.add([f"Message {number}" for number in range(119)] + ["x" * 50_000])
    visit(page, api, "episodic")
    rows = page.locator("main .rows .prose")
    expect(rows).to_have_count(50)
    assert len(rows.first.text_content()) < 1000
    for shown in ("51–100 of 120", "101–120 of 120"):
        button(page, "Next").click()
        expect(page.get_by_text(shown)).to_be_visible()
    page.reload()
    expect(rows).to_have_text([f"Message {number}" for number in range(19, -1, -1)])
    alex.forget(alex.messages()[20].id)  # The page began after this one.
    expect(region(page, "119 messages")).to_be_visible()
    expect(rows).to_have_count(20)
    page.go_back()
    expect(rows.first).to_have_text("Message 69")
