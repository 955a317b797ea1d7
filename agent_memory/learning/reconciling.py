"""From the model's answer to the changes that we accept. Nothing here touches the record."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo

from agent_memory.language import claims
from agent_memory.language.identify import understands
from agent_memory.language.requests import in_first_person
from agent_memory.learning import checks, comparing, drafting, opinions, prompt
from agent_memory.learning.answer import Answer, Proposal
from agent_memory.learning.batches import Batch, Line
from agent_memory.learning.opinions import FAR, NEAR, Measure, SecondOpinion
from agent_memory.learning.quotes import Quote, QuoteFinder, plain
from agent_memory.learning.report import Doubt, Dropped, Quoted, Reason
from agent_memory.records import Fact, Procedure

_CARELESS = 3
"""An answer with this many plain mistakes, if they are over a third of it, gets no benefit of the doubt."""
_BORNE_OUT = 0.75


@dataclass(frozen=True)
class Change:
    """A fact to state, or only to end others with. It refers by id to known facts, and to earlier changes'."""

    fact: Fact
    repeats: str | None = None
    replaces: tuple[str, ...] = ()
    stated: bool = True
    said: str = ""
    """The claim and the user's words for it."""


@dataclass(frozen=True)
class Request:
    """The user's request, in the `quote`, not to have some `words` remembered."""

    quote: Quote
    words: str


@dataclass(frozen=True)
class Spared:
    """The fact with this `text` stays when its `source` is withdrawn. It must not keep the `withdrawn` words."""

    text: str
    source: str
    quote: str
    withdrawn: frozenset[str]


@dataclass
class Verdict:
    changes: list[Change] = field(default_factory=list)
    procedures: list[Procedure] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    withdrawals: list[str] = field(default_factory=list)
    """The ids that the requests turned out to mean."""
    spared: list[Spared] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    quoted: list[Quoted] = field(default_factory=list)
    reached: list[Line] = field(default_factory=list)
    """The lines that the model quoted, in the order in which it took them up."""


