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


def tab_to(page, target):
    expect(target).to_be_enabled()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reached {target}")


def press(page, target):
    """Use a link or a button by keyboard."""
    tab_to(page, target)
    page.keyboard.press("Enter")
    return target


def choose_session(page, part, name):
    part.get_by_role("button", name="Session:").click()
    field(page, "Find a session").fill(name)
    dialog(page).get_by_role("button").filter(has=page.get_by_text(name, exact=True)).click()


def fits(page):
    """Whether nothing has to be scrolled sideways, or is cut off at the side."""
    parts = page.locator("html, main, dialog, .card")
    return parts.evaluate_all("parts => parts.every(part => part.scrollWidth <= part.clientWidth)")


def said(user, session, *words, **fields):
    """Store an exchange in which the user speaks first."""
    turns = [{"role": ("user", "assistant")[place % 2], "content": text} | fields for place, text in enumerate(words)]
    return user.add(turns, session=session)
