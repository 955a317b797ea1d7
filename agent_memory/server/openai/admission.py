"""Which of a history's new messages are stored: forgotten words stay out when resent, but can be said anew."""

from collections.abc import Sequence
from dataclasses import replace

from agent_memory.records.fingerprints import answered_with, is_generated, link, said_after
from agent_memory.server.openai import forgotten, matching
from agent_memory.server.openai.history import Said, latest_request
from agent_memory.server.openai.matching import Match
from agent_memory.storage import Record


def linked(history: Sequence[Said], match: Match) -> Sequence[Said]:
    """Note which reply the latest request follows. If it is forgotten, that tells its conversation from all others."""
    if not (asked := latest_request(history)).start:
        return history
    after = link(history[asked.start - 1].fingerprint.words, _reply_before(history, match))
    return [replace(said, after=after) if at in asked else said for at, said in enumerate(history)]


def _reply_before(history: Sequence[Said], match: Match) -> str:
    """Return the id of the reply that the latest request follows, if the model wrote it and it is still stored."""
    replies = [message.id for message in match.path if message.role != "user"]
    is_known = replies and match.known >= latest_request(history).start
    return replies[-1] if is_known and is_generated(replies[-1]) else ""


def not_forgotten(record: Record, history: Sequence[Said], match: Match) -> list[Said]:
    """Return the new messages but for those that were forgotten, and their replies, which may repeat them."""
    asked, new = latest_request(history), range(match.known, len(history))
    resent = forgotten.among(record, history, (at for at in new if at not in asked))
    discarded = [forgotten.replies_to(message.id) for message in match.path[-1:]]
    wrapped = {at: matching.unwrapped(history[at]) for at in new[:-1]}
    buried = record.buried([*(history[at].fingerprint.here for at in new), *discarded, *wrapped.values()])
    # The reply by which a reworded question is known may be trimmed away next time.
    record.bury(wrapped[at] for at in resent if history[at].role == "user")
    repeated = {at for at in new if history[at].fingerprint.here in buried}
    repeated -= {at for at in repeated if at in asked and _is_said_anew(record, history, match, at)}
    kept, is_barred, is_new_turn = list(match.skipped), not buried.isdisjoint(discarded), False
    for at in new:
        said = history[at]
        # Words that were forgotten in another place can be said anew: as the latest request, or in reply to a new one.
        is_forgotten = at in repeated or (at in resent and (said.role == "user" or not is_new_turn))
        is_barred = is_forgotten or (is_barred and said.role != "user")
        if not is_barred and wrapped.get(at) not in buried:
            kept.append(said)
            is_new_turn |= said.role == "user"
    return kept


def _is_said_anew(record: Record, history: Sequence[Said], match: Match, at: int) -> bool:
    """Whether the user says forgotten words again. Only a reply that the client holds can show that they are resent."""
    said, asked = history[at], latest_request(history)
    if asked.stop < len(history):  # The model is calling tools for it.
        return False
    is_last = at + 1 == len(history)
    if is_last and any(earlier.fingerprint == said.fingerprint for earlier in history[:at]):
        return True  # The user keeps saying this, and the tombstone may be of any of those times.
    followed_it = bool(record.buried([said_after(said.fingerprint.words, said.after)]))
    if _reply_before(history, match):
        return not followed_it
    if not (is_last and followed_it):
        return is_last  # A client keeps a message that got no answer, and puts the next one after it.
    # An app's own examples or greeting open all of its conversations.
    return not (match.has_own_reply or record.buried([answered_with(history[asked.start - 1].fingerprint.words)]))
