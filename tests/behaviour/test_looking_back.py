"""What a person can look up afterwards: a reply's context, conversations, and what `forget` would take."""

import pytest

from agent_memory import ChatSettings, InvalidInputError
from agent_memory.testing import ScriptedChatModel
from tests.helpers import day, texts

QUESTION = "What did I say about my parcel?"


def said(text, number, session="default", role="user", **fields):
    return {"role": role, "content": text, "at": day(2025, 1, number), "session": session, **fields}


def reasons(user, reply):
    return sorted((each.kind, each.reason) for each in user.context_of(reply.id).missing)


def test_a_replys_context_is_what_the_model_saw_until_its_memories_go(open_memory):
    model = ScriptedChatModel()
    memory = open_memory(llm=model, chat=ChatSettings(context_tokens=2000))
    alex, acme = memory.user("alex", shared=["acme"]), memory.shared("acme")
    alex.set_timezone("Pacific/Auckland")
    long = "What did I say? My parcel password is hunter2zz. " * 14 + "Then it rained. " * 200
    at = "2025-01-01T20:00:00Z"
    first, second, _ = alex.add(
        [{"role": "user", "content": text, "at": at} for text in ("My parcel is red.", "My parcel is late.", long)],
        session="old",
    )
    fact = alex.remember("Wants a parcel left at the door", key="parcel", pinned=True)
    policy = acme.add_knowledge("What to say about a parcel: it comes in two days.", key="policy")
    alex.chat("Hello there")
    preview = alex.preview_chat(QUESTION)
    reply = alex.chat(QUESTION)
    shown = reply.context.text
    assert shown in model.calls[-1][0].text and preview.context.text == shown
    assert {first.id, second.id, fact.id, policy.id} <= {hit.id for hit in reply.context.hits}
    assert "parcel password" in shown and "hunter2zz" not in shown and "2025-01-02" in shown

    alex.set_timezone("UTC")
    alex.pin(fact.id, False)
    alex.remember("Wants a parcel left next door", key="parcel")
    kept = alex.context_of(reply.id)
    assert kept.exact and (kept.context.text, kept.context.tokens) == (shown, reply.context.tokens)
    assert reasons(memory.user("alex"), reply) == [("knowledge", "out of view")]

    alex.withdraw(second.id)
    alex.forget(first.id)
    acme.add_knowledge("A parcel takes a week.", key="policy")
    assert reasons(alex, reply) == [("knowledge", "replaced"), ("message", "forgotten"), ("message", "withdrawn")]
    left = alex.context_of(reply.id)
    assert not left.exact and "at the door" in left.context.text
    assert not any(words in repr(left) for words in ("is red", "is late", "two days", first.id))
    alex.restore(second.id)
    assert "is late" in alex.context_of(reply.id).context.text


def test_conversations_are_paged_and_searched(alex, memory):
    alex.add([said(f"Opening {n}", n, f"s{n}") for n in range(1, 8)])
    alex.add([said("Be brief", 1, "s2", "system"), said("x " * 300 + "The STRASSE\0 is 100% shut", 9, "s2")])
    memory.user("alex", agent="sales").add(said("A discount", 3, "s2", "assistant"))
    pages, before = [], None
    while page := alex.conversations(limit=3, before=before):
        pages.append([each.session for each in page])
        before = page[-1].cursor
    assert pages == [["s2", "s7", "s6"], ["s5", "s4", "s3"], ["s1"]]
    [found] = alex.conversations("shut straße 100%")
    assert (found.messages, found.first_at, found.last_at) == (4, day(2025, 1, 1), day(2025, 1, 9))
    assert (found.agents, found.opening) == (("sales",), "Opening 2") and "100% shut" in found.match.text
    assert [each.session for each in alex.conversations("S3 ")] == ["s3"]
    support = memory.user("alex", agent="support")
    assert not support.conversations("discount") and support.conversations(session="s2")[0].messages == 3
    alex.withdraw(found.match.id)
    assert not alex.conversations("shut")


def test_a_transcript_pages_both_ways_from_a_message_that_may_be_forgotten(alex):
    alex.add([said(f"m{n}", 1 + n // 2, "trip", id=f"m{n}") for n in range(12)] + [said("other", 3)])
    page = alex.transcript(around="m6", limit=4)
    assert (page.session, page.anchor, texts(page.messages)) == ("trip", "found", ["m4", "m5", "m6", "m7"])
    for gone in ("m4", "m6", "m7"):
        alex.forget(gone)
    older, newer = alex.transcript("trip", before=page.older, limit=4), alex.transcript("trip", after=page.newer)
    assert (texts(older.messages), older.older) == (["m0", "m1", "m2", "m3"], None)
    assert (texts(newer.messages), newer.newer) == (["m8", "m9", "m10", "m11"], None)
    assert texts(alex.transcript("trip", after=older.newer, limit=2).messages) == ["m5", "m8"]
    again = alex.transcript("trip", around="m6", at=day(2025, 1, 4), limit=2)
    assert (again.anchor, texts(again.messages)) == ("forgotten", ["m5", "m8"])
    assert texts(alex.transcript("trip", around="m6", limit=2).messages) == ["m10", "m11"]
    assert texts(alex.transcript(around="m0", limit=3).messages) == ["m0", "m1", "m2"]
    for cursor in ("m1", "c999999999999999999_1"):
        with pytest.raises(InvalidInputError, match="cursor"):
            alex.transcript(before=cursor)
