"""Measure what a cross-encoder adds to recall@10, and what it costs. It needs `pip install sentence-transformers`.

python -m benchmarks.rerank DATA [--model NAME]
"""

import argparse
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import mean, median

from langchain_classic.retrievers.document_compressors import CrossEncoderReranker
from langchain_core.cross_encoders import BaseCrossEncoder

from agent_memory.evaluation.methods import Ours
from agent_memory.evaluation.scoring import recall_at
from agent_memory.evaluation.storing import stored
from benchmarks.chats import load_sets
from benchmarks.recall import table


class LocalCrossEncoder(BaseCrossEncoder):
    def __init__(self, name: str) -> None:
        from sentence_transformers import CrossEncoder

        self._model = CrossEncoder(name)

    def score(self, text_pairs: list[tuple[str, str]]) -> list[float]:
        return self._model.predict(text_pairs, batch_size=8).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="locomo10.json, a .jsonl set, or a folder of them")
    parser.add_argument("--model", default="cross-encoder/ms-marco-MiniLM-L6-v2")
    arguments = parser.parse_args()
    methods = {"Without": None, "Reranked": CrossEncoderReranker(model=LocalCrossEncoder(arguments.model), top_n=30)}
    sets, shares, seconds = load_sets(arguments.data), defaultdict(list), defaultdict(list)
    for (name, chats), (method, reranker) in product(sets.items(), methods.items()):
        for chat in chats:
            if not (cases := [case for case in chat.questions if case.evidence]):
                continue
            with stored(chat, rerank=reranker) as store:
                began = time.process_time()
                shares[name, method] += [recall_at(store, Ours(store), case, 10) for case in cases]
                seconds[method].append((time.process_time() - began) / len(cases))
    if unlabelled := [name for name in sets if not shares[name, "Without"]]:
        raise SystemExit(f"No question in {unlabelled[0]} has `evidence`, so there is no recall to measure.")
    rows = (
        [method, *(mean(shares[name, method]) for name in sets), f"{1000 * median(seconds[method]):.0f}"]
        for method in methods
    )
    print(table(["recall@10", *sets, "CPU ms a search"], rows))
