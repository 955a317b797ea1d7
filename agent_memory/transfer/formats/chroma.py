"""The texts in a Chroma directory, such as LangChain's `persist_directory`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from agent_memory.errors import InvalidInputError
from agent_memory.records import Fact, Knowledge, Mention, limits
from agent_memory.runtime import clock
from agent_memory.storage import digest, foreign_chroma
from agent_memory.transfer.formats.fields import TIME_KEYS, first, located, owner
from agent_memory.transfer.staging import IncomingNote, Staging

_TEXT = "chroma:document"


def read(folder: Path, folder_owner: str | None, staging: Staging) -> None:
    """Stage the texts alone, since the vectors are another embedder's."""
    staging.tally.formats.add("chroma")
    with closing(foreign_chroma.records(folder)) as records:
        for number, (key, collection, created, fields) in enumerate(records, 1):
            with located(place := f"{folder}, record {number}"):
                # Apps keep users apart by folder, by a field, or by collection.
                whose = folder_owner or owner(fields) or collection
                if staging.takes(whose, "fact", place):
                    _stage(key, created, fields, whose, place, staging)


def _stage(key: str, created: str, fields: dict[str, Any], whose: str | None, place: str, staging: Staging) -> None:
    text = limits.text(fields.pop(_TEXT, None) or fields.pop("data", None) or "", "It", limits.DOCUMENT, blank=True)
    if not text.strip():
        staging.tally.skip("fact", "it has no text", place)
        return
    at = None
    # An app's own fields are free in form, so one that is no time is only metadata.
    for written in (first(fields, *TIME_KEYS), f"{created}Z"):
        with suppress(InvalidInputError):
            at = at or staging.time(written, "The time")
    at = at or clock.now()
    note_id = staging.own_id(common_id := f"chroma-{digest(key, text)[:20]}")
    metadata = limits.json_object(fields, "The metadata", limits.DOCUMENT)
    if len(text) > limits.FACT:
        source = None if fields.get("source") is None else str(fields["source"])[: limits.FACT]
        long = Knowledge(note_id, text, at, "imported", source, metadata=metadata)
        staging.put("knowledge", IncomingNote(long, place, common_id=common_id), whose)
        return
    fact = Fact(note_id, text, at, learned_at=at, metadata=metadata, line=note_id, mentions=(Mention(at, at),))
    staging.put("fact", IncomingNote(fact, place, common_id=common_id), whose)
