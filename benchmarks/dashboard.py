"""How long each view of the dashboard takes to open, for a small memory and a large one, among 500 users.

    python -m benchmarks.dashboard [--messages 100000] [--users 500]

It needs Chromium on PATH. The embedder is the fake one, so that filling the store takes a minute or two.
"""

import argparse
import itertools
import secrets
import shutil
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from agent_memory import Memory, StorageSettings, User
from agent_memory.cli import story
from benchmarks.workers import Worker
from tests.server.helpers import QUIET_BROWSER, related, take_in

SMALL = 1_000
FACTS = 500
# Each view's address, and what is on the page once it has its data.
READY = {
    "overview": ("overview", ".view:has(.layer .meter):not(:has(.loading))"),
    "conversations": ("conversations", ".view.conversations .list .rows"),
    "short-term": ("short-term", ".view.short-term .messages"),
    "one conversation": ("conversations&session=chat+3", ".view.conversations .turn"),
    "episodic": ("episodic", ".view.episodic .pager"),
    "long-term": ("long-term", ".view.long-term .facts"),
    "graph": ("graph", ".view.graph .node"),
    "all users' costs": ("costs&tab=all", ".view.costs table"),
}
_REPEATS = 5


def fill(user: User, size: int, folder: Path) -> None:
    now = datetime.now(UTC)
    lines = itertools.islice(itertools.cycle(story.messages(now)), size)
    user.add(
        line | {"at": now - timedelta(minutes=size - place), "session": f"chat {place // 50}"}
        for place, line in enumerate(lines)
    )
    take_in(user, folder, facts=[related(f"person {n % 37}", "visited", f"place {n % 61}") for n in range(FACTS)])


def shown_after(page: Page, action: str, ready: str) -> float:
    """Run a script in the page, and return the milliseconds until the frame that has `ready`."""
    script = f"""async (ready) => {{
        const started = performance.now();
        {action};
        do await new Promise(requestAnimationFrame); while (!document.querySelector(ready));
        return performance.now() - started;
    }}"""
    return float(page.evaluate(script, ready))


def measure(page: Page, user: str) -> dict[str, float]:
    def open_view(view: str, ready: str) -> float:
        time.sleep(0.3)  # The reads of the view before have ended by then.
        return shown_after(page, f"location.hash = 'user={user}&view={view}'", ready)

    rounds = [{name: open_view(*place) for name, place in READY.items()} for _ in range(_REPEATS)]
    times = {view: statistics.median(found[view] for found in rounds) for view in READY}
    searches = []
    for subject in ("volcanoes", "origami", "eclipses", "sonnets"):
        open_view("procedural", ".view.procedural")
        open_view("recall", ".query")
        page.get_by_label("Query").fill(f"What did I ask about {subject}?")
        searches.append(shown_after(page, "document.querySelector('.query').requestSubmit()", ".hits"))
    return times | {"first search": searches[0], "later searches": statistics.median(searches[1:])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000, help="The size of the large memory.")
    parser.add_argument("--users", type=int, default=500, help="How many other users there are.")
    options = parser.parse_args()
    sizes = (SMALL, options.messages)
    if not (program := shutil.which("chromium")):
        sys.exit("Cannot run: Chromium is not on PATH.")
    token = secrets.token_hex(32)
    with tempfile.TemporaryDirectory() as name:
        store = Path(name, "store")
        with Memory(store, llm=None, embeddings="fake", background=False) as memory:
            for size in sizes:
                fill(memory.user(str(size)), size, Path(name))
            for number in range(options.users):
                memory.user(f"user {number}").add("Hello")
            memory.flush()
        with Worker(token, store, StorageSettings(), "fake") as worker, sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER).new_page()
            page.goto(f"http://127.0.0.1:{worker.port}/#token={token}&user=nobody&view=recall")
            page.get_by_label("Query").wait_for()
            small, large = (measure(page, str(size)) for size in sizes)
    print(f"| Milliseconds to show | {sizes[0]:,} messages | {sizes[1]:,} messages | Ratio |\n|---|---|---|---|")
    for view in small:
        print(f"| {view} | {small[view]:,.0f} | {large[view]:,.0f} | {large[view] / small[view]:.1f} |")


if __name__ == "__main__":
    main()
