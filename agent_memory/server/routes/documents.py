"""Documents: knowledge in sections that share a key."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from langchain_core.documents import Document
from pydantic import Json

from agent_memory.documents import read_file
from agent_memory.operations.notes import knowledge
from agent_memory.operations.notes.knowledge import DocumentInfo
from agent_memory.records import limits
from agent_memory.server import bodies
from agent_memory.server.caller import ReadableUser, RequestedUser, TokenAccess, file_type
from agent_memory.server.disclosure import without_path
from agent_memory.server.paging import Page, Paging
from agent_memory.server.routing import router_for

router = router_for("documents")

_FILE = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@dataclass(frozen=True, slots=True)
class StoredDocument:
    """How many `sections` the document with this `key` now has. `warnings` names any part that could not be read."""

    key: str
    sections: int
    warnings: tuple[str, ...] = ()


async def _file(request: Request) -> bytes:
    file_type(request)
    return await request.body()


@router.post("/documents")
def add_document(user: RequestedUser, body: bodies.NewDocument) -> StoredDocument:
    """Store sections as one document. It replaces the one with the same `key`, and only what changed is embedded."""
    sections = [Document(section.text, metadata=section.metadata or {}) for section in body.sections]
    stored = user.add_knowledge(sections, key=body.key, topic=body.topic, source=body.source, metadata=body.metadata)
    return StoredDocument(body.key, len(stored))


@router.post("/documents/upload", openapi_extra={"requestBody": _FILE})
def upload_document(
    user: RequestedUser,
    data: Annotated[bytes, Depends(_file)],
    name: Annotated[limits.Line, Query(description="The file's name, whose extension says how to read it.")],
    key: Annotated[limits.Line | None, Query(description="By default, the name.")] = None,
    topic: limits.Label | None = None,
    metadata: Annotated[Json[Any] | None, Query(description="A JSON object, for every section.")] = None,
) -> StoredDocument:
    """Read a Markdown, text, HTML or PDF file into sections, which replace the document with the same `key`."""
    text = read_file(name, data)
    stored = user.add_knowledge(text.sections, key=key or name, topic=topic, source=name, metadata=metadata)
    return StoredDocument(key or name, len(stored), text.warnings)


@router.get("/documents")
def list_documents(user: ReadableUser, access: TokenAccess, page: Paging) -> Page[DocumentInfo]:
    """List the documents, the most recently changed first. `GET knowledge` with a `key` gives one's sections."""
    documents, total = user._store.read(knowledge.documents, page.offset, page.limit)
    return page.holding([without_path(access, document) for document in documents], total)
