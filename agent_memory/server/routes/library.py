"""Knowledge and procedures."""

from agent_memory import Knowledge, Procedure, Removal
from agent_memory.records.limits import Label, Line
from agent_memory.server import bodies
from agent_memory.server.caller import ReadableUser, RequestedUser, TokenAccess, only
from agent_memory.server.disclosure import key_meant, without_path
from agent_memory.server.paging import Page, Paging
from agent_memory.server.routing import router_for

router = router_for("knowledge and procedures")


@router.post("/knowledge")
def add_knowledge(user: RequestedUser, body: bodies.NewKnowledge) -> Knowledge:
    """Store reference text, to be searched by passage."""
    return user.add_knowledge(body.text, topic=body.topic, source=body.source, key=body.key, metadata=body.metadata)


@router.post("/knowledge/edit")
def edit_knowledge(user: RequestedUser, access: TokenAccess, body: bodies.KnowledgeEdit) -> Knowledge:
    """Change a reference text, which keeps its place in its document. With new words it gets a new id."""
    return without_path(access, user.edit_knowledge(**body.model_dump(exclude_unset=True)))


@router.get("/knowledge")
def list_knowledge(
    user: ReadableUser, access: TokenAccess, page: Paging, topic: Label | None = None, key: Line | None = None
) -> Page[Knowledge]:
    """List reference texts, newest first. With `key`, list that document's sections in their order."""
    key = key and key_meant(access, user, key)
    texts, total = user._store.read(lambda record: record.notes.knowledge_page(topic, key, page.offset, page.limit))
    return page.holding([without_path(access, text) for text in texts], total)


@router.delete("/knowledge", dependencies=[only("key", "dry_run")])
def forget_knowledge(user: RequestedUser, access: TokenAccess, key: Line, dry_run: bool = False) -> Removal:
    """Forget every section of the document with this key."""
    return user.forget_knowledge(key_meant(access, user, key), dry_run=dry_run)


@router.post("/procedures")
def save_procedure(user: RequestedUser, body: bodies.NewProcedure) -> Procedure:
    """Store how to do a task, as the next version of its name."""
    return user.save_procedure(**dict(body))


@router.get("/procedures")
def list_procedures(user: ReadableUser, page: Paging) -> Page[Procedure]:
    """List the latest version of each procedure, by name."""
    return page.of(user.procedures())


@router.get("/procedure")
def get_procedure(user: ReadableUser, name: Label, version: int | None = None) -> Procedure:
    """Return one version of a procedure; by default, the latest."""
    return user.procedure(name, version)


@router.get("/procedure/versions")
def list_procedure_versions(user: ReadableUser, page: Paging, name: Label) -> Page[Procedure]:
    """List the versions of a procedure, newest first."""
    return page.of(user.procedure_versions(name)[::-1])


@router.post("/procedures/edit")
def edit_procedure(user: RequestedUser, body: bodies.ProcedureEdit) -> Procedure:
    """Store changes as a procedure's next version. If `id` is no longer its latest version, that is a conflict."""
    return user.edit_procedure(**body.model_dump(exclude_unset=True))
