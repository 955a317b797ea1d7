"""Finding a place in a large store by keyboard, linking to it, and coming back to it."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from agent_memory import Memory
from agent_memory.testing import ScriptedChatModel
from tests.helpers import day
from tests.server.browsing import (
    bubbles,
    button,
    choose_session,
    dialog,
    field,
    fits,
    link,
    press,
    region,
    rows,
    said,
    tab_to,
)
from tests.server.helpers import take_in, visit


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Alex has 5,000 messages in 625 sessions, which nothing here searches by meaning. There are 500 other users."""
    with Memory(tmp_path_factory.mktemp("large"), llm=None, embeddings="fake", background=False) as memory:
        memory.user("alex").add(
            [
                {"role": "user", "content": f"Remark no.{n}.", "session": f"chat {n // 8}", "id": f"m{n}"}
                | {"at": day(2024) + timedelta(hours=n)}
                for n in range(5000)
            ],
            embed=False,
        )
        for number in range(500):
            memory.user(f"customer-{number}").set_timezone("Europe/Paris")  # The quickest write that makes a record.
        memory.user("customer-49").add("The right one")
        yield memory


def test_any_of_625_conversations_is_found_and_its_address_keeps_it(page, serve, large):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, api := serve(large), "conversations")
    press(button(page, "Next"))
    expect(link(page, "chat 604")).to_be_visible()
    tab_to(field(page, "Search conversations")).fill("REMARK NO.10.")
    expect(page.locator(".list .name")).to_have_text(["chat 1"])
    expect(page.locator(".list li").last).to_contain_text("Jan 1, 20248 messages")
    press(link(page, "chat 1"))
    page.reload()
    expect(page.locator(".turn[aria-current]")).to_contain_text("Remark no.10.")
    expect(bubbles(page)).to_have_count(8)
    assert fits(page)
    page.go_back()
    expect(field(page, "Search conversations")).to_have_value("REMARK NO.10.")
    page.go_back()
    expect(link(page, "chat 604")).to_be_visible()

    tab_to(field(page, "Ended by")).fill("2024-01-02")
    expect(page.locator(".list .name")).to_have_text([f"chat {number}" for number in range(5, -1, -1)])

    visit(page, api, "conversations", q="chat 1")
    expect(page.locator(".list .name").first).to_have_text("chat 1")

    visit(page, api, "short-term")
    choose_session(page, page, "chat 0")
    page.reload()
    expect(rows(page).first).to_have_text("Remark no.0.")


def test_one_of_500_users_is_found_by_an_id_with_a_stray_space(page, serve, large):
    visit(page, serve(large), "episodic")
    press(page.get_by_role("button", name="User:"))
    expect(dialog(page)).to_contain_text("narrow down all 501")
    tab_to(field(page, "User id")).fill("customer-49 ")
    expect(region(page, "Users").get_by_role("link")).to_have_count(11)
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_text(["The right one"])
    expect(page.get_by_role("main")).to_be_focused()


def test_what_erasing_5000_messages_takes_is_fetched_and_drawn_a_page_at_a_time(page, serve, large):
    answers = []
    page.on("response", lambda answer: "forget/preview" in answer.url and answers.append(answer))
    visit(page, serve(large), "data")
    press(button(page, "Erase this user"))
    lost = region(page, "5,000 messages").locator(".prose")
    expect(lost).to_have_text([f"Remark no.{number}." for number in range(50)])
    press(button(page, "Next"))
    expect(lost).to_have_text([f"Remark no.{number}." for number in range(50, 100)])
    expect(lost.first).to_be_in_viewport()
    assert len(answers[0].json()["messages"]) == 50
    page.keyboard.press("Escape")
    expect(button(page, "Erase this user")).to_be_focused()


def test_a_source_opens_in_its_conversation_even_after_it_is_forgotten(page, serve, open_memory):
    alex = (memory := open_memory(llm=ScriptedChatModel())).user("alex")
    messages = alex.add([f"Remark {number}." for number in range(130)], session="dashboard")
    fact = alex.remember("Makes remarks", sources=[messages[60].id])
    visit(page, serve(memory), open=fact.id)
    press(link(dialog(page), "Remark 60."))
    expect(page.locator(".turn[aria-current]")).to_be_focused()
    expect(page.locator(".turn[aria-current]")).to_be_in_viewport()
    alex.forget(messages[60].id)
    expect(page.get_by_text("That message has been forgotten.")).to_be_visible()
    expect(page.get_by_text("Remark 61.")).to_be_attached()
    press(button(page, "Earlier messages"))
    expect(bubbles(page).first).to_have_text("Remark 0.")

    press(button(page, "Continue"))
    press(link(page, "Read the earlier messages"))
    expect(page.locator(".turn[aria-current]")).to_contain_text("Remark 80.")


def test_back_leaves_the_view_after_a_panel_and_an_emptied_page_gives_way(page, api, alex, tmp_path):
    take_in(alex, tmp_path, facts=[{"text": f"Detail {n}", "at": day(1970 + n).isoformat()} for n in range(51)])
    visit(page, api, "procedural")
    press(link(page, "Long-term"))
    press(link(page, "Detail 50"))
    press(button(page, "Close"))
    expect(dialog(page)).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Procedural")

    page.go_forward()
    press(button(page, "Next"))
    press(link(page, "Detail 0"))
    press(button(page, "Forget"))
    press(button(page, "Forget for good"))
    expect(rows(page)).to_have_count(50)


def test_a_link_opened_in_a_new_tab_needs_no_token_and_signing_out_reaches_it(page, api, alex):
    said(alex, "first", "Hello there")
    visit(page, api)
    with page.context.expect_page() as opened:
        link(page.get_by_role("navigation", name="Views"), "Episodic").click(modifiers=["Control"])
    expect(rows(opened.value)).to_have_text(["Hello there"])
    press(button(page, "Sign out"))
    expect(field(opened.value, "Token")).to_be_visible()
    assert page.context.storage_state() == {"cookies": [], "origins": []}
