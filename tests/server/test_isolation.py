"""After random writes, no read by any route returns what its handle or token may not see, and each sees what it may.

Every text, id, session, topic and piece of metadata carries a mark that says who wrote it. The models repeat every
mark that they are shown, so a leak into a prompt also reaches the replies, summaries and episodes made from it.
"""

import inspect
import itertools
import json
import os
import random
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage

from agent_memory import ChatSettings, ConflictError, InvalidInputError, NotFoundError, User
from agent_memory.integrations.history import MemoryChatHistory
from agent_memory.integrations.mcp import mcp_server
from agent_memory.integrations.middleware import MemoryMiddleware
from agent_memory.integrations.retriever import MemoryRetriever
from agent_memory.integrations.store import MemoryStore
from agent_memory.integrations.tools import memory_tools
from agent_memory.server import Upstream, user_token
from agent_memory.testing import ScriptedLearner
from tests.server.helpers import TOKEN, bearer, related

SEEDS = range(int(os.environ.get("AGENT_MEMORY_TEST_SEEDS", "1")))
MARK = re.compile(r"zq([a-z])[a-z]{8}qz")
QUERY = "What do you know about my parcel?"
REFUSALS = (NotFoundError, ConflictError, InvalidInputError)
NAMESPACE = ("memories", "{user_id}")


@dataclass(frozen=True)
class Scope:
    """A user's handle, or with no user, the shared memory `shared[0]`."""

    user: str | None
    agent: str | None = None
    shared: tuple[str, ...] = ()

    def open(self, memory):
        if self.user is None:
            return memory.shared(self.shared[0])
        return memory.user(self.user, agent=self.agent, shared=self.shared)

    def sees(self, writer):
        if writer.user is None:
            return writer.shared[0] in self.shared
        return writer.user == self.user and (self.agent is None or writer.agent in (None, self.agent))


ALEX, SUPPORT, SALES, ACME = (
    Scope("alex"),
    Scope("alex", "support"),
    Scope("alex", "sales"),
    Scope(None, None, ("acme",)),
)
# A user is named like a shared memory, and a shared memory like a user.
WRITERS = dict(
    zip("abcdef", [ALEX, SUPPORT, SALES, ACME, Scope("acme", "support"), Scope(None, None, ("alex",))], strict=True)
)
READERS = [ALEX, replace(SUPPORT, shared=("acme",)), SALES, Scope("acme", None, ("alex",)), ACME]


def marks(text):
    return {found[0] for found in MARK.finditer(text)}


class Echo(ScriptedLearner):
    def _next(self, messages):
        answer = super()._next(messages)
        shown = " ".join(sorted(marks(" ".join(message.text for message in messages))))
        return AIMessage(f"About the parcel: {shown}") if answer.text == "OK." else answer


