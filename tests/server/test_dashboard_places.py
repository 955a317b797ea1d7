"""Finding a place in a large store, linking to it, and coming back to it."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from agent_memory import Memory
from agent_memory.testing import ScriptedChatModel
from tests.helpers import day
from tests.server.browsing import bubbles, button, choose_session, dialog, field, fits, link, region, rows, said
from tests.server.helpers import take_in, visit


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Alex has 5,000 messages in 625 sessions, which nothing here searches by meaning."""
    with Memory(tmp_path_factory.mktemp("large"), llm=None, embeddings="fake", background=False) as memory:
        memory.user("alex").add(
            [
                {"role": "user", "content": f"Remark no.{n}.", "session": f"chat {n // 8}", "id": f"m{n}"}
                | {"at": day(2024) + timedelta(hours=n)}
                for n in range(5000)
            ],
            embed=False,
        )
        yield memory


def test_any_of_625_conversations_is_found_and_its_address_keeps_it(page, serve, large):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, api := serve(large), "conversations")
    button(page, "Next").click()
    expect(link(page, "chat 604")).to_be_visible()
    field(page, "Search conversations").fill("REMARK NO.10.")
    expect(page.locator(".list .name")).to_have_text(["chat 1"])
    expect(page.locator(".list li").last).to_contain_text("Jan 1, 20248 messages")
    link(page, "chat 1").click()
    page.reload()
    expect(page.locator(".turn[aria-current]")).to_contain_text("Remark no.10.")
    expect(bubbles(page)).to_have_count(8)
    assert fits(page)
    page.go_back()
    expect(field(page, "Search conversations")).to_have_value("REMARK NO.10.")
    page.go_back()
    expect(link(page, "chat 604")).to_be_visible()

    field(page, "Ended by").fill("2024-01-02")
    expect(page.locator(".list .name")).to_have_text([f"chat {number}" for number in range(5, -1, -1)])

    visit(page, api, "short-term")
    choose_session(page, page, "chat 0")
    page.reload()
    expect(rows(page).first).to_have_text("Remark no.0.")


def test_one_of_500_users_is_found_by_an_id_with_a_stray_space(page, api, memory, monkeypatch):
    memory.user("customer-49").add("The right one")
    # Only the list is long, since 500 records take seconds to make. The dashboard's benchmark has real ones.
    monkeypatch.setattr(Memory, "users", lambda _: sorted(f"customer-{number}" for number in range(500)))
    visit(page, api, "episodic")
    page.get_by_role("button", name="User:").click()
    expect(dialog(page)).to_contain_text("narrow down all 500")
    field(page, "User id").fill("customer-49 ")
    expect(region(page, "Users").get_by_role("link")).to_have_count(11)
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_text(["The right one"])


def test_a_source_opens_in_its_conversation_even_after_it_is_forgotten(page, serve, open_memory):
    alex = (memory := open_memory(llm=ScriptedChatModel())).user("alex")
    messages = alex.add([f"Remark {number}." for number in range(130)], session="dashboard")
    fact = alex.remember("Makes remarks", sources=[messages[60].id])
    visit(page, serve(memory), open=fact.id)
    link(dialog(page), "Remark 60.").click()
    expect(page.locator(".turn[aria-current]")).to_be_focused()
    expect(page.locator(".turn[aria-current]")).to_be_in_viewport()
    alex.forget(messages[60].id)
    expect(page.get_by_text("That message has been forgotten.")).to_be_visible()
    expect(page.get_by_text("Remark 61.")).to_be_attached()
    button(page, "Earlier messages").click()
    expect(bubbles(page).first).to_have_text("Remark 0.")

    button(page, "Continue").click()
    link(page, "Read the earlier messages").click()
    expect(page.locator(".turn[aria-current]")).to_contain_text("Remark 80.")


def test_back_leaves_the_view_after_a_panel_and_an_emptied_page_gives_way(page, api, alex, tmp_path):
    take_in(alex, tmp_path, facts=[{"text": f"Detail {n}", "at": day(1970 + n).isoformat()} for n in range(51)])
    visit(page, api, "procedural")
    link(page, "Long-term").click()
    link(page, "Detail 50").click()
    button(page, "Close").click()
    expect(dialog(page)).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Procedural")

    page.go_forward()
    button(page, "Next").click()
    link(page, "Detail 0").click()
    button(page, "Forget").click()
    button(page, "Forget for good").click()
    expect(rows(page)).to_have_count(50)


def test_a_link_opened_in_a_new_tab_needs_no_token_and_signing_out_reaches_it(page, api, alex):
    said(alex, "first", "Hello there")
    visit(page, api)
    with page.context.expect_page() as opened:
        link(page.get_by_role("navigation", name="Views"), "Episodic").click(modifiers=["Control"])
    expect(rows(opened.value)).to_have_text(["Hello there"])
    button(page, "Sign out").click()
    expect(field(opened.value, "Token")).to_be_visible()
    assert page.context.storage_state() == {"cookies": [], "origins": []}
