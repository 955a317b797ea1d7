"""Making records of what a model wrote: facts and their later versions, procedures, and episodes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta, tzinfo

from agent_memory.language import claims
from agent_memory.language.dates import periods
from agent_memory.language.text import fold, terms
from agent_memory.language.tokens import clip
from agent_memory.learning import batches, checks
from agent_memory.learning.answer import Proposal
from agent_memory.learning.batches import Batch, Line
from agent_memory.learning.quotes import Quote
from agent_memory.operations.notes.facts import draft
from agent_memory.operations.notes.procedures import draft_procedure
from agent_memory.records import USER, Entity, Episode, Fact, Mention, Message, Procedure, Triple, limits, timeline

_LABEL_CHARACTERS = 100
_THE_USER = {"user", "the user", "i", "me", "myself"}
_LONG_AGO = timedelta(days=365)
SUMMARY_TOKENS = 200
_QUOTED_LINES = 4


def moment(proposal: Proposal, quote: Quote, zone: tzinfo) -> datetime | None:
    """Return the model's date as a time: the start of that day, or when it was said if that is the day."""
    if not (day := checks.day_of(proposal)):
        return None
    said_at = quote.line.at
    return said_at if day == said_at.astimezone(zone).date() else datetime.combine(day, time(), zone).astimezone(UTC)


def fact(proposal: Proposal, quotes: Sequence[Quote], batch: Batch, zone: tzinfo) -> Fact:
    """A lasting state is true from its date. Anything else is known from when it was said, whenever it happens."""
    quote, lasting = quotes[0], proposal.kind == "lasting"
    dated = moment(proposal, quote, zone)
    first, *later = {each.line.id: each.line for each in quotes}.values()
    start = dated if dated and lasting else first.at
    # One for each message, so that a version that was stated between two of them can find its place.
    mentions = Mention(start, first.at, (first.id,)), *(Mention(max(start, n.at), n.at, (n.id,)) for n in later)
    new = replace(
        draft(proposal.text, mentions[0]),
        mentions=mentions,
        sources=timeline.sources_of(mentions),
        quote=quote.text[: checks.LONGEST_TEXT],
        standing=lasting,
        passing=proposal.kind == "passing",
        happens_at=None if lasting else dated,
    )
    return _labelled(new, proposal, [*batch.around(quote.line)[0], quote.line], checks.codes(batch.lines))


def _labelled(new: Fact, proposal: Proposal, lines: Sequence[Line], codes: frozenset[str]) -> Fact:
    said = set(terms(" ".join([new.text, *(f"{line.name or ''} {line.text}" for line in lines)])))

    def label(text: str) -> str:
        return "" if checks.holds_secret(text, codes) else " ".join(text[:_LABEL_CHARACTERS].split())

    def name(text: str) -> str:
        if fold(text) in _THE_USER:
            return USER
        words = set(terms(text)) - {USER}
        return label(text) if words and claims.shared(words, said) == words else ""

    entities = (
        Entity(name(e.name), label(e.type) or None, tuple(filter(None, dict.fromkeys(map(name, e.aliases)))))
        for e in proposal.entities
    )
    triples = (parts for parts in proposal.relations if len(parts) == 3)
    relations = (Triple(name(subject), label(predicate), name(target)) for subject, predicate, target in triples)
    return replace(
        new,
        topic=label(proposal.topic) or None,
        situations=tuple(filter(None, dict.fromkeys(map(label, proposal.situations)))),
        entities=tuple(dict.fromkeys(entity for entity in entities if entity.name)),
        relations=tuple(dict.fromkeys(r for r in relations if r.subject and r.predicate and r.object)),
    )


def procedure(proposal: Proposal, quote: Quote, batch: Batch) -> Procedure | None:
    """Return the procedure that a user explained from the quote on, if each of its steps draws on their words."""
    codes = checks.codes(batch.lines)
    name = checks.masked(proposal.text, codes)[: limits.LABEL].strip()
    steps = [checks.masked(step, codes) for step in proposal.steps if step]
    rest = [quote.line, *(line for line in batch.around(quote.line)[1] if line.role == "user")]
    # Nobody can tell by its words whether a script does the same, so only the user's very text will do.
    code = "".join(proposal.script.split())
    scripted = [line for line in rest if code and code in "".join(line.text.split())][:1]
    behind = [_source(step, rest) for step in steps]
    if not (name and (steps or scripted)) or None in behind:
        return None
    lines = [line for line in rest if line in (quote.line, *scripted, *behind)]
    if steps and not checks.summarises("\n".join(steps), lines):
        return None
    made = draft_procedure(name, steps, proposal.script if scripted else None, "")
    return replace(made, at=lines[-1].at, sources=tuple(dict.fromkeys(line.id for line in lines)))


