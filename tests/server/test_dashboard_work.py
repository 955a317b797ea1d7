"""What staff can do to a memory without Python, and without a mouse."""

from playwright.sync_api import expect

from agent_memory.testing import ScriptedChatModel
from tests.helpers import texts
from tests.server.browsing import bubbles, button, dialog, field, link, press, region, rows, said, tab_to
from tests.server.helpers import visit


def file(name, text):
    return {"name": name, "mimeType": "application/json", "buffer": text.encode()}


def test_procedures_and_messages_are_added_and_a_procedure_keeps_its_versions(page, api, alex):
    visit(page, api, "procedural")
    press(button(page, "Add a procedure"))
    page.keyboard.type("Make tea")
    tab_to(field(page, "Steps")).fill("Boil\n  fresh water\n\nSteep")
    press(button(page, "Save"))
    press(link(page, "Make tea"))
    press(button(page, "Edit"))
    tab_to(field(page, "When to use it")).fill("Mornings")
    press(button(page, "Save"))
    expect(region(page, "Versions").get_by_role("link")).to_have_text(["Version 2", "Version 1"])
    assert alex.procedure("Make tea").steps == ("Boil\nfresh water", "Steep")
    press(link(page, "Version 1"))
    press(button(page, "Make this the latest version"))
    expect(link(page, "Version 3")).to_be_visible()
    assert alex.procedure("Make tea").description == ""

    visit(page, api, "conversations")
    press(button(page, "Add a message"))
    tab_to(field(page, "Text")).fill("I phoned about my order")
    tab_to(field(page, "Metadata")).fill('{"channel": "phone"}')
    press(button(page, "Save"))
    expect(bubbles(page)).to_have_text(["I phoned about my order"])
    assert alex.messages()[0].metadata == {"channel": "phone"}


def test_a_shared_memory_gets_a_document_which_is_edited_recalled_and_forgotten(page, api, memory):
    acme = memory.shared("acme")
    visit(page, api, "long-term")
    press(page.get_by_role("button", name="User:"))
    tab_to(field(page, "User id")).fill("acme")
    press(link(page, "Open a new shared memory: acme"))
    press(link(page, "Documents"))
    for text, action in (
        ("# Returns\n\nReturns take 7 days.", "Upload"),
        ("# Returns\n\nReturns take 14 days.", "Replace"),
    ):
        tab_to(field(page, "Document")).set_input_files(file("handbook.md", text))
        press(button(page, action))
        expect(page.get_by_text("handbook.md is stored, in 1 section.")).to_be_visible()
    press(link(page, "handbook.md"))
    press(page.get_by_role("link", name="14 days"))
    press(button(page, "Edit"))
    tab_to(field(page, "Text")).fill("Returns take 30 days.")
    press(button(page, "Save"))
    expect(rows(page)).to_have_text(["Returns take 30 days."])

    visit(page, api, "recall", q="How long do returns take?", tab="ranking")
    press(page.get_by_role("button", name="Scope:"))
    tab_to(field(page, "acme")).press("Space")
    press(button(page, "Apply"))
    expect(region(page, "Hits")).to_contain_text("shared: acme")
    press(page.get_by_role("link", name="30 days"))
    press(link(dialog(page), "handbook.md"))
    button(page, "Shared memory: acme").wait_for()
    press(link(page, "Documents"))
    press(button(page, "Forget"))
    expect(dialog(page)).to_contain_text("Returns take 30 days.")
    press(button(page, "Forget for good"))
    expect(page.get_by_text("No documents yet")).to_be_visible()
    assert acme.knowledge() == []

    press(link(page, "Knowledge"))
    press(button(page, "Add a text"))
    tab_to(field(page, "Text")).fill("We open at nine.")
    press(button(page, "Save"))
    expect(rows(page)).to_have_text(["We open at nine."])