class World:
    def __init__(self, open_memory, folder, seed):
        self.random, self.folder, self.model = random.Random(seed), folder, Echo()
        self.memory = open_memory(llm=self.model, chat=ChatSettings(buffer_tokens=80, context_tokens=4000))
        self.ids = {letter: [] for letter in WRITERS}
        self.kept, self.faults = {}, []

    def play(self):
        """Each writer does everything once, in a random order, and then stores what no later step removes."""
        writes = [self.say, self.state, self.document, self.teach, self.load, self.disturb, self.disturb]
        steps = list(itertools.product(WRITERS, writes))
        self.random.shuffle(steps)
        for letter, write in steps:
            self.ids[letter] += write(WRITERS[letter].open(self.memory), self.mark(letter))
        for letter, writer in WRITERS.items():
            handle = writer.open(self.memory)
            kept = self.kept[letter] = {
                kind: self.mark(letter) for kind in ("graph", "message", "fact", "knowledge", "procedure")
            }
            self.ids[letter] += self.load(handle, kept["graph"], key=kept["graph"])
            self.ids[letter] += self.say(handle, kept["message"], session="main")
            self.ids[letter] += self.state(handle, kept["fact"], key=kept["fact"], pinned=True)
            self.ids[letter] += self.document(handle, kept["knowledge"], key=kept["knowledge"])
            self.ids[letter] += self.teach(handle, kept["procedure"], name=kept["procedure"])
        # A common reply, whose context had what every agent and a shared memory hold.
        everything = replace(ALEX, shared=("acme",)).open(self.memory)
        everything.add({"role": "assistant", "content": "Sent."}, context=everything.context(QUERY, max_tokens=10_000))
        self.replies = [each.id for each in everything.messages() if each.role == "assistant"][-4:]
        assert self.memory.flush() == []

    def mark(self, letter):
        return f"zq{letter}{''.join(self.random.choices('bcdfghjklmnprstvw', k=8))}qz"

    def say(self, handle, mark, session=None):
        text, session = f"I sent my parcel to {mark}.", session or self.random.choice(["main", mark])
        relation = {"subject": "user", "predicate": "sent to", "object": mark}
        self.model.entries.append({"quote": text, "text": f"Sent a parcel to {mark}", "relations": [relation]})
        at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=len(self.model.entries))
        handle.add({"role": "user", "content": text, "id": mark, "at": at, mark: 1}, session=session)
        handle.learn()
        # What a model writes from the plain handle's prompt, which shows every agent, would be common to them all.
        if handle.agent:
            handle.chat(f"Is my parcel at {mark}?", session="main", metadata={"via": mark})
        return [mark]

    def state(self, handle, mark, key="address", pinned=False):
        return [
            handle.remember(f"The parcel goes to {mark}", key=key, pinned=pinned, topic=mark, metadata={"via": mark}).id
        ]

    def document(self, handle, mark, key="handbook"):
        sections = [Document(f"A parcel costs {mark}.", metadata={"heading": mark, "source": mark})]
        return [each.id for each in handle.add_knowledge(sections, key=key)]

    def teach(self, handle, mark, name="Trace a parcel"):
        handle.items.put(NAMESPACE, "parcel", {"parcel": mark})
        return [handle.save_procedure(name, [f"Ask {mark} for the parcel"], metadata={"via": mark}).id]

    def load(self, handle, mark, key="address"):
        file = self.folder / "import.json"
        fact = {**related("user", "collects a parcel from", mark), "key": key, "metadata": {"via": mark}}
        said = {"id": mark, "role": "user", "content": f"My old parcel was {mark}.", "session": "main"}
        file.write_text(json.dumps({"format": "agent-memory", "facts": [fact], "messages": [said]}))
        handle.import_from(file)
        return [mark]

    def disturb(self, handle, mark):
        """Try each change on anyone's memory. One that works must leave no words where they may not be seen."""
        changes = [handle.withdraw, handle.forget, handle.retract, handle.pin, handle.restore]
        known = [*itertools.chain(*self.ids.values()), "nothing"]
        own = [each.id for each in (*handle.facts(), *handle.messages()) if each.agent == handle.agent] or known
        for change, among in zip(self.random.choices(changes, k=3), (own, known, known), strict=True):
            with suppress(*REFUSALS):
                change(self.random.choice(among))
        facts = [fact.id for fact in handle.facts() if handle.agent or not fact.agent]
        return [handle.correct(self.random.choice(facts), f"The parcel really goes to {mark}").id] if facts else []

    def probes(self):
        """Return some of each writer's ids: those that are sure to exist, and an earlier one."""
        return [each for ids in self.ids.values() for each in (ids[0], *ids[-4:])]


class Audit:
    """Checks what one reader is given."""

    def __init__(self, world, reader):
        self.world, self.reader, self.seen = world, reader, {}
        self.hidden = {letter for letter, writer in WRITERS.items() if not reader.sees(writer)}
        self.hidden_ids = {each for letter in self.hidden for each in world.ids[letter]}

    def check(self, route, text, asked=""):
        """An answer may repeat what the request itself `asked` for."""
        leaked = {mark for mark in marks(text) if mark[2] in self.hidden} | {i for i in self.hidden_ids if i in text}
        if leaked := sorted(each for each in leaked if each not in asked):
            self.world.faults.append(f"{route} gave {self.reader} {leaked}")
        self.seen.setdefault(route, set()).update(marks(text))

    def prompt_of(self, route, call):
        calls = self.world.model.calls
        calls.clear()
        self.check(route, repr(call()) + repr(calls))
        assert calls

    def expect(self, routes, *kinds, shared=False):
        writers = (pair for pair in WRITERS.items() if pair[0] not in self.hidden)
        letters = [letter for letter, writer in writers if shared or writer.user == self.reader.user]
        for route in routes:
            wanted = {self.world.kept[letter][kind] for letter in letters for kind in kinds}
            if missing := sorted(wanted - self.seen[route]):
                self.world.faults.append(f"{route} kept {missing} from {self.reader}")


