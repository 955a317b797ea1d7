"""The context that a reply was given: kept with it as a recipe, and written again from the record when asked for."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from agent_memory.errors import InvalidInputError, NotFoundError
from agent_memory.language.tokens import count_tokens
from agent_memory.operations import UserStore
from agent_memory.operations.turns import last_replies
from agent_memory.records import Context, Hit, Item, Message, Note, limits
from agent_memory.records.agents import sees
from agent_memory.records.recipes import Recipe, Shown
from agent_memory.records.views import Loss, MissingMemory, ReplyContext
from agent_memory.search import layout, recipes
from agent_memory.storage import Record


def recipe_for(user: UserStore, context: object, messages: Sequence[Message]) -> Recipe | None:
    """Check the context that an app gives with its replies."""
    if context is None:
        return None
    if not (isinstance(context, Context) and context.recipe and context.recipe.owner == user.key):
        raise InvalidInputError("context must be what this user's `context()` returned. Nothing was stored.")
    if not last_replies(messages):
        raise InvalidInputError(
            "A context is kept with a reply, and these messages do not end with one. Nothing was stored. "
            'Give the reply as {"role": "assistant", "content": ...}.'
        )
    return context.recipe


def context_of(user: UserStore, reply_id: str) -> ReplyContext:
    recipe = user.read(_recipe, limits.label(reply_id, "The id"))
    if isinstance(recipe, ReplyContext):
        return recipe
    now = recipe.now.astimezone(ZoneInfo(recipe.zone)) if recipe.zone else recipe.now
    stores = dict(zip((None, *user.shared), (user, *user.shared_stores()), strict=True))
    ages = bool(user.store.max_age or user.store.recorded_max_age())
    found: dict[Shown, Message | Note | Loss] = {}
    for name in {shown.shared for shown in recipe.shown} & stores.keys():
        among = [shown for shown in recipe.shown if shown.shared == name]
        found |= stores[name].read(_look_up, among, ages=ages and name is None)
    hits, missing = dict[Shown, Hit](), list[MissingMemory]()
    for shown in recipe.shown:
        if isinstance(memory := found.get(shown, "out of view"), str):
            missing.append(MissingMemory(shown.kind, memory, shown.id if memory == "withdrawn" else None))
        elif hit := recipes.again(shown, memory, now):
            hits[shown] = hit
        else:
            missing.append(MissingMemory(shown.kind, "changed", shown.id))
    text = layout.render([hits[shown] for shown in sorted(hits, key=lambda shown: shown.place)], now)
    context = Context(text, count_tokens(text), tuple(hits.values()), degraded=recipe.degraded)
    return ReplyContext(exact=not missing, context=context, missing=tuple(missing))


def _recipe(record: Record, reply_id: str) -> Recipe | ReplyContext:
    reply = record.messages.get([reply_id], withdrawn_too=True).get(reply_id)
    if not (reply and reply.role == "assistant"):
        raise NotFoundError("This user has no reply with that id.")
    kept = record.messages.recipe(reply_id)
    if isinstance(kept, Recipe):
        return kept
    return ReplyContext(exact=False, context=None, unknown="imported or older" if kept is None else "stored by the app")


def _look_up(record: Record, among: Sequence[Shown], *, ages: bool) -> dict[Shown, Message | Note | Loss]:
    ids = [shown.id for shown in among]
    with record.viewed(None):
        stored = {**record.messages.get(ids, withdrawn_too=True), **record.notes.get(ids, withdrawn_too=True)}
    buried = record.buried(ids)

    def fate(shown: Shown) -> Message | Note | Loss:
        memory = stored.get(shown.id)
        if memory and not isinstance(memory, Item):
            if not sees(record.view, memory.agent):
                return "out of view"
            return "withdrawn" if getattr(memory, "withdrawn_at", None) else memory
        if shown.id not in buried:
            return "expired" if ages or "expiring" in shown.flags else "removed"
        if shown.kind != "knowledge":
            return "forgotten"
        # Text that was replaced leaves the same tombstone.
        return "forgotten or replaced" if record.state.forgot_in else "replaced"

    return {shown: fate(shown) for shown in among}
