"""What the dashboard says is so."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from agent_memory.testing import ScriptedChatModel, ScriptedLearner
from tests.helpers import day, eventually, texts
from tests.server.browsing import bubbles, button, dialog, field, link, press, region, rows, said, tab_to
from tests.server.helpers import episode, related, take_in, visit


def test_all_that_forgetting_takes_can_be_read_first(page, api, alex, tmp_path):
    asked, _ = said(alex, "intro", "Here is all about me", "Noted, all about you")
    facts = [alex.remember(f"Detail {number}", sources=[asked.id]) for number in range(9)]
    alex.correct(facts[0].id, "Detail zero")
    alex.remember("Allergic to peanuts", pinned=True, sources=[asked.id])
    take_in(alex, tmp_path, episodes=[episode("They introduced themselves.", asked)])
    visit(page, api, open=asked.id)
    press(button(page, "Forget"))
    lost = dialog(page, "Forget for good?").locator(".rows .prose")
    expect(lost).to_have_count(14)
    expect(lost.first).to_have_text("Allergic to peanuts")
    assert {"Detail 0", "Detail zero", "They introduced themselves.", "Noted, all about you"} < {
        *lost.all_inner_texts()
    }


def test_recall_shows_what_chat_then_gives_and_the_reply_keeps_it(page, serve, open_memory):
    model = ScriptedChatModel("A risotto.")
    alex = (memory := open_memory(llm=model)).user("alex")
    fact = alex.remember("Allergic to peanuts", pinned=True)
    alex.add([f"I cook dish {number} for dinner" for number in range(25)], session="earlier")
    said(alex, "dashboard", "I cook for dinner at seven", "Good to know.")
    visit(page, serve(memory), "recall", q="What do I cook for dinner?")
    previewed = region(page, "What the model is given").locator("pre").text_content()
    press(button(page, "Chat"))
    tab_to(field(page, "Message")).fill("What do I cook for dinner?")
    page.keyboard.press("Enter")
    given = link(page, "What it was given")
    expect(given).to_have_count(2)
    assert "dish" in previewed and any(previewed in message.text for message in model.calls[0])

    press(given.last)
    assert dialog(page).locator("pre").text_content() == previewed
    alex.forget(fact.id)
    expect(dialog(page)).to_contain_text("It has been forgotten.")
    expect(page.get_by_text("Allergic to peanuts")).to_have_count(0)
    page.keyboard.press("Escape")
    press(given.first)
    expect(dialog(page)).to_contain_text("The app stored this reply without the context")


def test_each_exclusion_has_its_reason_and_a_filtered_hit_opens_in_its_conversation(page, api, alex):
    for number in range(6):
        (message,) = alex.add(f"I cook dish {number} for dinner", metadata={"odd": number % 2})
        alex.remember(f"Cooks recipe {number} for dinner", sources=[message.id])
    query = "What do I cook for dinner?"
    context = alex.preview_chat(query, session="dashboard", max_tokens=90).context
    assert context.hits and context.dropped
    visit(page, api, "recall", q=query, budget=90)
    expect(region(page, "In the context").get_by_role("link")).to_have_text(texts(context.hits))
    expect(region(page, "Left out").get_by_role("link")).to_have_text(texts(context.dropped))
    expect(page.locator(".reason")).to_have_count(len(context.dropped))
    expect(region(page, "Left out")).to_contain_text("no room in the budget")

    press(link(page, "Ranking"))
    press(page.get_by_text("Filters"))
    tab_to(field(page, "Kind")).select_option("message")
    tab_to(field(page, "Metadata")).fill("odd")
    press(button(page, "Recall"))
    expect(page.get_by_role("alert")).to_contain_text("must be JSON")
    tab_to(field(page, "Metadata")).fill('{"odd": 1}')
    press(button(page, "Recall"))
    expect(rows(page)).to_have_text([re.compile("dish [135]")] * 3)
    hit = rows(page).first.inner_text()
    press(link(page, hit))
    expect(page.locator(".turn[aria-current]")).to_contain_text(hit)
    expect(bubbles(page)).to_have_count(6)


def test_what_is_forgotten_or_erased_elsewhere_leaves_recall(page, api, memory, alex):
    first, _ = (alex.remember(text, pinned=True) for text in ("Sees a therapist", "Lives in Oslo"))
    memory.shared("acme").remember("Staff get a discount", pinned=True)
    visit(page, api, "recall", q="What do you know about me?", **{"with": '["acme"]'})
    for words, remove in (
        ("Sees a therapist", lambda: alex.forget(first.id)),
        ("Lives in Oslo", alex.erase),
        ("Staff get a discount", memory.shared("acme").erase),
    ):
        expect(link(page, words)).to_be_visible()
        remove()
        expect(page.locator(".columns")).not_to_contain_text(words)


def test_a_draft_keeps_no_words_that_are_forgotten_or_erased_elsewhere(page, api, alex):
    fact, text = alex.remember("Has diabetes"), alex.add_knowledge("Takes insulin")
    for memory, edit, remove in ((fact, "Correct", lambda: alex.forget(fact.id)), (text, "Edit", alex.erase)):
        visit(page, api, open=memory.id)
        press(button(page, edit))
        page.keyboard.type(", since May")
        expect(dialog(page).locator("textarea")).to_have_value(f"{memory.text}, since May")
        remove()
        expect(dialog(page)).to_contain_text("This memory is gone")
        expect(page.get_by_text(memory.text)).to_have_count(0)
        eventually(lambda: "since May" not in page.evaluate("JSON.stringify(sessionStorage)"))


def test_no_change_reaches_other_users_or_agents_unannounced(page, serve, open_memory):
    memory = open_memory(llm=(model := ScriptedChatModel("Tomorrow.")))
    policy, home = memory.shared("acme").add_knowledge("Returns: 14 days"), memory.user("alex").remember("In Oslo")
    memory.user("alex", agent="sales").remember("Is a likely upsell", pinned=True)
    said(support := memory.user("alex", agent="support"), "ticket", "My order is late")
    visit(page, api := serve(memory), open=policy.id, **{"from": "acme"})
    expect(dialog(page)).to_contain_text("“acme”. A change to it reaches every user")
    press(button(page, "Forget"))
    expect(dialog(page, "Forget for good?")).to_contain_text("“acme”. A change to it reaches every user")
    memory.shared("acme").forget(policy.id)
    expect(page.get_by_text("Returns: 14 days")).to_have_count(0)
    visit(page, api, open=home.id, agent="support")
    expect(dialog(page, "Fact")).to_contain_text("New wording is for “support” alone")

    visit(page, api, "conversations", session="ticket", chat="ticket")
    warnings = page.get_by_text("every agent will see what you add")
    for count, name in enumerate(("Add a message", "Chat"), 1):
        press(button(page, name))
        expect(warnings).to_have_count(count)
    press(button(page, "Continue"))
    expect(warnings).to_have_count(0)
    tab_to(field(page, "Message")).fill("When does it come?")
    page.keyboard.press("Enter")
    eventually(lambda: len(support.messages()) == 3)
    assert memory.user("alex", agent="sales").messages() == []
    assert "upsell" not in model.calls[0][0].text


def test_opposite_relations_have_an_arrow_each_and_a_part_of_a_name_is_found(page, api, alex, tmp_path):
    pair = [related("Priya Shah", "mentors", "Maya"), related("Maya", "reports to", "Priya Shah")]
    take_in(alex, tmp_path, facts=[*pair, related("user", "owns", "Rex")])
    visit(page, api, "graph")
    tab_to(field(page, "Find an entity")).fill(" priya ")
    expect(region(page, "Around Priya Shah")).to_be_visible()
    arrows = page.locator(".edge title")
    expect(arrows).to_have_count(2)
    assert set(arrows.all_text_contents()) == {"Priya Shah → mentors → Maya", "Maya → reports to → Priya Shah"}


def test_ended_and_planned_facts_are_listed_and_a_fact_says_where_it_came_from(page, serve, open_memory):
    memory = open_memory(llm=ScriptedLearner([{"quote": "I live in Denver", "text": "Lives in Denver"}]))
    alex = memory.user("alex")
    alex.add("Well, I live in Denver.")
    alex.learn()
    alex.retract(alex.remember("Drives a Volvo").id)
    job = alex.remember("Works at Acme", key="job", at=day(2020))
    alex.remember("Works at Initech", key="job", at=datetime.now(UTC) + timedelta(days=30))
    (source,) = alex.add("I like tea")
    tea = alex.remember("Likes tea")
    alex.remember("Likes tea", sources=[source.id])
    alex.forget(source.id)
    visit(page, api := serve(memory), "long-term")
    expect(page.locator("q")).to_have_text(["I live in Denver"])
    for state, text in (("ended", "Drives a Volvo"), ("planned", "Works at Initech")):
        tab_to(field(page, "State")).select_option(state)
        expect(rows(page)).to_have_text([text])
    visit(page, api, open=job.id)
    expect(region(page, "History").locator(".tag")).to_have_text(
        [re.compile("^from "), "current", re.compile("^until ")]
    )
    expect(region(page, "Source messages")).to_contain_text("stored directly")
    visit(page, api, open=tea.id)
    expect(region(page, "Source messages")).to_contain_text("was forgotten")


def test_dates_are_shown_and_read_in_the_users_zone(page, api, alex):
    late = datetime(2024, 3, 4, 23, 30, tzinfo=UTC)
    said(alex, "late", "A late remark", at=late)
    alex.remember("Stays up late", at=late)
    visit(page, api, "data")
    tab_to(field(page, "Time zone")).fill("Asia/Tokyo")
    press(button(page, "Set"))
    expect(page.get_by_text("Dates and times are in Asia/Tokyo.")).to_be_visible()
    visit(page, api, "conversations", session="late")
    expect(bubbles(page)).to_have_text(["A late remark"])
    expect(page.locator("time")).to_have_text(["Mar 5, 2024"] * 2 + [re.compile(r"Mar 5, 2024, 8:30\sAM GMT\+9")])
    visit(page, api, "long-term", day="2024-03-05")
    expect(rows(page)).to_have_text(["Stays up late"])
    tab_to(field(page, "True on")).fill("2024-03-04")
    expect(page.get_by_text("No fact matches")).to_be_visible()