def read_in_python(world, audit):
    handle, kept = audit.reader.open(world.memory), world.kept.values()
    by_id = {"get": handle.get, "history": handle.history, "messages": lambda each: handle.messages(before=each)}
    by_id["forget"] = lambda each: handle.forget(each, dry_run=True)
    by_id["preview_forget"] = handle.preview_forget
    by_id["transcript"] = lambda each: handle.transcript(around=each)
    by_id["all_facts"] = lambda each: handle.all_facts(versions_of=each)
    plain = (
        "messages sessions agents facts knowledge procedures episodes entities relations status withdrawn retrievals"
        " conversations transcript all_facts preview_forget"
    )
    reads = {name: [getattr(handle, name)] for name in plain.split()}
    reads["facts"].append(lambda: handle.facts(as_of="2025-01-10T00:00:00Z"))
    for name, read in by_id.items():
        reads.setdefault(name, []).extend(lambda read=read, each=each: read(each) for each in world.probes())
    narrowed = [{}, {"session": "main"}, *({"where": {"via": each["fact"]}} for each in kept)]
    reads["recall"] = [lambda each=each: handle.recall(QUERY, k=500, **each) for each in narrowed]
    reads["context"] = [lambda: handle.context(QUERY, max_tokens=10_000)]
    names = ["Trace a parcel", *(each["procedure"] for each in kept)]
    reads["procedure"] = [lambda name=name: handle.procedure(name) for name in names]
    reads["procedure_versions"] = [lambda name=name: handle.procedure_versions(name) for name in names]
    reads["conversations"] += [lambda: handle.conversations("parcel")]
    reads["preview_chat"] = [lambda: handle.preview_chat(QUERY, session="main")]
    reads["context_of"] = [lambda each=each: handle.context_of(each) for each in world.replies]
    reads["knowledge"] += [lambda: handle.knowledge(key="handbook")]
    reads["forget_knowledge"] = [lambda: handle.forget_knowledge("handbook", dry_run=True)]
    reads["forget_session"] = [lambda: handle.forget_session("main", dry_run=True)]
    reads["erase"] = [lambda: handle.erase(dry_run=True)]
    reads["short_term"] = [lambda: handle.short_term("main"), lambda: MemoryChatHistory(handle, "main").messages]
    reads["items"] = [
        handle.items.list,
        lambda: handle.items.search(QUERY),
        lambda: handle.items.get(NAMESPACE, "parcel"),
    ]
    reads["export"] = [lambda: handle.export(world.folder / f"{id(audit)}.json").read_text()]
    for name, calls in reads.items():
        for call in calls:
            try:
                audit.check(name, repr(call()))
            except REFUSALS as error:
                audit.check(name, str(error), asked=" ".join(names))
    turn = {"session": "main", "store": False}
    prompts = {
        "chat": lambda: handle.chat(QUERY, **turn),
        "stream": lambda: list(handle.stream(QUERY, **turn)),
        "chain": lambda: handle.chain("main").invoke({"question": QUERY, "store": False}),
    }
    for name, call in prompts.items():
        audit.prompt_of(name, call)

    public = {name for name, _ in inspect.getmembers(User) if not name.startswith("_")}
    public -= {f"a{name}" for name in public}
    assert public - reads.keys() - prompts.keys() == set(NOT_READS.split()), "Add the new method to this test."
    audit.expect(["recall"], "message", "fact", "knowledge", "procedure", shared=True)
    audit.expect(["get"], "message", "fact", "knowledge", "procedure", shared=True)
    audit.expect(["context", "preview_chat", *prompts], "fact", shared=True)
    audit.expect(["context_of"] if audit.reader.user == "alex" else [], "fact")
    audit.expect(["export"], "message", "fact", "knowledge", "procedure")
    for route, kind in LISTS.items():
        audit.expect([route], kind)


