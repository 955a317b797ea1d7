"""Writing accepted changes to the record, within the caller's transaction."""

from collections import Counter
from dataclasses import replace

from agent_memory.learning import comparing, drafting, requests
from agent_memory.learning.reconciling import Change, Verdict
from agent_memory.learning.report import Dropped, Tally
from agent_memory.operations import vectors
from agent_memory.operations.notes import facts, lineage, procedures
from agent_memory.operations.removal import withdrawal
from agent_memory.records import Episode, Fact, Procedure
from agent_memory.runtime import clock
from agent_memory.storage import Queue, Record


def store(record: Record, verdict: Verdict, *, common_facts: bool) -> Tally:
    """Store what was learned as the record's agent's. With `common_facts`, the lasting facts are every agent's."""
    stored = Tally(dropped=list(verdict.dropped), quoted=list(verdict.quoted))
    stored_as: dict[str, str] = {}

    def now(fact_id: str | None) -> Fact | None:
        """The app may have retracted or replaced a fact while the model wrote."""
        return _fact(record, stored_as.get(fact_id or "", fact_id))

    old_news = _old_news(record, verdict.changes)
    for change in verdict.changes:
        replaced = [old for old in map(now, change.replaces) if old]
        agent = None if common_facts and (change.fact.standing or not change.stated) else record.agent
        # What an agent noted of its messages stays with it, even if the fact does not.
        about = lineage.inherited(record, change.fact) if agent == record.agent else {}
        new = replace(change.fact, agent=agent, metadata=about)
        for old in replaced:
            _keep_remainder(record, old, verdict.changes, change, old.agent or agent, stored)
        if same := now(old_news.get(change.fact.id)):
            replaced = []
        stored_as[change.fact.id] = _apply(
            record, replace(change, fact=new), same or now(change.repeats), replaced, stored
        ).id
    for procedure in verdict.procedures:
        _put_procedure(record, replace(procedure, agent=record.agent), stored)
    Queue(record).count_doubts(
        dropped=Counter(each.reason for each in stored.dropped), quoted=Counter(each.reason for each in stored.quoted)
    )
    return stored


def _fact(record: Record, fact_id: str | None) -> Fact | None:
    found = record.notes.get([fact_id]).get(fact_id) if fact_id else None
    return facts.as_seen(record, found) if isinstance(found, Fact) else None


def _old_news(record: Record, changes: list[Change]) -> dict[str, str]:
    """Map new facts to those that they only reword, and must not revive: ones that have ended since they were said."""
    stated = [change.fact for change in changes if change.stated]
    arrived = Queue(record).arrivals([new.sources[0] for new in stated])
    found: dict[str, str] = {}
    for old in facts.every(record) if stated else ():
        if not old.until:
            continue
        # We are told of a planned change before it happens.
        heir = _fact(record, old.superseded_by)
        ended = min(old.until, heir.mentions[0].said_at if heir else clock.now())
        likeness = {new: comparing.likeness(new, old) for new in stated if new.mentions[-1].said_at < ended}
        same = [new for new, share in likeness.items() if share > 0.5 and not comparing.changes(new.text, old.text)]
        # The app or a tool may have stored it from this very message, in words of its own.
        drawn = [new for new in likeness if not old.quote and arrived[new.sources[0]] <= old.learned_at]
        if best := max(drawn, key=likeness.__getitem__, default=None):
            alone = set(best.sources) <= set(old.sources) and sum(new.sources == best.sources for new in stated) == 1
            if likeness[best] >= 1 / 3 or (alone and not comparing.changes(best.text, old.text)):
                same.append(best)
        found |= {new.id: old.id for new in same}
    return found


def _keep_remainder(
    record: Record, old: Fact, changes: list[Change], change: Change, agent: str | None, stored: Tally
) -> None:
    """Give the claims of a compound fact that nothing in this answer ends a place of their own."""
    if old.until or change.fact.mentions[0].said_at < old.mentions[-1].said_at:
        return
    said = "\n".join(each.said for each in changes if each is change or old.id in each.replaces)
    for text in comparing.remainder(old.text, said) or ():
        part = facts.state(record, replace(drafting.part_of(old, text), agent=agent))
        stored.added[part.id] = part


