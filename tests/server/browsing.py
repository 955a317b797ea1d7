"""Finding things on a page as a person does: by their role and their name."""

from playwright.sync_api import expect


def region(page, name):
    return page.get_by_role("region", name=name)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True).and_(page.locator("input, textarea, select"))


def dialog(page, name=None):
    return page.get_by_role("dialog", name=name)


def rows(page):
    return page.locator("main .rows .prose")


def bubbles(part):
    return part.locator(".turn > .prose")


_NOT_COVERED = "it => !it.isConnected || [...document.querySelectorAll('dialog[open]')].every(d => d.contains(it))"
_KEY_TOWARDS = """it => {
    if (!it.isConnected) return "replaced";
    const isBehind = document.activeElement.compareDocumentPosition(it) & Node.DOCUMENT_POSITION_PRECEDING;
    return it === document.activeElement ? "reached" : isBehind ? "Shift+Tab" : "Tab";
}"""


def tab_to(target):
    """Reach something with Tab or Shift+Tab."""
    expect(target).to_be_visible()
    expect(target).to_be_enabled()
    element = target.element_handle()
    target.page.wait_for_function(_NOT_COVERED, arg=element)
    for _ in range(150):
        if (key := element.evaluate(_KEY_TOWARDS)) == "reached":
            return target
        if key == "replaced":
            return tab_to(target)
        target.page.keyboard.press(key)
    raise AssertionError(f"Tab never reached {target}")


def press(target):
    """Use a link or a button by keyboard."""
    tab_to(target).press("Enter")
    return target


def choose_session(page, part, name):
    press(part.get_by_role("button", name="Session:"))
    expect(field(page, "Find a session")).to_be_focused()
    page.keyboard.insert_text(name)
    press(dialog(page).get_by_role("button").filter(has=page.get_by_text(name, exact=True)))


def fits(page):
    """Whether nothing has to be scrolled sideways, or is cut off at the side."""
    parts = page.locator("html, main, dialog, .card")
    return parts.evaluate_all("parts => parts.every(part => part.scrollWidth <= part.clientWidth)")


def said(user, session, *words, **fields):
    """Store an exchange in which the user speaks first."""
    turns = [{"role": ("user", "assistant")[place % 2], "content": text} | fields for place, text in enumerate(words)]
    return user.add(turns, session=session)