def test_an_agent_sees_its_own_and_a_withdrawal_is_reviewed_and_undone(page, api, memory, alex):
    said(memory.user("alex", agent="sales"), "offer", "About a discount")
    asked, _ = said(memory.user("alex", agent="support"), "order", "My order is late", "Sorry about that")
    memory.user("alex", agent="support").remember("Waits for an order", sources=[asked.id])
    visit(page, api, "episodic")
    press(page.get_by_role("button", name="Scope:"))
    tab_to(field(page, "Agent")).select_option("support")
    press(button(page, "Apply"))
    expect(rows(page)).to_have_text(["Sorry about that", "My order is late"])
    press(link(page, "My order is late"))
    press(link(page, "Details").first)
    press(button(page, "Withdraw"))
    expect(dialog(page)).to_contain_text("Withdrew 1 fact and 2 messages.")
    press(link(page, "See the withdrawn facts"))
    expect(rows(page)).to_have_text(["Waits for an order"])
    press(link(page, "Withdrawn"))
    expect(rows(page)).to_have_count(2)
    press(button(page, "Restore").last)
    expect(page.get_by_text("Nothing is withdrawn")).to_be_visible()
    assert alex.get(asked.id).withdrawn_at is None


def test_an_export_past_the_limit_on_requests_goes_back_in_and_erasing_needs_the_name(page, api, memory, alex):
    alex.add([{"role": "user", "content": f"Remark {n}", "metadata": {"log": "x" * 90_000}} for n in range(101)])
    visit(page, api, "data")
    with page.expect_download() as download:
        press(button(page, "Export"))
    saved = download.value.path()
    assert saved.stat().st_size > 8 * 2**20

    press(button(page, "Erase this user"))
    for last in ("Remark 49", "Remark 99"):
        expect(dialog(page)).to_contain_text(last)
        press(button(page, "Next"))
    expect(dialog(page)).to_contain_text("Remark 100")
    expect(button(page, "Erase for good")).to_be_disabled()
    tab_to(page.get_by_label("To confirm, type")).fill("alex")
    press(button(page, "Erase for good"))
    expect(page.get_by_text("It has been erased.")).to_be_visible()
    assert memory.users() == []

    visit(page, api, "data", user="sam")
    button(page, "User: sam").wait_for()
    for given, words in ((file("notes.json", "not JSON"), "Nothing was"), (saved, "message: 101")):
        tab_to(field(page, "Export to import")).set_input_files(given)
        press(button(page, "Import"))
        expect(region(page, "Import")).to_contain_text(words)
    assert texts(memory.user("sam").messages()) == [f"Remark {n}" for n in range(101)]


def test_costs_and_failing_work_show_for_one_user_and_for_all_and_the_work_is_retried(page, serve, open_memory):
    memory = open_memory(llm=(model := ScriptedChatModel([RuntimeError("The provider is down")])))
    memory.user("sam").add("Hello")
    memory.user("sam").record_usage("chat", 1200, 34)
    alex = memory.user("alex")
    said(alex, "long", *(f"Remark {number}. " + "So it goes. " * 40 for number in range(12)))
    alex.summarise("long")
    memory.flush()
    job = alex.status().jobs[0].job
    visit(page, serve(memory))
    press(link(page, "See why"))
    expect(region(page, "Failing jobs")).to_contain_text(job)
    press(button(page, "Retry now"))
    press(button(page, "Retry it"))
    expect(region(page, "Failing jobs")).to_contain_text("Failed 2 times")
    expect(page.get_by_text("The retry failed.")).to_be_visible()
    press(link(page, "All users"))
    expect(region(page, "Failing work").get_by_role("link")).to_have_text(["alex"])
    expect(region(page, "Failing work")).to_contain_text(f"{job}: RuntimeErrorFailed 2 times")
    expect(page.get_by_text("flush()")).to_have_count(0)
    model.replies = ["They made remarks."]
    press(button(page, "Retry now"))
    press(button(page, "Retry it"))
    expect(region(page, "Failing work")).to_contain_text("No background job is failingThe retry worked.")
    assert alex.short_term("long").summary == "They made remarks."
    press(link(page, "sam"))
    expect(page.get_by_role("row").last).to_have_text("chat11,20034")
