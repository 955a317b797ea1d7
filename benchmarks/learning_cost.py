"""The calls and prompt tokens that learning spends on each exchange, in bulk and in chat. It needs no key.

    python -m benchmarks.learning_cost DATA

DATA is LoCoMo's locomo10.json, or a set in the format of docs/evaluation.md. An exchange is two messages.
The real ChatOpenAI talks to a loopback server that answers with the data set's own facts, so that prompts carry
known facts as they would in use. The schema and the calls for episodes are counted.
"""

import argparse
import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from agent_memory import LearningSettings, Memory
from agent_memory.evaluation import Chat
from agent_memory.language.tokens import count_tokens
from agent_memory.runtime import clock
from agent_memory.testing import FakeEmbeddings, ScriptedChatModel, ScriptedLearner
from benchmarks.chats import load_sets
from tests.loopback import OpenAIServer

SECONDS_PER_TURN = 60


def answers_from(chat: Chat) -> Callable[[dict[str, Any]], str]:
    """The data set's facts cite messages, so each quotes the whole of its first."""
    words = {message.id: message.content.strip() for message in chat.messages}
    cited = ((fact.text, next(filter(None, map(words.get, fact.sources)), "")) for fact in chat.facts)
    entries = [{"quote": said, "text": text} for text, said in cited if said]
    return lambda request: ScriptedLearner(entries).invoke(request["messages"]).text


@contextmanager
def movable_clock() -> Iterator[Callable[[float], None]]:
    ahead = SimpleNamespace(seconds=0.0)

    def skip(seconds: float) -> None:
        ahead.seconds += seconds

    moved = SimpleNamespace(time_ns=lambda: time.time_ns() + int(ahead.seconds * 1e9))
    # The clock never runs backwards in a thread, so it must not remember the times that it gave here.
    with mock.patch.multiple(clock, time=moved, _last=threading.local()):
        yield skip


def in_bulk(chat: Chat, folder: str, settings: LearningSettings) -> tuple[float, int, int]:
    with Memory(folder, llm=None, embeddings=FakeEmbeddings(), background=False, learning=settings) as memory:
        user = memory.user(chat.id)
        user.add(chat.messages)
        assert not user.learn().pending
        return len(chat.messages) / 2, len(user.facts()), len(user.episodes())


def in_chat(chat: Chat, folder: str, settings: LearningSettings) -> tuple[float, int, int]:
    """One speaker chats, and the other's words are the replies. Each session is followed by hours of quiet."""
    assistant, exchanges = ScriptedChatModel(), 0
    with (
        movable_clock() as skip,
        Memory(folder, llm=assistant, embeddings=FakeEmbeddings(), learning=settings) as memory,
    ):
        user = memory.user(chat.id)
        for _, session in groupby(chat.messages, key=lambda message: message.session):
            turns = [message.content for message in session]
            for text, reply in zip(turns[::2], [*turns[1::2], "Bye."], strict=False):
                assistant.replies = [reply]
                user.chat(text)
                exchanges += 1
                skip(SECONDS_PER_TURN)
            # The background sleeps in real time, so `flush` stands in for its waking after each of these.
            for quiet in (settings.wait, settings.episode_gap):
                skip(quiet.total_seconds())
                assert not memory.flush()
        assert not user.status().pending
        return exchanges, len(user.facts()), len(user.episodes())


def prompt_tokens(request: dict[str, Any]) -> int:
    schema = count_tokens(json.dumps(request["response_format"])) if "response_format" in request else 0
    return schema + sum(count_tokens(message["content"]) + 4 for message in request["messages"])


def measure(
    chats: list[Chat], mode: Callable[[Chat, str, LearningSettings], tuple[float, int, int]]
) -> dict[str, float]:
    server, counts = OpenAIServer(), []
    try:
        for chat in chats:
            server.default = answers_from(chat)
            with tempfile.TemporaryDirectory() as folder:
                counts.append(mode(chat, folder, LearningSettings(llm=server.model())))
    finally:
        server.close()
    exchanges, facts, episodes = map(sum, zip(*counts, strict=True))
    calls, tokens = len(server.requests), sum(map(prompt_tokens, server.requests))
    totals = {"exchanges": exchanges, "facts": facts, "episodes": episodes}
    return totals | {"calls": calls / exchanges, "tokens": tokens / exchanges}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    modes = {"bulk": in_bulk, "chat": in_chat}
    parser.add_argument("data", type=Path)
    parser.add_argument("--modes", nargs="+", choices=modes, default=list(modes))
    options = parser.parse_args()
    chats = [chat for chats in load_sets(options.data).values() for chat in chats]
    print("| Mode | Exchanges | Facts | Episodes | Calls per exchange | Prompt tokens per exchange |")
    print("|---|---|---|---|---|---|")
    for name in options.modes:
        row = "| {exchanges:,.0f} | {facts:,} | {episodes:,} | {calls:.3f} | {tokens:.0f} |"
        print(f"| {name}", row.format(**measure(chats, modes[name])), flush=True)


if __name__ == "__main__":
    main()
