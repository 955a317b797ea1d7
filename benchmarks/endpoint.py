"""What the OpenAI-compatible endpoint adds before the first token, as a ratio to one `context` and one `add`.

    python -m benchmarks.endpoint [--embeddings fake] [--messages 2000] [--turns 100] [--length 10]

The upstream is a loopback server that answers at once, and the server runs in this process with no background work.
Each request resends its conversation, which has up to `--length` turns. The ways take turns, so that the machine's load
falls on them alike. It exits with 1 if the ratio is over the limit.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from functools import partial

import httpx

from agent_memory import Memory, User
from agent_memory.server import Upstream, create_app
from benchmarks.middleware import LIMIT, WARM_UP, answer, question
from tests.loopback import OpenAIServer
from tests.server.helpers import TOKEN, Running, bearer


def first_token(http: httpx.Client, url: str, messages: list[dict[str, str]]) -> float:
    body = {"model": "gpt-4o-mini", "user": "endpoint", "messages": messages, "stream": True}
    started, taken = time.perf_counter(), None
    with http.stream("POST", f"{url}/chat/completions", json=body, headers=bearer(TOKEN)) as response:
        for line in response.raise_for_status().iter_lines():
            if taken is None and line and json.loads(line[6:])["choices"][0]["delta"].get("content"):
                taken = time.perf_counter() - started
    return taken


def by_hand(user: User, text: str, session: str) -> float:
    started = time.perf_counter()
    user.context(text)
    user.add(text, session=session)
    taken = time.perf_counter() - started
    user.add({"role": "assistant", "content": answer(text)}, session=session)
    return taken


def measure(memory: Memory, server: Running, upstream: OpenAIServer, turns: int, length: int) -> dict[str, list[float]]:
    """Return each turn's milliseconds, each way."""
    chance, times, messages = random.Random(1), {"direct": [], "endpoint": [], "by hand": []}, []
    for turn in range(WARM_UP + turns):
        text = question(chance)
        messages = [*(messages if turn % length else []), {"role": "user", "content": text}]
        upstream.default = answer(text)
        ways = {
            "direct": partial(first_token, server.http, upstream.url, messages),
            "endpoint": partial(first_token, server.http, f"{server.url}/v1", messages),
            "by hand": partial(by_hand, memory.user("by hand"), text, str(turn // length)),
        }
        for name in chance.sample(list(ways), len(ways)):
            times[name].append(1000 * ways[name]())
        messages.append({"role": "assistant", "content": answer(text)})
    return {name: taken[WARM_UP:] for name, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embeddings", help="the embedder; by default, the local one")
    parser.add_argument("--messages", type=int, default=2000, help="how many each user has at the start")
    parser.add_argument("--turns", type=int, default=100)
    parser.add_argument("--length", type=int, default=10, help="the turns of one conversation")
    options = parser.parse_args()

    chance, upstream = random.Random(2), OpenAIServer()
    asked = [question(chance) for _ in range(options.messages // 2)]
    history = [m for text in asked for m in (text, {"role": "assistant", "content": answer(text)})]
    with tempfile.TemporaryDirectory() as folder:
        memory = Memory(folder, llm=None, embeddings=options.embeddings, background=False)
        for name in ("by hand", "endpoint"):
            memory.user(name).add(history)
        server = Running(create_app(memory, TOKEN, upstream=Upstream(upstream.url)))
        try:
            times = measure(memory, server, upstream, options.turns, options.length)
            if memory.user("endpoint").status().messages != memory.user("by hand").status().messages:
                sys.exit("The endpoint did not store each message once.")
        finally:
            server.stop()
            memory.close(timeout=0)
    print("| | Direct | `context` and `add` | The endpoint adds | Ratio |\n|---|---|---|---|---|")
    ratios = []
    # The mean counts the embedding that is put off until the next conversation, which the median hides.
    for label, average in (("Median", statistics.median), ("Mean", statistics.fmean)):
        direct, through, by_hand_ms = map(average, times.values())
        ratios.append((through - direct) / by_hand_ms)
        print(f"| {label} | {direct:.1f} ms | {by_hand_ms:.1f} ms | {through - direct:.1f} ms | {ratios[-1]:.2f} |")
    sys.exit(max(ratios) > LIMIT)


if __name__ == "__main__":
    main()
