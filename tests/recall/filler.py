"""Unrelated talk and facts, to bury what a test looks for. Much of it is in the first person and the present tense."""

import random
from datetime import UTC, datetime, timedelta

START = datetime(2024, 1, 8, 9, tzinfo=UTC)

_THINGS = """kayak ladder violin printer hammock compass lantern carpet tripod bicycle kettle telescope sofa wallet
umbrella drill canoe piano helmet backpack mirror stapler curtain scooter camera fence notebook radio tent router"""
_KINDS = "old blue heavy wooden cheap narrow quiet striped borrowed folding"
_PLACES = "Oslo Lima Kyoto Cairo Quito Perth Ghent Tunis Hanoi Leeds"
_TALK = (
    "I finally repaired the {kind} {thing} in {place}.",
    "I like {kind} {thing}s.",
    "I have a {kind} {thing} from {place}.",
    "I'm thinking about selling my {kind} {thing}.",
    "How much does a {kind} {thing} cost in {place}?",
    "My {thing} is {kind}.",
    "I never carry a {kind} {thing} around {place}.",
    "I am tired of the {kind} {thing}.",
    "We left the {kind} {thing} at the station in {place}.",
    "I prefer {kind} {thing}s to the ones in {place}.",
)
_FACTS = (
    "Owns a {kind} {thing} from {place}",
    "Alex likes {kind} {thing}s from {place}",
    "The user bought a {kind} {thing} in {place}",
    "Prefers {kind} {thing}s made in {place}",
    "Alex has a {kind} {thing} in {place}",
    "I keep a {kind} {thing} in {place}",
)


def _texts(patterns, count, seed):
    chance, made = random.Random(seed), {}
    while len(made) < count:
        kind, thing, place = (chance.choice(words.split()) for words in (_KINDS, _THINGS, _PLACES))
        made[chance.choice(patterns).format(kind=kind, thing=thing, place=place)] = None
    return list(made)


def talk(count, seed=0, start=START):
    texts = _texts(_TALK, count, seed)
    return [said(text, start + timedelta(hours=number + 1)) for number, text in enumerate(texts)]


def facts(count, seed=0):
    return _texts(_FACTS, count, seed)


def said(content, at=START, role="user", **fields):
    return {"role": role, "content": content, "at": at, **fields}