def _source(step: str, lines: Sequence[Line]) -> Line | None:
    return next((line for line in lines if claims.shared(terms(step), terms(line.text))), None)


def is_event(fact: Fact) -> bool:
    """One that no model has judged is taken for an event if it names a day."""
    if fact.happens_at or fact.standing:
        return not fact.standing
    return bool(claims.calendar(fact.text)) or any(period.days == 1 for period in periods(fact.text, fact.at.date()))


def is_history(new: Fact, old: Fact) -> bool:
    """Whether `new` tells of something that was over long before a state was known to hold."""
    return bool(new.happens_at and not is_event(old) and new.happens_at < old.at - _LONG_AGO)


def takes_over(new: Fact, old: Fact, mention: Mention) -> datetime:
    """Return when `new` ends `old`. A state holds until the date of its change; a plan that is put off ends at once.

    Of two statements about the present, the later one holds, however far back it dates the change.
    """
    if mention.said_at < max(m.said_at for m in old.mentions):
        return min(mention.at, old.mentions[-1].at)
    at = max(mention.at, new.happens_at or mention.at)
    if _planned(old) or is_event(old) or old.passing:
        at = min(at, max(old.at, mention.said_at))
    return max(at, old.mentions[-1].at)


def succeeding(new: Fact, old: Fact) -> Fact:
    """Return `new` as another version of `old`, with what the app set on that."""
    mentions = tuple(replace(mention, at=takes_over(new, old, mention)) for mention in new.mentions)
    return replace(
        new,
        at=mentions[0].at,
        mentions=mentions,
        line=old.line,
        key=old.key,
        topic=old.topic or new.topic,
        pinned=old.pinned,
        expires_at=old.expires_at,
    )


def _planned(fact: Fact) -> bool:
    return fact.at > fact.mentions[0].said_at


def repeated(old: Fact, again: Fact) -> Fact:
    """Return `old` with the sources of `again`, and with what only that one knows."""
    # Saying a plan again does not bring it forward.
    mentions = (replace(m, at=max(m.said_at, old.at) if _planned(old) else m.said_at) for m in again.mentions)
    # What the app stored is not a model's to call short-lived.
    judged = again if old.standing is None and again.standing else old
    return replace(
        old,
        mentions=(*old.mentions, *(m for m in mentions if not set(m.sources) <= set(old.sources))),
        quote=old.quote or again.quote,
        standing=judged.standing,
        happens_at=old.happens_at or again.happens_at,
        situations=old.situations or again.situations,
        entities=old.entities or again.entities,
        relations=old.relations or again.relations,
    )


def part_of(old: Fact, text: str) -> Fact:
    """Return one claim of a compound fact as a fact of its own, with the same dates, sources and pin."""
    fact_id, words = timeline.new_id("fact"), claims.words(text)
    return replace(
        old,
        id=fact_id,
        line=fact_id,
        text=text,
        key=None,
        until=None,
        superseded_by=None,
        entities=tuple(entity for entity in old.entities if claims.words(entity.name) <= words),
        relations=tuple(relation for relation in old.relations if claims.words(relation.object) <= words),
    )


def episode(messages: Sequence[Message], lines: Sequence[Line], summary: str) -> Episode | None:
    """Return a conversation's episode. Where the summary is missing or made up, quotations stand in for it."""
    if not lines:
        return None
    summary = clip(summary, SUMMARY_TOKENS)
    text = summary if checks.summarises(summary, lines) else _quotations(lines)
    sources = tuple(dict.fromkeys(line.id for line in lines))
    return Episode(timeline.new_id("episode"), text, messages[0].at, messages[-1].at, messages[0].session, sources)


def _quotations(lines: Sequence[Line]) -> str:
    said = [line for line in lines if line.role == "user"] or lines
    longest = sorted(said, key=lambda line: -line.tokens)[:_QUOTED_LINES]
    return " ".join(_quotation(line) for line in said if line in longest)


def _quotation(line: Line) -> str:
    speaker = line.name or f"The {line.role}"
    words = batches.ends(" ".join(line.text.split()), SUMMARY_TOKENS // _QUOTED_LINES)
    return f'{speaker} said: "{words}"'