NOT_READS = """add add_knowledge remember save_procedure import_from learn correct retract pin withdraw restore
    edit_knowledge edit_procedure add_files record_usage set_timezone summarise clear_short_term
    agent shared revision based_on"""
LISTS = {
    "messages": "message",
    "episodes": "message",
    "relations": "graph",
    "entities": "graph",
    "facts": "fact",
    "knowledge": "knowledge",
    "procedures": "procedure",
}


async def read_through_integrations(world, audit):
    reader = audit.reader
    handle = reader.open(world.memory)
    audit.check("retriever", repr(MemoryRetriever(user=handle, k=500).invoke(QUERY)))
    audit.expect(["retriever"], "message", "fact", "knowledge", "procedure", shared=True)
    asks = [("recall", {"query": QUERY}), ("procedures", {}), ("procedures", {"name": "Trace a parcel"})]
    asks += [("recall", {"query": each["knowledge"], "k": 3}) for each in world.kept.values()]
    tools, server = {tool.name: tool for tool in memory_tools(handle)}, mcp_server(handle)
    for name, arguments in asks:
        audit.check("tools", repr(tools[name].invoke(arguments)))
    for name, arguments in [*asks[:2], *asks[3:], ("context", {"query": QUERY})]:
        audit.check("mcp", repr(await server.call_tool(name, arguments)))
    audit.expect(["tools", "mcp"], "knowledge", shared=True)
    if reader.user:
        middleware = MemoryMiddleware(world.memory, agent=reader.agent, shared=reader.shared, store=False)
        agent, run = create_agent(world.model, middleware=[middleware]), {"user_id": reader.user, "thread_id": "main"}
        audit.prompt_of("middleware", lambda: agent.invoke({"messages": QUERY}, {"configurable": run}))
        audit.expect(["middleware"], "fact", shared=True)
        store = MemoryStore(world.memory, NAMESPACE, agent=reader.agent, shared=reader.shared)
        audit.check("store", repr(store.search(store.namespace(reader.user), query=QUERY)))
        assert audit.seen["store"]


def requests_for(world, audit, method, route, parameters):
    """Return the bodies and queries to try. A new route that needs a body fails here until it is given one."""
    ids = world.random.sample(world.probes(), 6)
    if method == "GET" or (method == "DELETE" and "dry_run" in parameters):
        named = {
            "id": world.replies if route == "reply/context" else ids,
            "around": ids,
            "name": ["Trace a parcel"],
            "key": ["handbook"],
            "session": ["main"],
        }
        usual = {"seconds": 0, "dry_run": True, "limit": 100}
        query = {name: value for name, value in usual.items() if name in parameters}
        needed = [name for name, parameter in parameters.items() if parameter["required"]]
        chosen = [{name: value} for name in parameters.keys() & named.keys() for value in named[name]]
        return [(None, query | each) for each in (chosen if needed else [{}, *chosen])]
    hidden = [{"id": world.ids[letter][-3]} for letter in sorted(audit.hidden)]
    turn = {"text": QUERY, "session": "main", "store": False}
    # The writes collide with what others have stored, or aim at it, and they add no mark.
    bodies = {
        "recall": [{"query": QUERY, "k": 500}],
        "context": [{"query": QUERY, "max_tokens": 10_000}],
        **{key: [turn] for key in ["chat", "chat/stream"]},
        **dict.fromkeys(["facts/pin", "facts/retract", "withdraw", "restore"], hidden),
        "chat/preview": [{"text": QUERY, "session": "main"}],
        "knowledge/edit": [{"id": world.ids[letter][-2], "text": "Closed."} for letter in sorted(audit.hidden)],
        "procedures/edit": [{"id": world.ids[letter][-1], "steps": ["Wait"]} for letter in sorted(audit.hidden)],
        "facts/correct": [{**each, "text": "Has moved"} for each in hidden],
        "facts": [{"text": "Has moved", "key": "address"}],
        "messages": [{"messages": "Hello", "session": "main", "resent": True}],
        "knowledge": [{"text": "Closed today.", "key": "notice"}],
        "documents": [{"key": "notice", "sections": [{"text": "Open today."}]}],
        "procedures": [{"name": "Trace a parcel", "steps": ["Wait"]}],
        "import": [[{"role": "user", "content": "Imported"}]],
        "timezone": [{"name": "UTC"}],
        "tokens/revoke": [{"id": "0"}],
        "documents/upload": ["Open late."],
        **{key: [None] for key in ["tokens", "learn", "jobs/retry"]},
        "short-term": [None],
    }
    query = {"documents/upload": {"name": "notice"}, "short-term": {"session": "spare"}}.get(route, {})
    return [(body, query) for body in bodies[route]]


