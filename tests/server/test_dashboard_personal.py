"""The page that an end user's link opens."""

import json
import re
from datetime import timedelta

from langchain_core.messages import AIMessage, ToolMessage
from playwright.sync_api import expect

from agent_memory.server import user_token
from tests.helpers import day, texts
from tests.server.browsing import bubbles, button, dialog, field, fits, link, press, said, tab_to
from tests.server.helpers import TOKEN, episode, take_in, visit

OUR_TERMS = re.compile(r"\b(fact|layer|signal|token|session|episod|procedur|pinned|withdraw|agent|serve|memor)", re.I)


def test_staff_make_a_link_which_works_until_they_revoke_it_or_it_expires(page, api, memory, alex):
    alex.remember("Lives in Oslo")
    memory.user("sam").remember("Lives in Lima")
    visit(page, api, "links")
    press(button(page, "Make a link"))
    theirs = page.context.new_page()
    theirs.goto(field(page, "The new link").input_value())
    expect(theirs.locator(".rows .prose")).to_have_text(["Lives in Oslo"])
    assert "token" not in theirs.url
    theirs.reload()
    expect(theirs.get_by_text("Lives in Oslo")).to_be_visible()

    press(page.get_by_role("listitem").get_by_role("button", name="Revoke"))
    press(button(page, "Revoke for good"))
    expect(page.get_by_text("None is in use")).to_be_visible()
    expect(field(page, "The new link")).to_have_count(0)
    expect(theirs.get_by_role("main")).to_have_text(
        "What the assistant remembers about youThis link no longer works. Ask whoever sent it to you for a new one."
    )
    theirs.reload()
    expect(theirs.get_by_text("open the whole link")).to_be_visible()  # And not the token of the tab beside it.

    theirs.goto(f"{api.url}/remembered.html#token={user_token(TOKEN, 'sam', ttl=timedelta(seconds=1))}")
    expect(theirs.get_by_text("This link no longer works. Ask whoever sent it")).to_be_visible()


def test_every_part_is_plain_and_fits_a_phone(page, api, alex, tmp_path):
    (first, _), (second,) = said(alex, "s1", "I live in Oslo", "Nice."), said(alex, "s2", "Keep this quiet")
    alex.remember("Lives in Oslo", pinned=True, sources=[first.id])
    alex.retract(alex.remember("Lives in Lima", at=day(2999)).id)
    call = {"id": "1", "name": "crm_lookup", "args": {}}
    alex.add([AIMessage("", tool_calls=[call]), ToolMessage('{"tier": 2}', tool_call_id="1")], session="s1")
    alex.save_procedure("Make tea", ["Boil"])
    alex.add_knowledge("Water boils at 100 °C")
    take_in(alex, tmp_path, episodes=[episode("Home came up.", first)])
    alex.withdraw(second.id)
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{api.url}/remembered.html#token={user_token(TOKEN, 'alex')}")
    expect(page.get_by_role("listitem", name="Lives in Lima")).to_contain_text("Never took effect")
    button(page, "No longer true").click()
    button(dialog(page, "Is this no longer true?"), "Cancel").click()
    assert texts(alex.facts()) == ["Lives in Oslo"]
    link(page, "Conversations").click()
    link(page, "I live in Oslo").click()
    page.get_by_text("What that program answered").click()
    expect(page.get_by_text('{"tier": 2}')).to_be_visible()
    expect(page.get_by_text("crm_lookup")).to_be_hidden()
    parts = {"About you": "Lives in Oslo", "Conversations": "I live in Oslo", "Summaries": "Home came up."}
    for part, words in (parts | {"Instructions": "Boil", "Saved texts": "Water", "Set aside": "this quiet"}).items():
        link(page, part).click()
        expect(page.locator(".card").first).to_contain_text(words)
        assert fits(page) and not OUR_TERMS.search(page.inner_text("body")), part
    expect(page.locator(".rows .meta bdi")).to_have_text("You")
    press(button(page, "Let it use this again"))
    expect(page.get_by_text("There is nothing here")).to_be_visible()
    link(page, "Download or erase").click()
    button(page, "Erase everything").click()
    expect(dialog(page)).to_contain_text("Make tea")
    assert fits(page) and not OUR_TERMS.search(dialog(page).inner_text())


def test_a_person_corrects_forgets_downloads_and_erases_by_keyboard_on_servers(page, serve, open_memory, servers):
    memory = open_memory(storage=servers)
    alex, sam = memory.user("alex"), memory.user("sam")
    for user in (alex, sam):
        user.remember("Lives in Oslo")
    alex.add(["I see a therapist", "I like tea"])
    memory.flush()
    page.goto(f"{serve(memory).url}/remembered.html#token={user_token(TOKEN, 'alex')}")
    press(button(page, "Correct"))
    for _ in "Oslo":
        page.keyboard.press("Backspace")
    page.keyboard.type("Lima")
    press(button(page, "Save"))
    expect(page.locator(".rows .prose")).to_have_text(["Lives in Lima", "Lives in Oslo"])

    press(link(page, "Conversations"))
    press(link(page, "I see a therapist"))
    press(button(page, "Forget").first)
    press(button(page, "Forget for good"))
    expect(bubbles(page)).to_have_text(["I like tea"])
    link(page, "Download or erase").press("Enter")
    with page.expect_download() as download:
        press(button(page, "Download a copy"))
    copy = json.dumps(json.loads(download.value.path().read_text()))
    assert "Lives in Lima" in copy and "I like tea" in copy and "therapist" not in copy

    press(button(page, "Erase everything"))
    tab_to(page.get_by_label("To confirm, type"))
    page.keyboard.type("Erase ")
    press(button(page, "Erase for good"))
    expect(page.get_by_text("It has been erased.")).to_be_visible()
    assert (memory.users(), alex.recall("Where do I live?")) == (["sam"], [])
    assert texts(sam.recall("Where do I live?")) == ["Lives in Oslo"]
