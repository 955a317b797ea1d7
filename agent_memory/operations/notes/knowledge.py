"""Reference text: single texts, and documents whose sections replace those of their earlier versions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypedDict

from langchain_core.documents import Document

from agent_memory.embeddings.reuse import Earlier
from agent_memory.errors import AgentMemoryError, InvalidInputError
from agent_memory.operations import UserStore, staleness, vectors
from agent_memory.records import Knowledge, Note, limits, timeline
from agent_memory.records.encoded import Encoded
from agent_memory.records.reports import Progress
from agent_memory.runtime import clock
from agent_memory.storage import INDEX, SHORTLY, VECTORS, Record, batches
from agent_memory.storage.notes import document_slot

_SECTIONS_AT_ONCE = 256
_EMBEDDED_AT_ONCE = 64
# What LangChain's splitters are usually told to call the levels of a heading.
_HEADING_LEVEL = re.compile(r"(?:header|heading|h)[ _]?\d", re.IGNORECASE)


class KnowledgeOptions(TypedDict, total=False):
    """The keyword arguments of `add_knowledge`. Each comes before what a `Document` says of itself."""

    topic: str | None
    source: str | None
    key: str | None
    metadata: Mapping[str, Any] | None
    progress: Progress | None


@dataclass(frozen=True, slots=True)
class DocumentInfo:
    """The knowledge with one `key`. `at`, `source` and `topic` are those of its newest section."""

    key: str
    sections: int
    at: datetime
    source: str | None
    topic: str | None
    agent: str | None


def draft(given: object, options: KnowledgeOptions, agent: str | None, *, keyed_by_source: bool = False) -> Knowledge:
    if not isinstance(given, str | Document):
        raise InvalidInputError(
            f"Knowledge must be a string or a LangChain Document, not {type(given).__name__}. Nothing was changed."
        )
    document = Document(_checked(given)) if isinstance(given, str) else given
    about = limits.as_metadata(document.metadata)
    if levels := [value for name, value in about.items() if _HEADING_LEVEL.fullmatch(name) and isinstance(value, str)]:
        about.setdefault("heading", " > ".join(levels))
    about = limits.metadata(about | limits.metadata(options.get("metadata")))
    own = {name: _text(about.get(name)) for name in ("topic", "source")}
    own["key"] = (_text(document.metadata.get("source")) if keyed_by_source else None) or document.id
    topic, source, key = (own[name] if options.get(name) is None else options.get(name) for name in own)
    return Knowledge(
        timeline.new_id("knowledge"),
        _checked(document.page_content),
        clock.now(),
        topic=limits.optional_label(topic, "The topic"),
        source=None if source is None else limits.text(source, "The source", limits.FACT),
        key=None if key is None else limits.text(key, "The key", limits.FACT),
        metadata=about,
        agent=agent,
    )


def _checked(text: str) -> str:
    return limits.text(text, "The text", limits.DOCUMENT)


def _text(value: object) -> str | None:
    return str(value) if value is not None and not isinstance(value, dict | list) and str(value).strip() else None


def draft_all(given: Iterable[object], options: KnowledgeOptions, agent: str | None) -> list[Knowledge]:
    """Check every text. A blank `Document`, as a loader gives for an empty page, is passed over."""
    drafts, blank = [], 0
    for number, each in enumerate(given, 1):
        if isinstance(each, Document) and not each.page_content.strip():
            blank += 1
            continue
        try:
            drafts.append(draft(each, options, agent, keyed_by_source=True))
        except InvalidInputError as error:
            raise type(error)(f"Document {number}: {error}") from None
    if blank and not drafts:
        raise InvalidInputError("None of the documents has any text; they may be scanned pages. Nothing was changed.")
    return drafts


def add(user: UserStore, drafts: Sequence[Knowledge], progress: Progress | None = None) -> list[Knowledge]:
    """Store texts, each document whole or not at all, and embed what is new in them."""
    stored, failure = dict[str, Knowledge](), None
    # The claim keeps searches and the background from embedding the same texts afresh.
    with user.claim(VECTORS, wait=1):
        for documents in _rounds(drafts):
            kept, earlier = user.write(_put_all, documents, user.since)
            done = len(stored)
            stored |= kept
            try:
                for ids in batches([text.id for text in kept.values()], _EMBEDDED_AT_ONCE) if not failure else ():
                    vectors.embed_notes(user, ids, earlier)
                    if progress:
                        progress(done := done + len(ids), len(drafts))
            except AgentMemoryError as error:
                failure = error  # The rest is still stored.
    if failure:
        with vectors.already_stored("The text was"):
            raise failure
    return [stored[each.id] for each in drafts]


def _rounds(drafts: Sequence[Knowledge]) -> Iterator[list[list[Knowledge]]]:
    """Yield a few documents at a time, so that searches get their turns."""
    documents = defaultdict[str, list[Knowledge]](list)
    for each in drafts:
        documents[document_slot(each.key) if each.key else each.id].append(each)
    together, count = list[list[Knowledge]](), 0
    for sections in documents.values():
        together.append(sections)
        if (count := count + len(sections)) >= _SECTIONS_AT_ONCE:
            yield together
            together, count = [], 0
    if together:
        yield together


def _put_all(
    record: Record, documents: Sequence[Sequence[Knowledge]], since: staleness.Start | None
) -> tuple[dict[str, Knowledge], Earlier]:
    """Return each text as it is stored, by its draft's id, and the vectors of those that were replaced."""
    staleness.refuse_if_overtaken(record, since)
    stored, replaced = dict[str, Knowledge](), list[tuple[Note, Encoded]]()
    for new in documents:
        if key := new[0].key:
            earlier = sections(record, key, new[0].agent)
            kept = _revise(earlier, new, revised=bool(earlier or record.buried([document_slot(key)])))
            gone = list({old.id for old in earlier} - {each.id for each in kept})
            replaced += record.notes.encoded(gone)
            record.notes.delete(gone)
            record.bury(gone)  # An old export must not bring them back.
        else:
            kept = [same_knowledge(record, new[0]) or new[0]]
        record.notes.put(kept)
        stored |= {drafted.id: each for drafted, each in zip(new, kept, strict=True)}
    vectors.expect(record)
    record.schedule(INDEX, clock.now() + SHORTLY)
    return stored, Earlier(replaced)


