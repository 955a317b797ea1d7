"""Clients' ways with a history, mixed at random: each thing that was said is stored once, until it is forgotten."""

import os
import random

import pytest

from tests.endpoint.upstream import whole

SEEDS = int(os.environ.get("AGENT_MEMORY_TEST_SEEDS", "1"))
SUMMARY = {"role": "user", "content": "In short, we have talked."}
TRIMS = {
    "whole": lambda h: h,
    "last 2": lambda h: h[-2:],
    "last 3": lambda h: h[-3:],
    "first and last 2": lambda h: h[:1] + h[1:][-2:],
    "first 2 and last 3": lambda h: h[:2] + h[2:][-3:],
    "summary and last 2": lambda h: [SUMMARY, *h[-2:]] if len(h) > 4 else h,
    "summary and last 3": lambda h: [SUMMARY, *h[-3:]] if len(h) > 4 else h,
    "latest": lambda h: h[-1:],
}
EVENTS = ["answered"] * 3 + ["retried", "dropped", "kept", "forgotten"]


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("wrap", ["{}", "Context: a page.\n<q>{}</q>"], ids=["plain", "decorated"])
@pytest.mark.parametrize("trim", TRIMS)
def test_each_thing_said_is_stored_once(api, upstream, user, trim, wrap, seed):
    chance = random.Random(f"{trim} {wrap} {seed}")
    options = {"session": "trip"} if trim == "latest" or chance.random() < 0.5 else {}
    held, expected, events = [], [], chance.choices(EVENTS, k=7)
    for turn, event in enumerate(events):
        text, reply = f"Question {turn}.", f"Reply {turn}."
        sent = TRIMS[trim]([*held, {"role": "user", "content": wrap.format(text)}])
        if event in ("retried", "dropped", "kept"):
            upstream.answers = [whole({"error": {"message": "Down."}}, 500)]
            assert api.call(*sent, memory=options).status_code == 500
        held += [{"role": "user", "content": text}] * (event != "dropped")
        if event in ("dropped", "kept"):
            expected.append(wrap.format(text))
            continue
        upstream.answers = [reply]
        held.append(api.say(*sent, memory=options))
        if event == "forgotten":
            user.forget(next(message.id for message in user.messages() if text in message.content))
        else:
            expected += [wrap.format(text), reply]
    stored = [message for message in user.messages() if message.content != SUMMARY["content"]]
    assert [message.content for message in stored if not message.withdrawn_at] == expected, (events, options)
    assert len(stored) == len(expected), (events, options)
    if "forgotten" not in events and events[0] != "dropped":
        assert (len(user.sessions()), len(user.messages()) - len(stored)) in ((1, 0), (1, 1)), (events, options)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("options", [{}, {"session": "web"}], ids=["unnamed", "named"])
def test_no_forgetting_keeps_out_what_is_said_afterwards(api, upstream, user, options, seed):
    chance, held = random.Random(f"{options} {seed}"), []
    for turn in range(20):
        held = [*(held if chance.random() < 0.7 else []), chance.choice(["Hi", "Yes"])]
        upstream.answers, before = [f"Reply {turn}."], {message.id for message in user.messages()}
        held.append(api.say(*held, memory=options)["content"])
        new = [message for message in user.messages() if message.id not in before]
        assert [message.content for message in new][-2:] == held[-2:], (turn, held)
        if chance.random() < 0.4:
            chance.choice([lambda m: user.forget(m.id), lambda m: user.forget_session(m.session)])(new[-2])