class Reconciler:
    """Decides what to keep of one answer. `known` holds the facts that the model was shown."""

    def __init__(self, batch: Batch, known: Sequence[Fact], zone: tzinfo, nearness: Measure) -> None:
        self._batch, self._known, self._zone, self._nearness = batch, known, zone, nearness
        self._facts = [(text, fact) for fact in known for text in {fact.text, prompt.shown(fact)}]
        self._codes = checks.codes([*batch.lines, *(line for excerpt in batch.excerpts for line in excerpt.before)])
        self._verdict, self._opinions, self._careless = Verdict(), SecondOpinion(), False
        self._claimed: set[tuple[str, str]] = set()

    def verdict(self, answer: Answer) -> Verdict:
        citable, settled = QuoteFinder(self._batch.citable), QuoteFinder(list(self._batch.settled))
        found = {proposal: citable.find(proposal.quote) for proposal in dict.fromkeys(answer.facts)}
        # A model that is asked about the rest of a batch often starts again from the top.
        found = {p: quotes for p, quotes in found.items() if quotes or not settled.find(p.quote)}
        self._verdict.reached = [quotes[0].line for quotes in found.values() if quotes]
        own = {p: [quote for quote in quotes if not self._opinions.someone_elses(quote)] for p, quotes in found.items()}
        mistakes = answer.repetitions + sum(map(self._is_mistake, own, own.values()))
        self._careless = mistakes >= _CARELESS and 3 * mistakes > len(answer.facts)
        for proposal, quotes in own.items():
            if not quotes:
                self._drop(proposal, "someone else's" if found[proposal] else "no quote")
            elif reason := self._take(proposal, quotes):
                self._drop(proposal, reason)
        return self._verdict

    def _is_mistake(self, proposal: Proposal, quotes: list[Quote]) -> bool:
        """Whether a proposal has no quote in the user's own voice, or takes a request for a fact."""
        return not quotes or (proposal.kind not in ("forget", "procedure") and self._opinions.only_requests(quotes[0]))

    def _drop(self, proposal: Proposal, reason: Reason) -> None:
        text = checks.masked(proposal.text or proposal.quote, self._codes)
        self._verdict.dropped.append(Dropped(text, reason, "procedure" if proposal.kind == "procedure" else "fact"))

    def _take(self, proposal: Proposal, quotes: list[Quote]) -> Reason | None:
        """Add a proposal to the verdict, or return why not."""
        if self._careless and self._opinions.someone_elses(quotes[0], careless=True):
            return "someone else's"
        if proposal.kind == "forget":
            if not self._opinions.may_ask_to_forget(quotes[-1], careless=self._careless):
                return "not asked"
            self._verdict.requests.append(Request(quotes[-1], proposal.text))
        elif proposal.kind == "procedure":
            if not (procedure := drafting.procedure(proposal, quotes[0], self._batch)):
                return "unsupported"
            self._verdict.procedures.append(procedure)
        elif checks.holds_secret(proposal.text, self._codes):
            return "secret"
        else:
            quotes = quotes[-1:] if proposal.kind == "ended" else _alike(quotes, proposal)
            if reason := self._empty(quotes[0]):
                return reason
            return self._end(proposal, quotes[0]) if proposal.kind == "ended" else self._state(proposal, quotes)
        return None

    def _empty(self, quote: Quote) -> Reason | None:
        """A capable model may find a fact where the classifier sees none, though not in an impersonal question."""
        if not self._opinions.tells_nothing(quote):
            return None
        if quote.asks and (self._careless or not in_first_person(quote.sentence.text)):
            return "question"
        return "no statement" if self._careless else None

    def _end(self, proposal: Proposal, quote: Quote) -> Reason | None:
        if not (named := self._named([proposal.text, *proposal.replaces])):
            return "unknown fact"
        said = quote.clause.text
        if not (named := [old for old in named if not comparing.restates(said, old.text)]):
            return "unsupported"
        reworded = Proposal(text=said[: checks.LONGEST_TEXT], date=proposal.date, topic=proposal.topic)
        ending = drafting.fact(reworded, [quote], self._batch, self._zone)
        # In "I sold it", the link is in what came before.
        lead = " ".join([*(line.text for line in self._batch.around(quote.line)[0][-1:]), quote.line.text])
        if not (ended := self._ended(ending, named, quote, lead)):
            return "unrelated"
        self._verdict.changes.append(Change(ending, replaces=ended, stated=False, said=said))
        return None

    def _state(self, proposal: Proposal, quotes: list[Quote]) -> Reason | None:
        quote, given = quotes[0], proposal.text
        if (plain(given), quote.line.id) in self._claimed:
            return None
        self._claimed.add((plain(given), quote.line.id))
        same, named = next(iter(self._named([proposal.repeats])), None), self._named(proposal.replaces)
        if doubt := self._doubt(proposal, quote, same, named):
            whole = (
                doubt in ("subject", "negation") or not claims.words(quote.text) or claims.negates(quote.clause.text)
            )
            quotes[0] = quote = quote.clause if whole else quote
            if checks.holds_secret(quote.text, self._codes):
                return "secret"
            if quote.asks and (quote.start == quote.clause.start or not in_first_person(quote.text)):
                return "question"
            kept = proposal.model_dump(include={"kind", "topic", "entities"})
            proposal = Proposal(text=self._own_words(quote), date=str(checks.day_of(proposal) or ""), **kept)
            self._verdict.quoted.append(Quoted(checks.masked(given, self._codes), proposal.text, doubt))
        new = drafting.fact(proposal, quotes, self._batch, self._zone)
        # "Got laid off" sounds passing, but what changes a known fact lasts.
        certain = named and new.standing and not self._careless
        if not certain and self._opinions.disputes(proposal.kind, new.text, quote, careless=self._careless):
            # A context then judges it by its words, as it would the message if no model had read that.
            new = replace(new, standing=None, passing=False)
        if same and _differs(new, same):
            named.append(same)
            same = None
        elif same and (doubt == "negation" or comparing.adds(new.text, quote.text, same.text)):
            same = None
        named = list({old.id: old for old in named if old is not same}.values())
        if len(ended := self._ended(new, named, quote, quote.clause.text)) < len(named):
            self._verdict.dropped.append(Dropped(new.text, "unrelated", "replacement"))
        said = f"{new.text}\n{quote.clause.text}"
        self._verdict.changes.append(Change(new, same.id if same else None, ended, said=said))
        self._facts += [(text, new) for text in {given, new.text}]
        return None

    def _doubt(self, proposal: Proposal, quote: Quote, same: Fact | None, named: list[Fact]) -> Doubt | None:
        """Return why the user's own words must stand in for the model's text, if they must."""
        text, replaced = proposal.text, [*named, same] if same else named
        if doubt := checks.doubt(proposal, quote, self._batch, self._known, replaced, self._zone):
            return doubt
        if same and plain(text) == plain(same.text):
            return "number" if _moves_on(quote, same) else None
        share = checks.borne_out(text, quote, self._batch)
        if self._careless:
            return "unsupported" if share < _BORNE_OUT else None
        if share or replaced or not understands(quote.sentence.text) or not understands(text):
            return None
        near = self._nearness(text, [quote.text, quote.sentence.text])
        invented = self._opinions.is_chatter(quote) and opinions.is_need(text) if near is None else near < FAR
        return "unsupported" if invented else None

    def _own_words(self, quote: Quote) -> str:
        speakers = {line.name for line in self._batch.lines if line.role == "user"}
        lead = f"{quote.line.name}: " if quote.line.name and len(speakers) > 1 else ""
        return (lead + quote.text)[: checks.LONGEST_TEXT]

    def _named(self, texts: Sequence[str]) -> list[Fact]:
        found = (comparing.named(text, self._facts) for text in texts)
        return list({fact.id: fact for fact in found if fact}.values())

    def _ended(self, new: Fact, named: Sequence[Fact], quote: Quote, said: str) -> tuple[str, ...]:
        """The model's word is enough to end an ordinary fact. Where a mistake would cost more, a link must be seen."""
        named = [old for old in named if _can_end(new, old, quote, said)]
        linked = [old for old in named if comparing.linked(said, new, old, quote.line.name or "")]

        def ends(old: Fact) -> bool:
            if new.passing and not old.passing:
                return old in linked and not old.standing and not old.pinned
            need, topic = opinions.is_need(old.text), comparing.same_topic(new, old)
            near = self._nearness(old.text, [new.text, said])
            # "Uses Linux" shares a word with "Uses a wheelchair", so a need ends only where the meaning is near too.
            if near is not None and (near >= NEAR or (need and not topic and understands(said))):
                return near >= NEAR
            doubtful = self._careless or linked or topic is False or self._opinions.is_chatter(quote)
            costly = old.pinned or (need and self._opinions.tells_of_something_else(quote))
            return old in linked or not (doubtful or costly)

        return tuple(old.id for old in named if ends(old))


