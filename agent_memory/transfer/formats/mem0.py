"""A memory as mem0's `get_all` and `search` return it."""

from collections.abc import Mapping
from typing import Any

from agent_memory.records import Fact, Mention, limits
from agent_memory.runtime import clock
from agent_memory.storage import digest
from agent_memory.transfer.formats.fields import first, identifier, listed, mapping, owner
from agent_memory.transfer.staging import IncomingNote, Staging

_KEPT = ("agent_id", "app_id", "run_id", "actor_id", "attributed_to", "categories")
_MORE_PAGES = "Warning: this is one page of mem0's memories, and `next` names another. Import the other pages too."


def read(memory: Mapping[str, Any], header: Mapping[str, Any], place: str, staging: Staging) -> None:
    staging.tally.formats.add("mem0")
    if header.get("next"):
        staging.tally.notes.add(_MORE_PAGES)
    elif "next" in header:  # The last page is in the same file.
        staging.tally.notes.discard(_MORE_PAGES)
    metadata = mapping(memory.get("metadata") or None, "`metadata`")
    whose = owner(memory, metadata, header)
    if not staging.takes(whose, "fact", place):
        return
    text = limits.text(memory["memory"] or "", "`memory`", limits.FACT, blank=True)
    if not text.strip():
        staging.tally.skip("fact", "it has no text", place)
        return
    dated = staging.time(first(memory, "updated_at", "updatedAt", "created_at", "createdAt"), "The memory's time")
    at = dated or clock.now()
    # Some stores count their ids from 1, so another store's can be the same.
    born = staging.time(first(memory, "created_at", "createdAt"), "`created_at`")
    own = identifier(memory.get("id"), "The id")
    identity = digest(own, "" if len(own) >= 16 else str(born or text)) if own else digest(text)
    categories = listed(memory.get("categories"), "`categories`")
    fact = Fact(
        fact_id := staging.own_id(common_id := f"mem0-{identity[:20]}"),
        text,
        at,
        learned_at=at,
        expires_at=staging.time(memory.get("expiration_date"), "`expiration_date`"),
        topic=identifier(categories[0], "A category") if categories else None,
        metadata=limits.json_object(
            {k: memory[k] for k in _KEPT if memory.get(k)} | metadata, "`metadata`", limits.FACT
        ),
        line=fact_id,
        mentions=(Mention(at, at),),
        agent=identifier(first(memory, "agent_id", "agentId"), "`agent_id`"),
    )
    spare_id = staging.own_id(f"mem0-{digest(identity, text, str(dated))[:20]}") if dated else None
    staging.put("fact", IncomingNote(fact, place, spare_id=spare_id, common_id=common_id), whose)