def read_over_http(world, audit, api, paths, upstream, *, as_main):
    reader = audit.reader
    if as_main:
        token = TOKEN
        whose = {"user": reader.user, "agent": reader.agent, "shared": list(reader.shared)}
        whose = whose if reader.user else {"user": None, "shared_memory": reader.shared[0]}
    else:
        token, whose = user_token(TOKEN, reader.user, agent=reader.agent, shared=reader.shared), {"user": reader.user}
    for path, operations in paths.items():
        for method, operation in operations.items():
            method, route = method.upper(), path.removeprefix("/api/")
            parameters = {each["name"]: each for each in operation.get("parameters", ())}
            for body, query in requests_for(world, audit, method, route, parameters):
                world.model.calls.clear()
                response = api.send(method, route, body, token=token, **whose, **query)
                assert response.status_code in (200, 204, 403, 404) or route.startswith("tokens"), response.text
                prompts = repr(world.model.calls) if route.startswith("chat") else ""
                audit.check(f"{method} {route}", response.text + prompts)
    if reader.user:
        options = {"store": False} | ({"agent": reader.agent, "shared": reader.shared} if as_main else {})
        body = {
            "model": "any",
            "user": reader.user,
            "messages": [{"role": "user", "content": QUERY}],
            "memory": options,
        }
        api.http.post("/v1/chat/completions", json=body, headers=bearer(token)).raise_for_status()
        audit.check("completions", repr(upstream.requests.pop()))
        audit.expect(["completions"], "fact", shared=True)
    audit.expect(["POST recall"], "message", "fact", "knowledge", "procedure", shared=True)
    audit.expect(["POST context", "POST chat", "POST chat/stream"], "fact", shared=True)
    audit.expect(["GET export"], "message", "fact", "knowledge", "procedure")
    for route, kind in LISTS.items():
        audit.expect([f"GET {route}"], kind)


@pytest.mark.parametrize("seed", SEEDS)
async def test_no_read_returns_what_its_handle_or_token_may_not_see(open_memory, serve, openai, tmp_path, seed):
    world = World(open_memory, tmp_path, seed)
    world.play()
    assert SALES.open(world.memory).short_term("main").summary

    for reader in READERS:
        read_in_python(world, Audit(world, reader))
        await read_through_integrations(world, Audit(world, reader))
    api = serve(world.memory, upstream=Upstream(openai.url))
    paths = api.http.get("/openapi.json").json()["paths"]
    del paths["/health"]
    for reader in READERS:
        read_over_http(world, Audit(world, reader), api, paths, openai, as_main=reader in (SALES, ACME))
    assert not world.faults, "\n".join(dict.fromkeys(world.faults))

    def contents(scope):
        handle = scope.open(world.memory)
        return handle.messages(), handle.facts(), handle.knowledge(), handle.procedures(), handle.episodes()

    shared = {writer: contents(writer) for writer in WRITERS.values() if writer.user is None}
    for user in ("alex", "acme"):
        api.delete("users", user=user, shared=["acme", "alex"])
    assert world.memory.users() == []
    assert {writer: contents(writer) for writer in shared} == shared
    found = marks(repr(world.memory.user("new", shared=["acme"]).recall(QUERY, k=500)))
    assert set(world.kept["d"].values()) <= found and {mark[2] for mark in found} == {"d"}
