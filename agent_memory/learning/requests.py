"""A user's request not to have something remembered: what it means, and which facts of the same message stay."""

from collections.abc import Sequence
from dataclasses import replace

from agent_memory.language import claims, secrets
from agent_memory.language.text import terms
from agent_memory.learning import comparing, opinions
from agent_memory.learning.batches import Batch
from agent_memory.learning.known import facts_by_id
from agent_memory.learning.quotes import holds
from agent_memory.learning.reconciling import Request, Spared, Verdict
from agent_memory.learning.report import Dropped
from agent_memory.operations import UserStore, searching
from agent_memory.records import Fact, Message
from agent_memory.storage import Record

_SEARCHED = 20
_MOST = 5
"""Words that are in more messages than this do not point at anything."""


def resolve(user: UserStore, verdict: Verdict, batch: Batch, known: Sequence[Fact]) -> None:
    """Add to a verdict the ids that its requests mean."""
    new = [change.fact for change in verdict.changes if change.stated]
    for request in verdict.requests:
        verdict.withdrawals += (ids := _meant(user, request, batch, known, new))
        if not ids:
            verdict.dropped.append(Dropped(secrets.mask(request.words), "unknown fact"))
    if verdict.withdrawals:
        verdict.spared = _spared(user, verdict, new)


def _spared(user: UserStore, verdict: Verdict, new: Sequence[Fact]) -> list[Spared]:
    """Return the facts that rest on other clauses of the withdrawn messages than those that say what is unwanted."""
    stored, contents = user.read(_facts_and_words, verdict.withdrawals)
    named = [fact for fact in stored if fact.id in verdict.withdrawals]
    # The model may name a fact in its own words, which are not those of the message.
    named += filter(None, (comparing.named(each.words, [(f.text, f) for f in new]) for each in verdict.requests))
    unwanted = [request.words for request in verdict.requests]
    unwanted += [fact.quote for fact in named if fact.quote and len(claims.scopes(fact.quote)) == 1]
    facts = [fact for fact in (*stored, *new) if fact not in named]
    words = {word for text in unwanted for word in claims.words(text) or terms(text)}
    spared = []
    for source, content in contents.items():
        said = secrets.mask(content)
        clauses = [said[start:end].strip() for start, end in claims.scopes(said)]
        meant = [clause for clause in clauses if _tells(clause, words)]
        others = [clause for clause in clauses if clause not in meant]
        # "I have a gambling debt" also withdraws "gambling", though the user spoke only of the debt.
        withdrawn = frozenset(words | (claims.words(" ".join(meant)) - claims.words(" ".join(others))))
        for fact in facts if meant else ():
            if source not in fact.sources or _tells(fact.text, withdrawn):
                continue
            if not (quote := _own_quote(fact, others, withdrawn)):
                continue
            # "I owe the casino 20k" tells of the debt in other words. A need is too costly to lose on a likeness.
            if opinions.is_need(fact.text) or (opinions.nearness(user, fact.text, meant) or 0) < opinions.NEAR:
                spared.append(Spared(fact.text, source, quote, withdrawn))
    return spared


def _facts_and_words(record: Record, withdrawals: Sequence[str]) -> tuple[list[Fact], dict[str, str]]:
    """Return all facts, and what the user said in the messages that are to be withdrawn or that such a fact cites."""
    stored = record.notes.all(Fact)
    sources = [source for fact in stored if fact.id in withdrawals for source in fact.sources]
    messages = record.messages.get([*withdrawals, *sources]).values()
    return stored, {message.id: message.content for message in messages if message.role == "user"}


def _messages_and_facts(record: Record, ids: Sequence[str]) -> tuple[list[Message], list[Fact]]:
    return list(record.messages.get(ids).values()), facts_by_id(record, ids)


def _meant(user: UserStore, request: Request, batch: Batch, known: Sequence[Fact], new: Sequence[Fact]) -> list[str]:
    """Return the ids of the messages and facts to withdraw. `new` holds the facts of the same answer."""
    asking, wanted = request.quote.line, claims.words(request.words) or set(terms(request.words))
    if not wanted:
        return []
    hits = searching.look_up(user, request.words, ["message", "fact"], _SEARCHED)
    messages, facts = user.read(_messages_and_facts, [*(hit.id for hit in hits), *(line.id for line in batch.lines)])
    earlier = {m.id: secrets.mask(m.content) for m in messages if m.role == "user" and m.at <= asking.at}
    earlier |= {f.id: f.text for f in (*known, *facts)}
    for later in batch.around(asking)[1]:
        earlier.pop(later.id, None)
    earlier[asking.id] = asking.text[: request.quote.start] + "\n" + asking.text[request.quote.end :]

    found = [memory_id for memory_id, text in earlier.items() if holds(text, request.words)]
    if fact := comparing.named(request.words, [(fact.text, fact) for fact in new]):
        found += fact.sources
    if not set(found) - {asking.id}:
        # The model cannot see an old message, so it may only have the user's words for it: "the therapist thing".
        shares = {key: len(claims.shared(wanted, terms(text))) for key, text in earlier.items()}
        most = max(len(wanted) / 2, *shares.values())
        found += [key for key, share in shares.items() if share == most]
    if not found or len({message.id for message in messages}.intersection(found)) > _MOST * len(wanted):
        return []
    # The request, or the reply to it, often names the very thing.
    exchange = " ".join([asking.text, *(line.text for line in batch.around(asking)[1][:1] if line.role != "user")])
    return list(dict.fromkeys([*found, *([asking.id] if claims.shared(wanted, terms(exchange)) else [])]))


def _tells(text: str, words: set[str] | frozenset[str]) -> bool:
    return bool(claims.shared(words, terms(text)))


def _own_quote(fact: Fact, clauses: Sequence[str], withdrawn: frozenset[str]) -> str | None:
    """Return a fact's quote if it lies in these clauses. If the model quoted more, return the clause that it meant."""
    if fact.quote and not _tells(fact.quote, withdrawn) and holds(" and ".join(clauses), fact.quote):
        return fact.quote
    own = claims.words(fact.text)
    shares = {clause: len(claims.shared(own, claims.words(clause))) for clause in clauses}
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and 2 * shares[best] >= max(len(own), 1) else None


def spare(record: Record, spared: Sequence[Spared]) -> None:
    """Let facts outlast the withdrawal of their sources, which must follow in the same transaction."""
    for each in spared:
        for fact in record.notes.with_text(Fact, each.text):
            if each.source in fact.sources:
                record.notes.put([_marked(fact, each)])


def _marked(fact: Fact, spared: Spared) -> Fact:
    def clean(*labels: str | None) -> bool:
        return not _tells(" ".join(filter(None, labels)), spared.withdrawn)

    return replace(
        fact,
        mentions=tuple(
            replace(m, outlasts=tuple(s for s in m.sources if s == spared.source or s in m.outlasts))
            for m in fact.mentions
        ),
        quote=fact.quote if clean(fact.quote) else spared.quote,
        topic=fact.topic if clean(fact.topic) else None,
        situations=tuple(filter(clean, fact.situations)),
        entities=tuple(entity for entity in fact.entities if clean(entity.name, *entity.aliases)),
        relations=tuple(r for r in fact.relations if clean(r.subject, r.predicate, r.object)),
    )
