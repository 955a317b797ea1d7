"""The dashboard with odd text, no data, no server, no mouse, and the wrong token."""

from fastapi import FastAPI
from playwright.sync_api import expect

from agent_memory.server import user_token
from agent_memory.testing import ScriptedChatModel
from tests.server.helpers import TOKEN, episode, related, take_in, visit

HTML = "<img src=x onerror=alert(1)><b id=stored>bold</b>"
EMPTY = {
    "overview": "No session yet",
    "short-term": "No session yet",
    "episodic": "No messages yet",
    "long-term": "No facts yet",
    "procedural": "No procedures yet",
    "recall": "Try a query",
    "graph": "No entities yet",
    "activity": "No retrievals yet",
}


def test_stored_html_is_shown_as_text_in_every_view(page, serve, open_memory, tmp_path):
    memory = open_memory(llm=ScriptedChatModel(HTML))
    api, user = serve(memory), memory.user(HTML)
    (said,) = user.add({"role": "user", "content": HTML, "name": HTML, "id": HTML}, session=HTML)
    fact = user.remember(HTML, topic=HTML, key=HTML, sources=[said.id])
    user.add_knowledge(HTML, topic=HTML, source=HTML)
    user.save_procedure(HTML, [HTML], script=HTML, description=HTML)
    take_in(user, tmp_path, facts=[related("user", HTML, HTML, HTML)], episodes=[episode(HTML, said)])

    def shown_as_text(part):
        expect(part).to_contain_text(HTML)
        expect(page.locator("#stored, img[src=x]")).to_have_count(0)

    for view, tab in [*((view, None) for view in EMPTY), ("episodic", "episodes"), ("long-term", "knowledge")]:
        visit(page, api, view, user=HTML, tab=tab)
        if view == "recall":
            page.get_by_label("Query").fill("bold")
            page.keyboard.press("Enter")
        shown_as_text(page.locator(f".view.{view}"))
    page.get_by_role("button", name="Chat").click()
    page.get_by_label("Message", exact=True).fill(HTML)
    page.keyboard.press("Enter")
    expect(page.locator(".turn summary")).to_be_visible()
    shown_as_text(page.locator(".turn.assistant"))
    visit(page, api, user=HTML, open=fact.id)
    shown_as_text(page.get_by_role("region", name="Source messages"))


def test_awkward_ids_reach_the_right_memory(page, api, memory):
    names = ["..", "a/b", "a%2Fb", "a+b &user=c#?é😀"]
    for name in names:
        memory.user(name).add({"role": "user", "content": f"Said by {name}", "id": name}, session=name)
    visit(page, api, "short-term", user="nobody")
    for name in names:
        page.get_by_role("button", name="User:").click()
        page.get_by_role("dialog").get_by_role("link", name=name, exact=True).click()
        page.get_by_role("link", name=f"Said by {name}").click()
        expect(page.get_by_role("dialog", name="Message").locator("code")).to_have_text(name)
        page.keyboard.press("Escape")


def test_every_view_says_when_it_is_empty_and_fits_a_phone(page, api):
    page.set_viewport_size({"width": 360, "height": 740})
    for view, words in EMPTY.items():
        visit(page, api, view, user="a-very-long-user-id-" * 10)
        expect(page.locator(f".view.{view}")).to_contain_text(words)
        for part in ("html", "main"):
            assert page.locator(part).evaluate("part => part.scrollWidth <= part.clientWidth"), view
    page.get_by_role("button", name="Chat").click()
    expect(page.get_by_text("This server has no model")).to_be_visible()


def test_a_slow_read_shows_as_loading_and_a_lost_server_as_an_error_until_it_is_back(page, api, serve, memory, alex):
    held = []
    page.route("**/api/facts?*", lambda route: held.append(route))
    visit(page, api, "long-term")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    expect(page.get_by_role("status", name="Loading")).to_be_visible()
    page.unroute("**/api/facts?*")
    expect(page.get_by_text("No facts yet")).to_be_visible()

    api.stop()
    expect(page.get_by_text("Offline", exact=True)).to_be_visible()
    page.get_by_role("link", name="Episodic").click()
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    alex.add("Said while it was down")
    serve(memory, port=api.port)
    expect(page.get_by_text("Said while it was down")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_fact_is_added_pinned_and_forgotten_by_keyboard_alone(page, api, alex):
    def tab_to(target):
        expect(target).to_be_enabled()
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reached {target}")

    def press(role, name):
        tab_to(target := page.get_by_role(role, name=name, exact=True))
        page.keyboard.press("Enter")
        return target

    visit(page, api, "episodic")
    press("link", "Long-term")
    press("button", "Skip to content")
    tab_to(page.get_by_label("New fact"))
    page.keyboard.type("Likes tea\n")
    expect(press("button", "Pin: Likes tea")).to_have_attribute("aria-pressed", "true")
    fact = press("link", "Likes tea")
    expect(page.get_by_role("dialog", name="Fact")).to_be_visible()
    page.keyboard.press("Escape")
    expect(fact).to_be_focused()
    page.keyboard.press("Enter")
    press("button", "Forget")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    press("button", "Forget for good")
    expect(page.get_by_text("No facts yet")).to_be_visible()
    assert alex.facts() == []


def test_the_token_leaves_the_address_bar_and_a_users_token_shows_only_that_user(page, api, alex, memory):
    alex.add("Alex's words")
    memory.user("sam").add("Sam's words")
    visit(page, api, "episodic", user=None)
    expect(page.get_by_text("Alex's words")).to_be_visible()
    assert TOKEN not in page.url
    page.reload()
    page.get_by_role("button", name="Sign out").click()

    for token, words in (("wrong", "not valid"), (user_token(TOKEN, "sam"), "limited to another user")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.get_by_text("Alex's words")).to_have_count(0)
    visit(page, api, "episodic", user=None, token=None)
    expect(page.get_by_text("Sam's words")).to_be_visible()


def test_another_sites_page_cannot_call_the_api_even_with_the_token(page, api, serve, alex):
    page.goto(f"{serve(app=FastAPI()).url}/openapi.json")
    script = """([url, token]) => fetch(url, {
        method: "POST",
        headers: {Authorization: `Bearer ${token}`, "Content-Type": "application/json"},
        body: '{"text": "Planted"}',
    }).then(() => "answered", () => "blocked")"""
    assert page.evaluate(script, [f"{api.url}/api/facts?user=alex", TOKEN]) == "blocked"
    assert alex.facts() == []
