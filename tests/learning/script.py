"""Messages, and what a model might answer about them."""

import json
import re
import time

from jsonschema import validate


def said(content, at="2023-05-10", role="user", **fields):
    return {"role": role, "content": content, "at": at if "T" in at else f"{at}T12:00:00Z", **fields}


def days(count, messages=32):
    """Conversations that each fill one call."""
    return [
        said(f"Note {number} of day {day}", f"2023-05-{day:02}T12:{number:02}:00Z")
        for day in range(1, count + 1)
        for number in range(messages)
    ]


def fact(text, *sources, **fields):
    """`repeats` and `replaces` may hold some words of a known fact, in place of its label."""
    empty = {"situations": [], "entities": [], "relations": [], "replaces": [], "repeats": None}
    given = {"id": "N1", "sources": list(sources or [1]), "text": text, "topic": "life", "when": None, "date": None}
    return given | {"ongoing": True, "standing": False} | empty | fields


def entity(name, *aliases):
    return {"name": name, "type": "thing", "aliases": list(aliases)}


def relation(subject, predicate, target):
    return {"subject": subject, "predicate": predicate, "object": target}


def procedure(name, *steps, script=None):
    return {"sources": [1], "name": name, "steps": list(steps), "script": script}


def answer(*facts, procedures=(), summaries=()):
    """Return a function of the request, which holds the answer to the request's own schema."""

    def respond(request):
        known = re.findall(r"^(F\d+) (.*)$", shown(request), re.MULTILINE)

        def label(words):
            return next((name for name, line in known if words and words in line), words)

        labelled = [f | {"repeats": label(f["repeats"]), "replaces": list(map(label, f["replaces"]))} for f in facts]
        episodes = [{"conversation": number, "summary": text} for number, text in enumerate(summaries, 1)]
        value = {"facts": labelled, "procedures": list(procedures), "episodes": episodes}
        if "response_format" in request:
            validate(value, request["response_format"]["json_schema"]["schema"])
        return json.dumps(value)

    return respond


def shown(request):
    return request["messages"][-1]["content"]


def extractions(openai):
    return [request for request in openai.requests if "response_format" in request]


def teach(user, openai, messages, *facts, **more):
    user.add(messages)
    openai.answers.append(answer(*facts, **more))
    return user.learn()


def texts(records):
    return [record.text for record in records]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value
