"""One user's memory."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from langchain_core.documents import Document

from agent_memory.chat import session as turns
from agent_memory.chat.session import TurnOptions
from agent_memory.chat.stream import AsyncStream, Stream
from agent_memory.embeddings import patience
from agent_memory.errors import InvalidInputError
from agent_memory.index import graph
from agent_memory.operations import UserStore, contexts, conversations, reading, searching, staleness
from agent_memory.operations.messages import adding
from agent_memory.operations.messages.conversion import MessageLike, to_messages, without_reasoning
from agent_memory.operations.notes import editing, facts, knowledge, procedures
from agent_memory.operations.notes.items import Items
from agent_memory.operations.notes.knowledge import KnowledgeOptions
from agent_memory.operations.notes.saving import save, source_ids
from agent_memory.operations.removal import erasure, preview, withdrawal
from agent_memory.providers.models import CHAT_LANE, Models
from agent_memory.records import (
    Context,
    Entity,
    Episode,
    Fact,
    Hit,
    Knowledge,
    Mention,
    Message,
    Note,
    Procedure,
    Relation,
    Reply,
    ShortTerm,
    limits,
)
from agent_memory.records.display import Table
from agent_memory.records.reports import Progress, Removal, Retrieval, Session, Status
from agent_memory.records.views import (
    ChatPreview,
    Conversation,
    FactEntry,
    FactState,
    RemovalPreview,
    ReplyContext,
    Transcript,
)
from agent_memory.runtime import clock
from agent_memory.runtime.threads import in_thread, twin
from agent_memory.search.filters import Filter, Filters
from agent_memory.search.question import question
from agent_memory.settings import ChatSettings, LearningSettings
from agent_memory.storage import spending

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from agent_memory.chat.chain import MemoryChain
    from agent_memory.documents.adding import Paths
    from agent_memory.documents.report import FilesReport
    from agent_memory.learning.report import LearnReport
    from agent_memory.transfer.report import ImportReport


class User:
    """One user's memory, from `Memory.user`. It holds nothing open, and can be shared between threads and tasks."""

    def __init__(self, user_id: str, user: UserStore, models: Models, chat: ChatSettings, learning: LearningSettings):
        self.id = user_id
        self._store, self._models, self._chat, self._learning = user, models, chat, learning

    def __repr__(self) -> str:
        scopes = "".join(f", {name}={value!r}" for name in ("agent", "shared") if (value := getattr(self, name)))
        return f"User({self.id!r}{scopes})"

    @property
    def agent(self) -> str | None:
        return self._store.agent

    @property
    def shared(self) -> tuple[str, ...]:
        """The names of the shared memories that this handle recalls from."""
        return self._store.shared

    # Storing

    def add(
        self,
        messages: MessageLike | Iterable[MessageLike],
        *,
        session: str = "default",
        metadata: Mapping[str, Any] | None = None,
        learn: "bool | BaseChatModel" = False,
        embed: bool = True,
        reply_to: str | None = None,
        resent: bool = False,
        context: Context | None = None,
        progress: Progress | None = None,
    ) -> Table[Message]:
        """Store messages word for word, and return those that were new. It never calls the language model.

        They wait for `learn()`, unless `learn` queues them for the background: True for this memory's model, or an
        agent's own model, which is used if the app gave the memory none. With `embed=False` it returns once the text
        is on disk, and the background or the next search makes the vectors. With `reply_to`, a message's id,
        nothing is stored if that message has been forgotten or erased meanwhile. With `resent`, the messages are the
        session's history so far, and only what is new in it is stored. Each message gets `metadata`, and keeps its
        own, along with any field that we do not know. Give the `context` that your model was shown, and `context_of`
        returns it for the reply that ends the messages.
        """
        lane = (CHAT_LANE if learn else None) if isinstance(learn, bool) else self._models.lend(learn)
        checked = without_reasoning(to_messages(messages, session, chained=resent, metadata=metadata, agent=self.agent))
        asked = limits.optional_label(reply_to, "reply_to")
        recipe = contexts.recipe_for(self._store, context, checked)
        if resent:
            checked = self._store.read(adding.unseen, checked)
        if not embed:
            return Table(adding.store(self._store, checked, lane, asked, recipe))
        return Table(adding.add(self._store, checked, lane, asked, progress, recipe))

    def remember(
        self,
        text: str,
        *,
        pinned: bool | None = None,
        key: str | None = None,
        topic: str | None = None,
        at: datetime | str | None = None,
        ttl: timedelta | float | None = None,
        sources: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Fact:
        """Store a fact that is true from `at`. Of the facts with one `key`, the latest by date is current.

        A pinned fact is in every context, and a new version keeps the pin unless `pinned` is false. One with a `ttl`
        is removed that long after this call; a repeat never shortens the life of a fact that is stored already.
        """
        now = clock.now()
        since = now if at is None else limits.utc(at, "The time `at`")
        fact = replace(
            facts.draft(text, Mention(since, since, source_ids(sources)), key),
            pinned=bool(pinned),
            topic=limits.optional_label(topic, "The topic"),
            expires_at=None if ttl is None else now + limits.duration(ttl, "ttl"),
            metadata=limits.metadata(metadata),
            agent=self.agent,
        )
        put = partial(facts.remember, fact=fact, dated=at is not None, keep_pin=pinned is None)
        return save(self._store, "fact", put, fact.sources)

    def retract(self, fact_id: str) -> Fact:
        """Mark a fact as having ended now. It stays in the history."""
        return self._store.update(facts.retract, fact_id)

    def correct(self, fact_id: str, text: str) -> Fact:
        """Supersede a fact with new words, which keep all else about it. One that has ended is a `ConflictError`."""
        return save(self._store, "fact", lambda record: facts.correct(record, fact_id, text), new=False)

    def pin(self, fact_id: str, pinned: bool = True) -> Fact:
        return self._store.update(facts.pin, fact_id, pinned=bool(pinned))

    @overload
    def add_knowledge(self, text: str | Document, **options: Unpack[KnowledgeOptions]) -> Knowledge: ...

    @overload
    def add_knowledge(self, text: Iterable[Document], **options: Unpack[KnowledgeOptions]) -> Table[Knowledge]: ...

    def add_knowledge(self, text: object, **options: Unpack[KnowledgeOptions]) -> Knowledge | Table[Knowledge]:
        """Store reference text, to be searched by passage. It replaces what was stored with the same `key`.

        In a list, the `Document`s with one `metadata["source"]` are the sections of one document, and that is its
        key. Only the passages that differ from its earlier version are embedded.
        """
        limits.keywords(options, KnowledgeOptions)
        if isinstance(text, str | bytes | Mapping | Document) or not isinstance(text, Iterable):
            return knowledge.add(self._store, [knowledge.draft(text, options, self.agent)], options.get("progress"))[0]
        drafts = knowledge.draft_all(text, options, self.agent)
        return Table(knowledge.add(self._store, drafts, options.get("progress")))

    def add_files(self, paths: "Paths", *, prune: bool = False, **options: Unpack[KnowledgeOptions]) -> "FilesReport":
        """Store Markdown, text, HTML and PDF files, or folders of them, as knowledge. Each replaces its earlier text.

        A file that cannot be read is in the report's `failed`, and the rest go on. A file's key is its full path,
        unless `key` names the file or folder. `prune` removes the text of files that were deleted from a folder.
        """
        from agent_memory.documents.adding import add_files

        limits.keywords(options, KnowledgeOptions)
        return add_files(self._store, paths, options, prune=limits.flag(prune, "prune"))

    def save_procedure(
        self,
        name: str,
        steps: Iterable[str] = (),
        *,
        script: str | None = None,
        description: str = "",
        topic: str | None = None,
        sources: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Procedure:
        """Store how to do a task, as the next version of `name`. A script is kept as text and never run."""
        new = procedures.draft_procedure(name, steps, script, description)
        new = replace(
            new,
            topic=limits.optional_label(topic, "The topic"),
            sources=source_ids(sources),
            metadata=limits.metadata(metadata),
            agent=self.agent,
        )
        return save(self._store, "procedure", lambda record: procedures.put_procedure(record, new), new.sources)

    def edit_knowledge(self, id: str, **changes: Unpack[editing.KnowledgeChanges]) -> Knowledge:
        """Change a reference text, which keeps its place in its document. With new words it gets a new id."""
        return save(self._store, "text", lambda record: editing.edit_knowledge(record, id, changes), new=False)

    def edit_procedure(self, id: str, **changes: Unpack[editing.ProcedureChanges]) -> Procedure:
        """Store these changes as a procedure's next version. Editing an earlier version is a `ConflictError`."""
        return save(self._store, "procedure", lambda record: editing.edit_procedure(record, id, changes), new=False)

    def set_timezone(self, name: str) -> None:
        """Set the zone, such as "Europe/Paris", in which this user's dates are read and shown."""
        zone = limits.timezone(name)
        self._store.write(lambda record: record.state.set_timezone(zone))

    def learn(self, *, progress: Progress | None = None) -> "LearnReport":
        """Extract facts and episodes from the messages not yet learned from, and report what changed."""
        from agent_memory.learning.rounds import learn

        return learn(self._store, self._models, self._learning, progress)

    # Recalling

    def recall(
        self,
        query: str,
        *,
        k: int = 10,
        now: datetime | None = None,
        min_score: float = 0.0,
        store: bool = True,
        **filters: Unpack[Filters],
    ) -> Table[Hit]:
        """Return the best `k` memories that pass the `Filters` and score at least `min_score`, best first.

        Dates in the query are read against `now`. Tool results are found only with `roles=["tool"]`. With
        `store=False` the search is left out of `retrievals()`.
        """
        limits.count(k, "k", limits.K)
        asked = replace(question(query, now, Filter.of(**filters)), logged=limits.flag(store, "store"))
        with patience.unlimited():
            return Table(searching.recall(self._store, asked, k, limits.fraction(min_score, "min_score")))

    def context(
        self,
        query: str,
        *,
        max_tokens: int = 1000,
        now: datetime | None = None,
        k: int | None = None,
        recent: Sequence[MessageLike] = (),
        store: bool = True,
        **filters: Unpack[Filters],
    ) -> Context:
        """Return the memories that bear on a request, packed into `max_tokens`, for any prompt.

        `recent` is the turns that your prompt shows anyway: they help with a follow-up, and are not repeated.
        `store` and the `Filters` are those of `recall`.
        """
        limits.count(max_tokens, "max_tokens", limits.CONTEXT_TOKENS, least=0)
        if k is not None:
            limits.count(k, "k", limits.K)
        shown = to_messages(recent, "default")
        asked = replace(question(query, now, Filter.of(**filters)), logged=limits.flag(store, "store"))
        asked = replace(asked, recent=shown, exclude=frozenset(message.id for message in shown))
        return searching.context(self._store, asked, max_tokens, k)

    # Chatting

    def chain(self, session: str = "default") -> "MemoryChain":
        """Return the `ConversationalRetrievalChain` that `chat` runs."""
        llm = self._models.chat
        from agent_memory.chat.chain import MemoryChain

        return MemoryChain.of(self._store, session, llm, self._chat)

    def chat(self, text: str, *, session: str = "default", **options: Unpack[TurnOptions]) -> Reply:
        """Store the message, and answer it in one model call.

        The same `id`, or the same text while it is still unanswered, is a retry.
        """
        reply: Reply = self.chain(session).invoke(turns.inputs(text, options))["reply"]
        return reply

    async def achat(self, text: str, *, session: str = "default", **options: Unpack[TurnOptions]) -> Reply:
        chain = await in_thread(self.chain, session)
        reply: Reply = (await chain.ainvoke(turns.inputs(text, options)))["reply"]
        return reply

    def stream(self, text: str, *, session: str = "default", **options: Unpack[TurnOptions]) -> Stream:
        """As `chat`, but yield the reply's text as it arrives."""
        return Stream(self.chain(session), turns.inputs(text, options))

    def astream(self, text: str, *, session: str = "default", **options: Unpack[TurnOptions]) -> AsyncStream:
        return AsyncStream(lambda: self.chain(session), turns.inputs(text, options))

    def preview_chat(
        self,
        text: str,
        *,
        session: str = "default",
        where: Mapping[str, Any] | None = None,
        max_tokens: int | None = None,
        store: bool = False,
    ) -> ChatPreview:
        """Return what `chat` would show the model now, and call no model. With `store` the search is logged."""
        settings = self._chat if max_tokens is None else replace(self._chat, context_tokens=max_tokens)
        chosen, logged = Filter.of(where=where), limits.flag(store, "store")
        return turns.preview(self._store, text, session, chosen, settings, logged=logged)

    def context_of(self, reply_id: str) -> ReplyContext:
        """Return the memories that a reply was given, as the model saw them, or say why they are no longer known."""
        return contexts.context_of(self._store, reply_id)

    def short_term(self, session: str = "default") -> ShortTerm:
        """Return the summary and recent messages that the next `chat` would show the model."""
        return turns.short_term(self._store, session, self._chat.buffer_tokens)

    def summarise(self, session: str = "default") -> None:
        """Queue an update of the summary that `short_term` returns, as `chat` does after each turn."""
        self._store.update(turns.queue_summary, session)

    def clear_short_term(self, session: str = "default") -> None:
        """Start a session's buffer afresh. Its messages are kept, and can still be recalled."""
        self._store.update(turns.clear, session)

    # Reading

    def messages(
        self, session: str | None = None, *, limit: int | None = None, before: str | None = None
    ) -> Table[Message]:
        """Return messages in time order: all, or the last `limit` that come before the message id `before`."""
        return Table(self._store.read(reading.messages, session, limit, before))

    def sessions(self) -> Table[Session]:
        return Table(self._store.read(lambda record: record.messages.sessions()))

    def conversations(
        self, contains: str = "", *, session: str | None = None, limit: int = 50, before: str | None = None
    ) -> Table[Conversation]:
        """Return sessions, the most recently active first. For the next page, pass the last one's `cursor` as `before`.

        `contains` keeps those that have all of its words, in any case, in their name or in one message.
        """
        return Table(self._store.read(conversations.conversations, contains, limit, before, session))

    def transcript(
        self,
        session: str | None = None,
        *,
        around: str | None = None,
        at: datetime | str | None = None,
        before: str | None = None,
        after: str | None = None,
        limit: int = 50,
    ) -> Transcript:
        """Return a page of messages: the last ones, those `around` a message's id, or those beside a cursor.

        If the message is gone, the page is that of `session` around the time `at`, or else its end.
        """
        read = partial(conversations.transcript, around=around, at=at, before=before, after=after, limit=limit)
        return self._store.read(read, session)

    def agents(self) -> list[str]:
        """Return the names of the agents that have recorded anything that this handle sees."""
        return self._store.read(lambda record: record.agents())

    def facts(self, *, as_of: datetime | str | None = None) -> Table[Fact]:
        """Return the current facts, or those that were true at `as_of`, oldest first."""
        return Table(self._store.read(reading.facts, as_of))

    def all_facts(self, state: FactState | None = None, *, versions_of: str | None = None) -> Table[FactEntry]:
        """Return current, planned, ended and withdrawn facts, oldest first, each with its state and its origin."""
        return Table(self._store.read(reading.all_facts, state, versions_of))

    def history(self, fact_id: str) -> Table[Fact]:
        """Return every version of a fact, oldest first."""
        return Table(self._store.read(reading.history, fact_id))

    def knowledge(self, topic: str | None = None, *, key: str | None = None) -> Table[Knowledge]:
        return Table(self._store.read(knowledge.listed, topic, key))

    def procedures(self) -> Table[Procedure]:
        """Return the latest version of each procedure."""
        return Table(self._store.read(reading.procedures))

    def procedure(self, name: str, version: int | None = None) -> Procedure:
        """Return a procedure of the user's, or else of a shared memory that this handle names."""
        return reading.here_or_shared(self._store, lambda record: procedures.procedure(record, name, version))

    def procedure_versions(self, name: str) -> Table[Procedure]:
        """Return every version of the procedure that `procedure` finds, oldest first."""
        return Table(reading.here_or_shared(self._store, lambda record: reading.procedure_versions(record, name)))

    def episodes(self, *, since: datetime | str | None = None, until: datetime | str | None = None) -> Table[Episode]:
        """Return the summaries of the finished conversations that overlap a period."""
        return Table(self._store.read(reading.episodes, since, until))

    def entities(self) -> Table[Entity]:
        return Table(graph.entities(self.facts()))

    def relations(self, entity: str | None = None, *, as_of: datetime | str | None = None) -> Table[Relation]:
        """Return the graph's edges: all, or those to the neighbours of an entity given by name or alias."""
        return Table(graph.relations(self.facts(as_of=as_of), limits.optional_label(entity, "The entity")))

    def get(self, id: str) -> Message | Note:
        """Return the memory with this id, of whatever kind. It may be in a shared memory that this handle names."""
        return reading.here_or_shared(self._store, lambda record: reading.get(record, id))

    def status(self) -> Status:
        return self._store.read(reading.status, self._store)

    def record_usage(self, job: str, input_tokens: int, output_tokens: int) -> None:
        """Count in `status()` a model call that your app made for this user, under a `job` such as "chat"."""
        tokens = (
            limits.count(each, "A count of tokens", limits.TOKENS, least=0) for each in (input_tokens, output_tokens)
        )
        self._store.update(spending.add, limits.label(job, "The job"), *tokens)

    def revision(self) -> str:
        """Return a token that changes whenever any process changes this user's memory. It is cheap to poll."""
        return self._store.read(lambda record: record.state.version)

    def based_on(self, revision: str) -> Self:
        """Return a handle for storing what a model wrote from the memory as it stood at `revision()`.

        If something was forgotten or withdrawn since, it may be in the model's words. `add` then discards the replies,
        or stores them withdrawn, and storing a fact, a procedure or any other text raises `ConflictError`.
        """
        user = replace(self._store, since=staleness.parse(revision))
        return type(self)(self.id, user, self._models, self._chat, self._learning)

    def retrievals(self) -> Table[Retrieval]:
        """Return the latest calls of `recall` and `context`, by any process, oldest first."""
        return Table(self._store.read(reading.retrievals, self._store))

    @property
    def items(self) -> Items:
        """JSON values by namespace and key: what `MemoryStore` keeps for this user."""
        return Items(self._store)

    # Removing and moving

    def withdraw(self, id: str) -> Removal:
        """Keep a message, fact or procedure out of every search, prompt and later learning, without deleting it.

        A message takes its replies, and what rests on it. A fact or procedure takes the exchanges that it came from.
        """
        return self._store.update(withdrawal.withdraw_one, self._store, id)

    def withdrawn(self) -> Table[Message | Fact | Procedure]:
        """Return the withdrawn messages, and any withdrawn fact or procedure that came from none, oldest first."""
        return Table(self._store.read(withdrawal.withdrawn))

    def restore(self, id: str) -> Removal:
        """Undo a withdrawal, and return the ids of what came back."""
        return self._store.update(withdrawal.restore, id)

    def forget(self, id: str, *, dry_run: bool = False) -> Removal:
        """Remove a memory from every read and from the disk, with what it came from or what rests on it.

        A message takes its replies, which may repeat it. `dry_run` only reports what would go.
        """
        return self._store.update(erasure.forget, self._store, id, dry_run=dry_run)

    def preview_forget(
        self, id: str | None = None, *, session: str | None = None, key: str | None = None
    ) -> RemovalPreview:
        """Return in full what `forget`, `forget_session` or `forget_knowledge` would remove; with no name, `erase`."""
        return self._store.read(preview.preview, id, session, key)

    def forget_session(self, session: str, *, dry_run: bool = False) -> Removal:
        """Forget every message of a session."""
        return self._store.update(erasure.forget_session, self._store, session, dry_run=dry_run)

    def forget_knowledge(self, key: str, *, dry_run: bool = False) -> Removal:
        """Forget every section of the document with this key."""
        return self._store.update(erasure.forget_knowledge, self._store, key, dry_run=dry_run)

    def erase(self, *, dry_run: bool = False) -> Removal:
        """Remove this user from every read and from the disk. An agent's handle removes what that agent recorded."""
        return erasure.erase(self._store, dry_run=dry_run)

    def export(self, folder: str | PathLike[str]) -> Path:
        """Write the four layers as readable JSON: into a folder, or as one file if the name ends in `.json`."""
        from agent_memory.transfer.exporting import export

        return export(self._store, limits.path(folder, "The folder"))

    def import_from(
        self,
        path: str | PathLike[str],
        *,
        source_user: str | None = None,
        sessions: str | Iterable[str] | None = None,
        session_prefix: str | None = None,
        all_sessions: bool = False,
        progress: Progress | None = None,
    ) -> "ImportReport":
        """Read our own export or another tool's. If it holds several users, `source_user` says whose to take.

        Given a Redis or MongoDB URL, read LangChain's chat histories there. The session options say which are this
        user's.
        """
        from agent_memory.transfer.histories.address import is_url
        from agent_memory.transfer.histories.sessions import Choice, import_for_user
        from agent_memory.transfer.importing import import_from

        if is_url(path):
            choice = Choice(source_user if sessions is None else sessions, session_prefix)
            return import_for_user(self._store, path, choice, all_sessions=all_sessions, progress=progress)
        if all_sessions or Choice(sessions, session_prefix).made:
            raise InvalidInputError("Sessions can be chosen only from a Redis or MongoDB URL. Nothing was changed.")
        return import_from(self._store, limits.path(path, "The source"), source_user, progress)

    aadd = twin(add)
    aremember = twin(remember)
    aretract = twin(retract)
    acorrect = twin(correct)
    apin = twin(pin)
    aadd_knowledge: Callable[..., Awaitable[Any]] = twin(add_knowledge)
    aadd_files = twin(add_files)
    asave_procedure = twin(save_procedure)
    aset_timezone = twin(set_timezone)
    alearn = twin(learn)
    arecall = twin(recall)
    acontext = twin(context)
    achain = twin(chain)
    ashort_term = twin(short_term)
    aclear_short_term = twin(clear_short_term)
    amessages = twin(messages)
    asessions = twin(sessions)
    aagents = twin(agents)
    afacts = twin(facts)
    ahistory = twin(history)
    aknowledge = twin(knowledge)
    aprocedures = twin(procedures)
    aprocedure = twin(procedure)
    aepisodes = twin(episodes)
    aentities = twin(entities)
    arelations = twin(relations)
    aget = twin(get)
    astatus = twin(status)
    arecord_usage = twin(record_usage)
    arevision = twin(revision)
    asummarise = twin(summarise)
    aretrievals = twin(retrievals)
    awithdraw = twin(withdraw)
    awithdrawn = twin(withdrawn)
    arestore = twin(restore)
    aforget = twin(forget)
    aforget_session = twin(forget_session)
    aforget_knowledge = twin(forget_knowledge)
    aerase = twin(erase)
    aexport = twin(export)
    aimport_from = twin(import_from)
    aedit_knowledge = twin(edit_knowledge)
    aedit_procedure = twin(edit_procedure)
    apreview_chat = twin(preview_chat)
    acontext_of = twin(context_of)
    aconversations = twin(conversations)
    atranscript = twin(transcript)
    aall_facts = twin(all_facts)
    aprocedure_versions = twin(procedure_versions)
    apreview_forget = twin(preview_forget)
