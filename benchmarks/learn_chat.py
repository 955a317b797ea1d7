"""Learn one whole chat with a real model behind OpenAI's protocol, and check that nothing is lost.

    python -m benchmarks.learn_chat DATA --url http://127.0.0.1:8080/v1

DATA is LoCoMo's locomo10.json, or a set in the format of `benchmarks.chats`.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from langchain_openai import ChatOpenAI

from agent_memory import Memory, User
from agent_memory.learning.report import LearningError, LearnReport
from benchmarks.chats import load_sets


def learn_all(user: User, rounds: int) -> list[LearnReport]:
    """Call `learn()` until nothing is pending, as a user would after a failure."""
    reports: list[LearnReport] = []
    while len(reports) < rounds and (not reports or reports[-1].pending):
        try:
            reports.append(user.learn(progress=lambda done, total: print(f"{done}/{total}", file=sys.stderr)))
        except LearningError as error:
            reports.append(error.report)
        print(f"Round {len(reports)}\n{reports[-1]}\n", flush=True)
    return reports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--url", required=True, help="the server, such as llama.cpp's")
    parser.add_argument("--model", default="local")
    parser.add_argument("--max-tokens", type=int, default=1000, help="the limit on each answer")
    parser.add_argument("--chat", type=int, default=0, help="which chat of the set")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--embeddings", help="by default, the local model")
    options = parser.parse_args()
    chat = next(iter(load_sets(options.data).values()))[options.chat]
    key = os.environ.get("OPENAI_API_KEY", "none")
    model = ChatOpenAI(base_url=options.url, api_key=key, model=options.model, max_tokens=options.max_tokens)

    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(folder, llm=model, embeddings=options.embeddings, background=False) as memory,
    ):
        user = memory.user(chat.id)
        user.add(chat.messages)
        reports = learn_all(user, options.rounds)
        intact = {(m.id, m.content) for m in user.messages()} == {(m.id, m.content) for m in chat.messages}
        episodes = len(user.episodes())

    kept = [fact for report in reports for fact in (*report.added, *report.repeated)]
    dropped = [each for report in reports for each in report.dropped if each.kind == "fact"]
    for fact in kept:
        print(f"kept: {fact.text[:200]!r}")
    for each in dropped:
        print(f"dropped ({each.reason}): {each.text[:200]!r}")
    print(f"\nMessages: {len(chat.messages)}, {'all' if intact else 'NOT all'} intact, {reports[-1].pending} pending")
    print(f"Calls: {sum(report.calls for report in reports)} in {len(reports)} rounds. Episodes: {episodes}")
    print(f"Facts: {len(kept)} kept, {len(dropped)} dropped {dict(Counter(each.reason for each in dropped))}")
    if reports[-1].pending or not intact:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
