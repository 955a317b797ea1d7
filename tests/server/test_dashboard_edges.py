"""The dashboard with odd text, no data, no server, no mouse, and the wrong token."""

from fastapi import FastAPI
from playwright.sync_api import expect

from agent_memory.server import user_token
from agent_memory.testing import ScriptedChatModel
from tests.helpers import day
from tests.server.browsing import button, dialog, field, fits, link, press, region, tab_to
from tests.server.helpers import TOKEN, episode, related, take_in, visit

HTML = "<img src=x onerror=alert(1)><b id=stored>bold</b>"
EMPTY = {
    "overview": "No session yet",
    "conversations": "No conversations yet",
    "short-term": "No session yet",
    "episodic": "No messages yet",
    "long-term": "No current facts",
    "procedural": "No procedures yet",
    "recall": "Try a query",
    "graph": "No entities yet",
    "activity": "No retrievals yet",
}
WITHOUT_TEXT = {
    "costs": "No model has been called",
    "withdrawn": "Nothing is withdrawn",
    "links": "None is in use",
    "data": "Erase this user",
}


def test_stored_html_is_shown_as_text_in_every_view_which_is_dark_and_fits_a_phone(page, serve, open_memory, tmp_path):
    memory = open_memory(llm=ScriptedChatModel(HTML))
    api, user = serve(memory), memory.user(HTML)
    (said,) = user.add({"role": "user", "content": HTML, "name": HTML, "id": HTML}, session=HTML)
    fact = user.remember(HTML, topic=HTML, key=HTML, sources=[said.id])
    user.add_knowledge(HTML, topic=HTML, source=HTML, key=HTML)
    user.save_procedure(HTML, [HTML], script=HTML, description=HTML)
    take_in(user, tmp_path, facts=[related("user", HTML, HTML, HTML)], episodes=[episode(HTML, said)])

    def shown_as_text(part):
        expect(part).to_contain_text(HTML)
        expect(page.locator("#stored, img[src=x]")).to_have_count(0)
        expect(page.locator("body")).to_have_css("background-color", "rgb(17, 17, 23)")
        assert fits(page), page.url

    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    user.withdraw(user.remember(f"{HTML} again").id)
    tabs = [("episodic", "episodes"), ("long-term", "knowledge"), ("long-term", "documents"), ("withdrawn", None)]
    for view, tab in [*((view, None) for view in EMPTY), *tabs]:
        visit(page, api, view, user=HTML, tab=tab)
        if view == "recall":
            field(page, "Query").fill(HTML)
            page.keyboard.press("Enter")
        shown_as_text(page.locator(f".view.{view}"))
    button(page, "Chat").click()
    page.get_by_label("Message", exact=True).fill(HTML)
    page.keyboard.press("Enter")
    expect(link(page, "What it was given")).to_be_visible()
    shown_as_text(page.locator(".turn.assistant"))
    visit(page, api, user=HTML, open=fact.id)
    shown_as_text(page.get_by_role("region", name="Source messages"))
    button(dialog(page), "Forget").click()
    shown_as_text(dialog(page, "Forget for good?"))
    page.goto(f"{api.url}/remembered.html#token={user_token(TOKEN, HTML)}")
    shown_as_text(page.locator(".rows").first)


def test_awkward_ids_reach_the_right_memory(page, api, memory):
    names = ["..", "a/b", "a%2Fb", "a+b &user=c#?é😀"]
    for name in names:
        memory.user(name).add({"role": "user", "content": f"Said by {name}", "id": name}, session=name)
    visit(page, api, "short-term", user="nobody")
    for name in names:
        page.get_by_role("button", name="User:").click()
        page.get_by_role("dialog").get_by_role("link", name=name, exact=True).click()
        page.get_by_role("link", name=f"Said by {name}").click()
        link(page, "Details").click()
        expect(page.get_by_role("dialog", name="Message").locator("code")).to_have_text(name)
        page.keyboard.press("Escape")
        link(page, "Short-term").click()


def test_every_view_says_when_it_is_empty_and_fits_a_phone(page, api):
    page.set_viewport_size({"width": 360, "height": 740})
    for view, words in (EMPTY | WITHOUT_TEXT).items():
        visit(page, api, view, user="a-very-long-user-id-" * 10)
        expect(page.locator(f".view.{view}")).to_contain_text(words)
        assert fits(page), view
    button(page, "Chat").click()
    expect(page.get_by_text("This server has no model")).to_be_visible()