def _apply(record: Record, change: Change, same: Fact | None, replaced: list[Fact], stored: Tally) -> Fact:
    new = change.fact
    # Two facts from one message may both end an old one, but neither ends the other.
    heirless = [old for old in replaced if not _has_heir(record, old, new)]
    heir_of = max(heirless, key=lambda old: (old.pinned, old.key is not None), default=None)
    before = {old.id: old for old in replaced}
    if change.stated and (common := _known_to_all(record, new, same)):
        new = stored.repeated[common.id] = common  # It must not come to cite this agent's message.
    elif change.stated:
        if same:
            new = replace(drafting.repeated(same, new), metadata=same.metadata | new.metadata)
        elif heir_of:
            new = replace(drafting.succeeding(new, heir_of), pinned=any(old.pinned for old in heirless))
        # Learning what the app stored with a ttl must not make it permanent.
        if expiries := [twin.expires_at for twin in record.notes.with_text(Fact, new.text) if twin.expires_at]:
            new = replace(new, expires_at=max(expiries))
        before |= {fact.id: fact for fact in facts.timeline_of(record, new.line)}
        drafted, new = new.learned_at, facts.state(record, new)
        (stored.repeated if new.id in before or new.learned_at < drafted else stored.added)[new.id] = new

    mention = change.fact.mentions[0]
    for old in heirless:
        if old.line != new.line and mention.said_at >= old.mentions[-1].said_at:
            at, agent = drafting.takes_over(change.fact, old, mention), change.fact.agent
            if agent and not old.agent:
                facts.close_for(record, agent, old, at, by=change.fact.sources)
            else:
                facts.close(record, old, at, by=change.fact.sources)
    seen = (fact for line in {old.line for old in before.values()} for fact in facts.timeline_of(record, line))
    for after in seen:
        if after.id in before and after.until and not before[after.id].until:
            stored.superseded[after.id] = after
    return new


def _known_to_all(record: Record, new: Fact, same: Fact | None) -> Fact | None:
    """Return the common fact that an agent's new one only repeats."""
    if not new.agent:
        return None
    twins = (facts.as_seen(record, twin) for twin in record.notes.with_text(Fact, new.text))
    same = same or next((twin for twin in twins if not twin.until), None)
    return same if same and not same.agent else None


def withdraw(record: Record, verdict: Verdict, stored: Tally) -> None:
    """Carry out a user's requests. It comes last, so that what was just learned from those messages goes with them."""
    requests.spare(record, verdict.spared)
    gone = withdrawal.withdraw(record, verdict.withdrawals)
    stored.withdrawn += [*gone.messages, *gone.facts]
    stored.added = {fact_id: fact for fact_id, fact in stored.added.items() if fact_id not in gone.facts}
    stored.episodes = [episode for episode in stored.episodes if episode.id not in gone.episodes]


def _has_heir(record: Record, old: Fact, new: Fact) -> bool:
    heir = _fact(record, old.superseded_by)
    return heir is not None and heir.sources[:1] == new.sources[:1]


def _put_procedure(record: Record, new: Procedure, stored: Tally) -> None:
    last = next(reversed(procedures.versions(record, new.name)), None)
    if last and last.at > new.at:
        stored.dropped.append(Dropped(new.name, "outdated", "procedure"))
        return
    if last:
        new = replace(new, name=last.name, description=last.description, topic=last.topic)
    result = procedures.put_procedure(record, new)
    stored.procedures[result.id] = result


def put_episode(record: Record, ids: list[str], episode: Episode | None, stored: Tally) -> None:
    """Close a conversation. One in which nothing was said has no episode."""
    Queue(record).mark_summarised(ids)
    if episode:
        episode = replace(episode, agent=record.agent, metadata=lineage.inherited(record, episode))
        record.notes.put([episode])
        vectors.expect(record)
        stored.episodes.append(episode)
