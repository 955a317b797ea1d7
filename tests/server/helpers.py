import json
import threading
from urllib.parse import urlencode

import httpx

from agent_memory.server.running import Server, address, listen

TOKEN = "the-main-token-of-these-tests"
QUIET_BROWSER = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
AWKWARD = [".", "..", "a/b", "a%2Fb", "a//b/", "a+b", "a b", "a&user=b#c?", "É", "é", "e\u0301", "😀", "a\nb"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Running:
    """The real server on a thread. As a client, it sends the main token and asks about alex unless told otherwise."""

    def __init__(self, app, port=0):
        listener = listen("127.0.0.1", port)
        self.url, self.port, self._server = address(listener), listener.getsockname()[1], Server(app)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def send(self, method, route, json=None, *, token=TOKEN, headers=None, content=None, **query):
        query = {name: value for name, value in ({"user": "alex"} | query).items() if value is not None}
        headers = (bearer(token) if token else {}) | (headers or {})
        return self.http.request(method, f"/api/{route}", json=json, content=content, params=query, headers=headers)

    def get(self, route, **options):
        return self.send("GET", route, **options).raise_for_status().json()

    def post(self, route, json=None, **options):
        return self.send("POST", route, json, **options).raise_for_status().json()

    def delete(self, route, **options):
        return self.send("DELETE", route, **options).raise_for_status().json()

    def stop(self, wait=True):
        self.http.close()
        self._server.stop()
        if wait:
            self._thread.join()


def events(lines):
    """Yield the name and data of each server-sent event."""
    name = None
    for line in lines:
        field, _, value = line.partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value)


def visit(page, api, view=None, *, user="alex", token=TOKEN, **route):
    route = {name: value for name, value in {"token": token, "user": user, "view": view, **route}.items() if value}
    page.goto(f"{api.url}/#{urlencode(route)}")


def take_in(user, folder, **sections):
    """Store what only a model would otherwise make, such as entities and episodes."""
    file = folder / "seed.json"
    file.write_text(json.dumps({"format": "agent-memory", **sections}))
    user.import_from(file)


def related(subject, predicate, target, kind="thing"):
    return {
        "text": f"{subject} {predicate} {target}",
        "entities": [{"name": target, "type": kind}],
        "relations": [{"subject": subject, "predicate": predicate, "object": target}],
    }


def episode(text, source):
    at = source.at.isoformat()
    return {"text": text, "at": at, "ended_at": at, "session": source.session, "sources": [source.id]}
