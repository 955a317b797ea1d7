"""What staff can do to a memory without Python."""

from playwright.sync_api import expect

from agent_memory.testing import ScriptedChatModel
from tests.helpers import texts
from tests.server.browsing import bubbles, button, dialog, field, link, region, rows, said
from tests.server.helpers import visit


def file(name, text):
    return {"name": name, "mimeType": "application/json", "buffer": text.encode()}


def test_procedures_and_messages_are_added_and_a_procedure_keeps_its_versions(page, api, alex):
    visit(page, api, "procedural")
    button(page, "Add a procedure").click()
    page.keyboard.type("Make tea")
    field(page, "Steps").fill("Boil\n  fresh water\n\nSteep")
    button(page, "Save").click()
    link(page, "Make tea").click()
    button(page, "Edit").click()
    field(page, "When to use it").fill("Mornings")
    button(page, "Save").click()
    expect(region(page, "Versions").get_by_role("link")).to_have_text(["Version 2", "Version 1"])
    assert alex.procedure("Make tea").steps == ("Boil\nfresh water", "Steep")
    link(page, "Version 1").click()
    button(page, "Make this the latest version").click()
    expect(link(page, "Version 3")).to_be_visible()
    assert alex.procedure("Make tea").description == ""

    visit(page, api, "conversations")
    button(page, "Add a message").click()
    field(page, "Text").fill("I phoned about my order")
    field(page, "Metadata").fill('{"channel": "phone"}')
    button(page, "Save").click()
    expect(bubbles(page)).to_have_text(["I phoned about my order"])
    assert alex.messages()[0].metadata == {"channel": "phone"}


def test_a_shared_memory_gets_a_document_which_is_edited_recalled_and_forgotten(page, api, memory):
    acme = memory.shared("acme")
    visit(page, api, "long-term")
    page.get_by_role("button", name="User:").click()
    field(page, "User id").fill("acme")
    link(page, "Open a new shared memory: acme").click()
    link(page, "Documents").click()
    for text, action in (
        ("# Returns\n\nReturns take 7 days.", "Upload"),
        ("# Returns\n\nReturns take 14 days.", "Replace"),
    ):
        field(page, "Document").set_input_files(file("handbook.md", text))
        button(page, action).click()
        expect(page.get_by_text("handbook.md is stored, in 1 section.")).to_be_visible()
    link(page, "handbook.md").click()
    page.get_by_role("link", name="14 days").click()
    button(page, "Edit").click()
    field(page, "Text").fill("Returns take 30 days.")
    button(page, "Save").click()
    expect(rows(page)).to_have_text(["Returns take 30 days."])

    visit(page, api, "recall", q="How long do returns take?", tab="ranking")
    page.get_by_role("button", name="Scope:").click()
    field(page, "acme").check()
    button(page, "Apply").click()
    expect(region(page, "Hits")).to_contain_text("shared: acme")
    page.get_by_role("link", name="30 days").click()
    link(dialog(page), "handbook.md").click()
    button(page, "Shared memory: acme").wait_for()
    link(page, "Documents").click()
    button(page, "Forget").click()
    expect(dialog(page)).to_contain_text("Returns take 30 days.")
    button(page, "Forget for good").click()
    expect(page.get_by_text("No documents yet")).to_be_visible()
    assert acme.knowledge() == []

    link(page, "Knowledge").click()
    button(page, "Add a text").click()
    field(page, "Text").fill("We open at nine.")
    button(page, "Save").click()
    expect(rows(page)).to_have_text(["We open at nine."])


def test_an_agent_sees_its_own_and_a_withdrawal_is_reviewed_and_undone(page, api, memory, alex):
    said(memory.user("alex", agent="sales"), "offer", "About a discount")
    asked, _ = said(memory.user("alex", agent="support"), "order", "My order is late", "Sorry about that")
    memory.user("alex", agent="support").remember("Waits for an order", sources=[asked.id])
    visit(page, api, "episodic")
    page.get_by_role("button", name="Scope:").click()
    field(page, "Agent").select_option("support")
    button(page, "Apply").click()
    expect(rows(page)).to_have_text(["Sorry about that", "My order is late"])
    link(page, "My order is late").click()
    link(page, "Details").first.click()
    button(page, "Withdraw").click()
    expect(dialog(page)).to_contain_text("Withdrew 1 fact and 2 messages.")
    link(page, "See the withdrawn facts").click()
    expect(rows(page)).to_have_text(["Waits for an order"])
    link(page, "Withdrawn").click()
    expect(rows(page)).to_have_count(2)
    button(page, "Restore").last.click()
    expect(page.get_by_text("Nothing is withdrawn")).to_be_visible()
    assert alex.get(asked.id).withdrawn_at is None


def test_an_export_past_the_limit_on_requests_goes_back_in_and_erasing_needs_the_name(page, api, memory, alex):
    alex.add([{"role": "user", "content": f"Remark {n}", "metadata": {"log": "x" * 90_000}} for n in range(101)])
    visit(page, api, "data")
    with page.expect_download() as download:
        button(page, "Export").click()
    saved = download.value.path()
    assert saved.stat().st_size > 8 * 2**20

    button(page, "Erase this user").click()
    button(page, "Show the other 1").click()
    expect(dialog(page)).to_contain_text("Remark 100")
    expect(button(page, "Erase for good")).to_be_disabled()
    page.get_by_label("To confirm, type").fill("alex")
    button(page, "Erase for good").click()
    expect(page.get_by_text("It has been erased.")).to_be_visible()
    assert memory.users() == []

    visit(page, api, "data", user="sam")
    button(page, "User: sam").wait_for()
    for given, words in ((file("notes.json", "not JSON"), "Nothing was"), (saved, "message: 101")):
        field(page, "Export to import").set_input_files(given)
        button(page, "Import").click()
        expect(region(page, "Import")).to_contain_text(words)
    assert texts(memory.user("sam").messages()) == [f"Remark {n}" for n in range(101)]


def test_costs_and_failing_work_show_for_one_user_and_for_all(page, serve, open_memory):
    memory = open_memory(llm=ScriptedChatModel([RuntimeError("The provider is down")]))
    memory.user("sam").add("Hello")
    memory.user("sam").record_usage("chat", 1200, 34)
    alex = memory.user("alex")
    said(alex, "long", *(f"Remark {number}. " + "So it goes. " * 40 for number in range(12)))
    alex.summarise("long")
    memory.flush()
    job = alex.status().jobs[0].job
    visit(page, serve(memory))
    link(page, "See why").click()
    expect(region(page, "Failing jobs")).to_contain_text(job)
    link(page, "All users").click()
    expect(region(page, "Failing work").get_by_role("link")).to_have_text(["alex"])
    link(page, "sam").click()
    expect(page.get_by_role("row").last).to_have_text("chat11,20034")