def _can_end(new: Fact, old: Fact, quote: Quote, said: str) -> bool:
    same_words = quote.line.id in old.sources and old.quote and old.quote in quote.text
    unclear = comparing.remainder(old.text, f"{new.text}\n{said}") is None
    return not (same_words or unclear or drafting.is_history(new, old))


def _alike(quotes: list[Quote], proposal: Proposal) -> list[Quote]:
    """Of the messages that have the words, keep those in which one speaker says the same with them."""
    agreeing = [quote for quote in quotes if not claims.disagree(proposal.text, quote.clause.text)] or quotes[:1]
    words = claims.words(proposal.text)
    best = max(agreeing, key=lambda q: len(claims.shared(words, claims.words(f"{q.line.name or ''} {q.line.text}"))))
    return [
        quote
        for quote in agreeing
        if (quote.line.name, plain(quote.clause.text)) == (best.line.name, plain(best.clause.text))
    ]


def _moves_on(quote: Quote, known: Fact) -> bool:
    """Whether the user gave another value, though the model copied the old one."""
    said = quote.clause.text
    if known.happens_at and claims.calendar(said) and not claims.calendar(known.text):
        return bool(claims.calendar(known.quote or "")) and comparing.changes(said, known.quote or "")
    return comparing.changes(said, known.text)


def _differs(new: Fact, known: Fact) -> bool:
    moved = new.happens_at and known.happens_at and abs(new.happens_at - known.happens_at).days
    return bool(moved) or comparing.changes(new.text, known.text)
