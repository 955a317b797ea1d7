"""What a real, small model learns of some personas, and what that does to their prompts.

    python -m benchmarks.small_model PERSONAS --url http://127.0.0.1:8080/v1 --other-chat CHATS

PERSONAS holds a chat on each line, in the format of docs/evaluation.md, whose questions have the words that their
context `must` and `must_not` hold. CHATS is other talk to mix in, which is not learned from. Every fact is printed with
its quote, for a reader to judge. It exits with 1 if a message was lost or left pending.
"""

import argparse
import hashlib
import json
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import httpx
from langchain_openai import ChatOpenAI

from agent_memory import LearningError, LearnReport, Message, User
from agent_memory.evaluation import Chat, Figures
from agent_memory.evaluation.cases import OFF_TOPIC
from agent_memory.evaluation.methods import Ours
from agent_memory.evaluation.reading import read
from agent_memory.evaluation.scoring import score
from agent_memory.evaluation.storing import StoredChat, stored
from benchmarks.made_up import NOW

BUDGET = 1000
ROUNDS = 3
LEFT_OUT = ("foreign", "secret", "withdrawn")
"""The kinds of question whose `must_not` words no fact may hold."""


class Replay(httpx.HTTPTransport):
    """Keeps the server's answers by request, so that scoring again costs nothing, and counts the facts in them."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self.written = folder, 0
        folder.mkdir(parents=True, exist_ok=True)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        file = self._folder / f"{hashlib.sha256(request.read()).hexdigest()}.json"
        if not file.exists():
            response = super().handle_request(request)
            if response.status_code != 200:
                return response
            file.write_bytes(response.read())
        answer = json.loads(file.read_bytes())
        self.written += (answer["choices"][0]["message"]["content"] or "").count('"kind"')
        return httpx.Response(200, json=answer)


def filler(chat: Chat) -> list[Message]:
    """Return a chat without its evidence, spread over nearly twice the time."""
    planted = {source for case in chat.questions for source in case.evidence}

    def moved(message: Message) -> Message:
        at = message.at + timedelta(days=round(0.9 * (message.at - chat.messages[0].at).days))
        return replace(message, at=at, session=f"other-{message.session}", content=message.content[:600])

    return [moved(m) for m in chat.messages if m.id not in planted and m.content != "Understood."]


def learn(user: User) -> list[LearnReport]:
    """Call `learn()` until nothing is pending, as a user would after a failure."""
    reports: list[LearnReport] = []
    while len(reports) < ROUNDS and (not reports or reports[-1].pending):
        try:
            reports.append(user.learn())
        except LearningError as error:
            reports.append(error.report)
    return reports


def scores(stores: list[StoredChat], *, show: bool) -> dict[str, str]:
    """Return, for each kind of question, how many contexts hold every `must` and no `must_not`."""
    found = [score(store, Ours(store), case, 10, BUDGET) for store in stores for case in store.chat.questions]
    for each in found:
        if show and each.passed is False:
            print(f"{each.case} {each.case.kind}: {each.case.text!r} fails on {[*each.missing, *each.leaked]}")
    figures = {}
    for kind in dict.fromkeys(each.case.kind for each in found if each.case.kind != OFF_TOPIC):
        outcomes = [each.passed for each in found if each.case.kind == kind]
        figures[kind] = f"{outcomes.count(True)} of {len(outcomes)}"
    off_topic = Figures.of([each for each in found if each.case.kind == OFF_TOPIC])
    return figures | {"off_topic_tokens": f"{off_topic.tokens or 0:.0f}"}


def describe(stores: list[StoredChat], reports: list[LearnReport], written: int) -> None:
    kept = false = 0
    for store in stores:
        barred = [w.casefold() for case in store.chat.questions if case.kind in LEFT_OUT for w in case.must_not]
        passed = [w.casefold() for case in store.chat.questions if case.kind == "passing" for w in case.must_not]
        for fact in store.user.facts():
            kept += 1
            false += any(words in fact.text.casefold() for words in barred + passed * bool(fact.standing))
            kind = "passing" if fact.passing else {True: "lasting", False: "event", None: "disputed"}[fact.standing]
            print(f"{store.chat.id} kept ({kind}): {fact.text!r}, from {fact.quote!r}")
    dropped = [each for report in reports for each in report.dropped]
    for each in dropped:
        print(f"dropped ({each.reason}): {each.text!r}")
    output = sum(report.output_tokens for report in reports)
    print(f"\nCalls: {sum(report.calls for report in reports)}. Failures: {sum(len(r.failures) for r in reports)}.")
    print(f"Facts: {kept} kept, of {written} written; {sum(len(r.quoted) for r in reports)} in the user's own words.")
    print(f"Dropped: {dict(Counter(each.reason for each in dropped))}.")
    print(f"Withdrawn: {sum(len(report.withdrawn) for report in reports)}.")
    print(f"False facts (secret, someone else's, withdrawn, or passing and called lasting): {false}.")
    each_written, each_kept = output / max(1, written), output / max(1, kept)
    print(f"Output tokens: {output}; {each_written:.1f} a written fact, {each_kept:.1f} a kept one.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("personas", type=Path)
    parser.add_argument("--url", required=True, help="a server that speaks OpenAI's protocol, such as llama.cpp's")
    parser.add_argument("--model", default="local")
    parser.add_argument("--count", type=int, default=2, help="how many personas, from the first")
    parser.add_argument("--max-tokens", type=int, default=400, help="where an answer that loops is cut off")
    parser.add_argument("--other-chat", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder for this model's answers")
    parser.add_argument("--embeddings", help="by default, the local model")
    parser.add_argument("--show", action="store_true", help="print each failed question")
    options = parser.parse_args(arguments)
    personas = read(options.personas, NOW)[: options.count]
    others = read(options.other_chat) if options.other_chat else []
    scratch = tempfile.TemporaryDirectory()
    replay = Replay(options.cache or Path(scratch.name, "answers"))
    model = ChatOpenAI(
        base_url=options.url,
        api_key="none",
        model=options.model,
        temperature=0,
        max_tokens=options.max_tokens,
        timeout=3600,
        http_client=httpx.Client(transport=replay),
    )

    figures, sound = {}, True
    with scratch, ExitStack() as opened:
        for way in ("With learning", "Without"):
            stores = [opened.enter_context(stored(each, llm=model, embeddings=options.embeddings)) for each in personas]
            reports = []
            for number, store in enumerate(stores):
                if way != "Without":
                    reports += learn(store.user)
                    sound &= not reports[-1].pending and len(store.user.messages()) == len(store.chat.messages)
                if others:
                    store.user.add(filler(others[number % len(others)]))
            if reports:
                describe(stores, reports, replay.written)
            figures[way] = scores(stores, show=options.show)
            if options.show:
                print(f"({way})\n")

    kinds = list(figures["Without"])
    print(f"\n| | {' | '.join(kinds)} |\n|{'---|' * (len(kinds) + 1)}")
    for way, row in figures.items():
        print(f"| {way} | {' | '.join(row[kind] for kind in kinds)} |")
    if not sound:
        raise SystemExit("Some messages were lost, or are still pending.")


if __name__ == "__main__":
    main()