def test_a_slow_read_shows_as_loading_and_a_lost_server_as_an_error_until_it_is_back(page, api, serve, memory, alex):
    held = []
    page.route("**/api/facts/all?*", lambda route: held.append(route))
    visit(page, api, "long-term")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    expect(page.get_by_role("status", name="Loading")).to_be_visible()
    page.unroute("**/api/facts/all?*")
    expect(page.get_by_text("No current facts")).to_be_visible()

    api.stop()
    expect(page.get_by_text("Offline", exact=True)).to_be_visible()
    page.get_by_role("link", name="Episodic").click()
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    alex.add("Said while it was down")
    serve(memory, port=api.port)
    expect(page.get_by_text("Said while it was down")).to_be_visible()
    expect(page.locator(".notice")).to_have_count(0)


def test_a_fact_is_added_pinned_and_forgotten_by_keyboard_alone(page, api, alex):
    visit(page, api, "episodic")
    press(link(page, "Long-term"))
    press(button(page, "Skip to content"))
    tab_to(field(page, "New fact"))
    page.keyboard.type("Likes tea\n")
    expect(press(button(page, "Pin: Likes tea"))).to_have_attribute("aria-pressed", "true")
    fact = press(link(page, "Likes tea"))
    expect(dialog(page, "Fact")).to_be_visible()
    page.keyboard.press("Escape")
    expect(fact).to_be_focused()
    page.keyboard.press("Enter")
    press(button(page, "Forget"))
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Forget")).to_be_focused()
    page.keyboard.press("Enter")
    press(button(page, "Forget for good"))
    expect(page.get_by_text("No current facts")).to_be_visible()
    assert alex.facts() == []


def test_the_focus_goes_to_the_next_row_when_its_own_is_removed(page, api, alex):
    facts = [alex.remember(f"Detail {number}", at=day(2020 - number)) for number in range(5)]
    visit(page, api, "long-term")
    focused = page.locator("li:focus")
    press(link(page, "Detail 1"))
    press(button(page, "Forget"))
    press(button(page, "Forget for good"))
    expect(focused).to_contain_text("Detail 2")
    page.keyboard.press("Tab")
    expect(button(page, "Pin: Detail 2")).to_be_focused()
    alex.forget(facts[2].id)
    expect(focused).to_contain_text("Detail 3")

    press(link(page, "Detail 4"))
    press(button(page, "No longer true"))
    press(button(page, "Yes, no longer true"))
    expect(link(page.locator("main"), "Detail 4")).to_have_count(0)
    expect(dialog(page, "Fact").locator(":focus")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(focused).to_contain_text("Detail 3")

    page.goto(f"{api.url}/remembered.html#token={user_token(TOKEN, 'alex')}")
    press(button(page, "Forget").first)
    press(button(page, "Forget for good"))
    expect(focused).to_contain_text("Detail 3")


def test_the_token_leaves_the_address_bar_and_a_users_token_shows_only_that_user(page, api, alex, memory):
    alex.add("Alex's words")
    memory.user("sam").add("Sam's words")
    visit(page, api, "episodic", user=None)
    expect(page.get_by_text("Alex's words")).to_be_visible()
    assert TOKEN not in page.url
    page.reload()
    page.get_by_role("button", name="Sign out").click()

    for token, words in (("wrong", "not valid"), (user_token(TOKEN, "alex") + "x", "not valid")):
        field(page, "Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.get_by_role("heading")).to_have_text("This link no longer works")
    expect(page.get_by_text("agent-memory serve")).to_have_count(0)

    visit(page, api, "episodic", token=None)
    field(page, "Token").fill(user_token(TOKEN, "sam"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("Sam's words")).to_be_visible()
    expect(page.get_by_text("Alex's words").or_(page.get_by_role("alert"))).to_have_count(0)
    expect(link(page, "Links")).to_have_count(0)
    assert "user=sam" in page.url

    press(button(page, "Sign out"))
    tab_to(field(page, "Token")).fill(user_token(TOKEN, "alex"))
    page.keyboard.press("Enter")
    expect(button(page, "User: alex")).to_be_visible()
    expect(region(page, "Episodic")).to_contain_text("Alex's words")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_another_sites_page_cannot_call_the_api_even_with_the_token(page, api, serve, alex):
    page.goto(f"{serve(app=FastAPI()).url}/openapi.json")
    script = """([url, token]) => fetch(url, {
        method: "POST",
        headers: {Authorization: `Bearer ${token}`, "Content-Type": "application/json"},
        body: '{"text": "Planted"}',
    }).then(() => "answered", () => "blocked")"""
    assert page.evaluate(script, [f"{api.url}/api/facts?user=alex", TOKEN]) == "blocked"
    assert alex.facts() == []
