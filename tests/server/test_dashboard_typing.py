"""Nothing that was typed, or that a model is writing, gets lost."""

import threading

from playwright.sync_api import expect

from agent_memory.testing import ScriptedChatModel
from tests.helpers import eventually, texts
from tests.loopback import Answer
from tests.server.browsing import bubbles, button, choose_session, dialog, field, link, press, rows, said, tab_to
from tests.server.helpers import visit


def chat_in(page):
    return page.get_by_role("complementary", name="Chat")


def test_a_reply_outlasts_a_double_click_and_a_change_of_session_and_user(page, serve, open_memory):
    may_answer = threading.Event()
    memory = open_memory(llm=ScriptedChatModel([lambda _: may_answer.wait(60) and "A risotto."]))
    said(alex := memory.user("alex"), "other", "Elsewhere")
    memory.user("sam").add("Hello")
    visit(page, serve(memory))
    press(button(page, "Chat"))
    tab_to(field(page, "Message")).fill("What should I cook?")
    button(page, "Send").dblclick()
    tab_to(field(page, "Message")).fill("And a dessert?")
    page.keyboard.press("Enter")
    choose_session(page, chat_in(page), "other")
    expect(field(page, "Message")).to_have_value("")
    press(page.get_by_role("button", name="User:"))
    press(link(page, "sam"))
    expect(page.get_by_text("A reply is being written in the session “dashboard” of alex.")).to_be_visible()
    may_answer.set()
    eventually(lambda: texts(alex.messages("dashboard")) == ["What should I cook?", "A risotto."])

    page.go_back()
    page.go_back()
    expect(bubbles(page)).to_have_text(["What should I cook?", "A risotto."])
    expect(field(page, "Message")).to_have_value("And a dessert?")


def test_messages_sent_while_the_server_is_down_wait_to_be_sent_again(page, serve, open_memory):
    memory = open_memory(llm=ScriptedChatModel("Yes."))
    visit(page, api := serve(memory))
    press(button(page, "Chat"))
    expect(page.get_by_text("Talk as this user")).to_be_visible()
    api.stop()
    for count, text in enumerate(("First", "Second"), 1):
        tab_to(field(page, "Message")).fill(text)
        page.keyboard.press("Enter")
        expect(button(page, "Discard this message")).to_have_count(count)
    serve(memory, port=api.port)
    page.reload()
    expect(bubbles(page)).to_have_text(["First", "Second"])
    for count in (1, 2):
        press(button(chat_in(page), "Try again").first)
        expect(link(page, "What it was given")).to_have_count(count)
    assert texts(memory.user("alex").messages()) == ["First", "Yes.", "Second", "Yes."]


def test_a_reply_is_stopped_and_left_unanswered_and_the_buffer_is_started_afresh(page, serve, open_memory, openai):
    openai.answers = [Answer("Too late.", delay=60)]
    alex = (memory := open_memory(llm=openai.model())).user("alex")
    visit(page, serve(memory), "short-term")
    press(button(page, "Chat"))
    tab_to(field(page, "Message")).fill("Are you there?")
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_text(["Are you there?"])
    press(button(page, "Stop"))
    press(button(page, "Leave it unanswered"))
    expect(page.get_by_role("alert")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(button(page, "Chat")).to_be_focused()
    press(button(page, "Start afresh"))
    press(button(page, "Empty the buffer"))
    expect(page.get_by_text("The buffer is empty")).to_be_visible()
    assert texts(alex.messages()) == ["Are you there?"]


def test_a_correction_outlasts_a_pin_escape_a_reload_and_a_conflict(page, api, alex):
    fact = alex.remember("Works at Acme")
    visit(page, api, "long-term", open=fact.id)
    press(button(page, "Correct"))
    tab_to(field(page, "Corrected fact")).fill("Works at Globex")
    press(button(page, "Pin"))
    expect(button(page, "Unpin")).to_be_visible()
    page.keyboard.press("Escape")
    press(link(page, "Works at Acme"))
    page.reload()
    alex.correct(fact.id, "Works at Initech")
    press(button(page, "Save"))
    expect(page.get_by_role("alert")).to_contain_text("superseded")
    press(link(dialog(page), "Works at Initech"))
    expect(page.locator(".statement")).to_have_text("Works at Initech")
    press(button(page, "Save"))
    expect(page.locator(".statement")).to_have_text("Works at Globex")
    expect(field(page, "Corrected fact")).to_have_count(0)
