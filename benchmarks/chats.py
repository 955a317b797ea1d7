"""Reading benchmark sets: `.jsonl` files in the format of docs/evaluation.md, or LoCoMo's own `locomo10.json`."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from agent_memory.evaluation import Chat
from agent_memory.evaluation.reading import read

# Category 5 is the unanswerable questions, which have no evidence to find.
_LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def load_sets(path: Path) -> dict[str, list[Chat]]:
    """Read one set, or every set in a folder."""
    paths = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    if not paths or not paths[0].is_file():
        raise SystemExit(f"{path} is neither a benchmark file nor a folder of .jsonl files.")
    return {each.stem: _read(each) for each in paths}


def _read(path: Path) -> list[Chat]:
    return read(map(_from_locomo, json.loads(path.read_bytes())) if path.suffix == ".json" else path)


def _from_locomo(sample: dict[str, Any]) -> dict[str, Any]:
    talk, messages = sample["conversation"], []
    for session in sorted(int(match[1]) for key in talk if (match := re.fullmatch(r"session_(\d+)", key))):
        start = datetime.strptime(talk[f"session_{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for offset, turn in enumerate(talk[f"session_{session}"]):
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            said = {"id": turn["dia_id"], "role": "user", "name": turn["speaker"], "content": turn["text"] + photo}
            messages.append(said | {"session": str(session), "at": (start + timedelta(seconds=offset)).isoformat()})
    known = {message["id"] for message in messages}

    def cited(labels: object) -> list[str]:
        return [label for label in re.findall(r"D\d+:\d+", str(labels)) if label in known]

    questions = [
        {
            "question": asked["question"],
            "kind": _LOCOMO_KINDS[asked["category"]],
            "evidence": evidence,
            "answer": asked.get("answer", ""),
        }
        for asked in sample["qa"]
        if asked["category"] in _LOCOMO_KINDS and (evidence := cited(asked.get("evidence")))
    ]
    facts = [
        {"text": text, "sources": cited(labels)}
        for by_speaker in sample.get("observation", {}).values()
        for observed in by_speaker.values()
        for text, *labels in observed
    ]
    return {"id": sample["sample_id"], "messages": messages, "questions": questions, "facts": facts}
