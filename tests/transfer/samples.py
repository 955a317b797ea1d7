"""Small files in each format, and a user who has one of everything."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
T0 = 1_714_000_000


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False), encoding="utf-8")
    return path


def write_lines(path, values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values), encoding="utf-8")
    return path


def edit(path, change):
    value = json.loads(path.read_text(encoding="utf-8"))
    change(value)
    return write(path, value)


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def said(user):
    return [(message.role, message.content) for message in user.messages()]


def texts(notes):
    return sorted(note.text for note in notes)


def reasons(report):
    return " | ".join(skipped.reason for skipped in report.skipped)


def node(parent, role, text, second, **more):
    content = {"content_type": "text", "parts": [text]}
    return {
        "parent": parent,
        "message": {"author": {"role": role}, "create_time": T0 + second, "content": content} | more,
    }


def chatgpt(**more_nodes):
    mapping = {
        "root": {"parent": None, "message": None},
        "q1": node("root", "user", "Which tent for Skye?", 1),
        "think": node("q1", "assistant", "", 2, content={"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        "a1": node("think", "assistant", "A geodesic one【4:0†source】.", 3),
        "kept": node("a1", "user", "Under 2 kg, for Zoë?", 4),
        "a2": node("kept", "assistant", "Then a tunnel tent.", 5),
        "dropped": node("a1", "user", "Under 9 kg?", 6),
    } | more_nodes
    return {"id": "c1", "create_time": T0, "mapping": mapping, "current_node": next(reversed(more_nodes), "a2")}


CHATGPT_SAID = [
    ("user", "Which tent for Skye?"),
    ("assistant", "A geodesic one."),
    ("user", "Under 2 kg, for Zoë?"),
    ("assistant", "Then a tunnel tent."),
]


def turn(uuid, sender, text, second, **more):
    return {"uuid": uuid, "sender": sender, "text": text, "created_at": f"2025-02-01T10:00:{second:02}Z"} | more


def claude(account="acc-1", uuid="k1"):
    blocks = [{"type": "thinking", "thinking": "Secret plan"}, {"type": "text", "text": "Feed it rye."}]
    turns = [turn("m1", "human", "My starter is flat.", 1), turn("m2", "assistant", "Secret plan", 2, content=blocks)]
    return {"uuid": uuid, "account": {"uuid": account}, "chat_messages": turns}


def mem0(text="Plays the oboe", user="sam", **more):
    return {
        "id": f"0000-0000-0000-of-{user}",
        "memory": text,
        "user_id": user,
        "created_at": "2025-01-05T08:00:00-08:00",
    } | more


LEARNED = {
    "format": "agent-memory",
    "messages": [
        {"id": "q", "role": "user", "content": "I moved to Lyon", "at": "2024-03-01T23:30:00Z", "session": "old"}
        | {"learned": True, "in_episode": True},
        {"id": "a", "role": "assistant", "content": "Enjoy it", "at": "2024-03-01T23:31:00Z", "session": "old"}
        | {"learned": True, "in_episode": True},
    ],
    "facts": [
        {
            "id": "home",
            "text": "Lives in Lyon",
            "at": "2024-03-01T00:00:00Z",
            "sources": ["q"],
            "standing": True,
            "situations": ["travel"],
            "entities": [{"name": "Lyon", "type": "place", "aliases": ["Lyons"]}],
            "relations": [{"subject": "user", "predicate": "lives_in", "object": "Lyon"}],
        }
    ],
    "episodes": [
        {"id": "move", "text": "Told of a move to Lyon", "at": "2024-03-01T23:30:00Z"}
        | {"session": "old", "sources": ["q", "a"]}
    ],
}


def fill(user, scratch):
    """Give a user every kind of memory that needs no model."""
    user.set_timezone("Europe/Paris")
    user.import_from(write(scratch / "learned.json", LEARNED))
    late, early = datetime(2025, 6, 2, tzinfo=UTC), datetime(2025, 6, 1, tzinfo=UTC)
    call = {"id": "c1", "name": "weather", "args": {"big": 2**70, "ratio": 0.1, "nested": [None, {"é": "\0"}]}}
    user.add(
        [
            {"role": "user", "content": "Said first, dated last", "at": late, "name": "Zoë"},
            {"role": "assistant", "content": "", "tool_calls": [call], "at": early},
            {"role": "tool", "content": 'Rain\r\n"☔"\u2028\0', "tool_call_id": "c1", "at": early},
        ],
        session="../trip",
    )
    user.remember("Works at Acme", key="job", at="2020-01-01T00:00:00Z")
    user.remember("Works at Initech", key="job", at="2022-01-01T00:00:00Z", topic="work", metadata={"by": ["hr"]})
    user.remember("Works at Initech", key="job", at="2023-01-01T00:00:00Z")
    user.remember("Allergic to peanuts", pinned=True)
    user.remember("Has a cold", ttl=timedelta(days=3))
    user.retract(user.remember("Runs marathons").id)
    user.add_knowledge("The boiler is reset with the red button.", topic="house", source="manual")
    user.save_procedure("../../deploy", ["build"])
    user.save_procedure("../../deploy", ["build", "ship"], description="To production")
    user.save_procedure("tidy", script="echo tidy")
    user.items.put(("prefs", "ui"), "theme", {"dark": True, "name": "night"})
    return user


def everything(user):
    """Return all that the public reads show."""
    status = user.status()
    moments = ("2021-01-01T00:00:00Z", datetime.now(UTC))
    return {
        "messages": user.messages(),
        "short_term": [user.short_term(session.name) for session in user.sessions()],
        "facts": [user.history(fact.id) for moment in moments for fact in user.facts(as_of=moment)],
        "knowledge": user.knowledge(),
        "procedures": [user.procedure(p.name, v + 1) for p in user.procedures() for v in range(p.version)],
        "episodes": user.episodes(),
        "relations": user.relations(),
        "items": user.items.list(),
        "status": (status.facts, status.pending, status.timezone),
    }