def _revise(earlier: Sequence[Knowledge], new: Sequence[Knowledge], *, revised: bool) -> list[Knowledge]:
    """A section with the same words keeps its id, date and vectors, though it may have moved to another page."""
    unchanged = defaultdict[tuple[object, ...], list[Knowledge]](list)
    for old in reversed(earlier):
        unchanged[old.text, old.heading, old.topic].append(old)
    kept = []
    for part, section in enumerate(new):
        if same := unchanged[section.text, section.heading, section.topic]:
            kept.append(replace(same.pop(), part=part, source=section.source, metadata=section.metadata))
        else:
            kept.append(replace(section, part=part, revised=revised))
    return kept


def same_knowledge(record: Record, new: Knowledge) -> Knowledge | None:
    """Return the stored text that this one only repeats."""

    def labels(text: Knowledge) -> tuple[object, ...]:
        return text.topic, text.source, text.key, text.part, text.metadata, text.agent

    return next((old for old in record.notes.with_text(Knowledge, new.text) if labels(old) == labels(new)), None)


def sections(record: Record, key: str, agent: str | None) -> list[Knowledge]:
    """Return the sections of one agent's document, in order."""
    found = record.notes.in_slot(Knowledge, document_slot(key))
    return sorted((each for each in found if each.agent == agent), key=lambda each: each.part)


def listed(record: Record, topic: str | None, key: str | None) -> list[Knowledge]:
    """Return texts in the order in which they were first stored, with a document's sections together."""
    limits.optional_label(topic, "The topic")
    slot = None if key is None else document_slot(limits.text(key, "The key", limits.FACT))
    found = record.notes.all(Knowledge) if slot is None else record.notes.in_slot(Knowledge, slot)
    began = {(text.key, text.agent): text.at for text in sorted(found, key=lambda text: text.at, reverse=True)}
    return sorted(
        (text for text in found if topic in (None, text.topic)),
        key=lambda text: (began[text.key, text.agent] if text.key else text.at, text.key or text.id, text.part),
    )


def documents(record: Record, offset: int = 0, limit: int | None = None) -> tuple[list[DocumentInfo], int]:
    """Return the documents, or a page of them, and how many there are."""
    found, total = record.notes.documents_page(offset, limit)
    return [DocumentInfo(s.key or "", size, s.at, s.source, s.topic, s.agent) for s, size in found], total
