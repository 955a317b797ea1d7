"""What belongs in a context whatever the query: pinned facts and standing statements."""

from collections.abc import Iterator

import numpy as np

from agent_memory.recall.hits import Found
from agent_memory.recall.matching import Matches, Scale, top
from agent_memory.recall.notebook import Notebook
from agent_memory.recall.ranking import Candidates
from agent_memory.recall.scope import Scope
from agent_memory.recall.table import Ints
from agent_memory.records import Fact

# How firmly it was put matters most: what resembles the query is found by the ranking anyway.
_FIRMNESS, _MEANING = 8.0, 0.5
_FACT_BONUS = 0.1
_LEAST_STRENGTH = 0.5


def pinned(notebook: Notebook, scope: Scope) -> list[Found]:
    """Return the pinned facts, newest first."""
    table = notebook.table
    facts = [table.records[table.numbers[fact_id]] for fact_id in notebook.pinned if fact_id not in scope.exclude]
    facts.sort(key=lambda fact: fact.at, reverse=True)
    return [Found(f, {"pinned": 2 * _FIRMNESS}, ((0, len(f.text)),), (0, len(f.text))) for f in facts]


def standing(candidates: Candidates, notebook: Notebook, count: int) -> list[Found]:
    """Return the `count` standing facts and sentences that most deserve a place, best first."""
    scope, scale = candidates.probe.scope, candidates.scale
    said, noted = candidates.messages.matches, candidates.notes.matches
    barred = said.table.find([*scope.exclude, *scope.outdated])
    found = [
        *_best(said, barred, scale, 0.0, count),
        *_best(noted, np.flatnonzero(~notebook.allowed(scope)), scale, _FACT_BONUS, count),
    ]
    unpinned = [item for item in found if not (isinstance(item.record, Fact) and item.record.pinned)]
    return sorted(unpinned, key=lambda item: -item.total)[:count]


def _best(matches: Matches, barred: Ints, scale: Scale, bonus: float, count: int) -> Iterator[Found]:
    table = matches.table
    rows = table.statement_row.values
    owners = table.owner.values[rows]
    firmness = _FIRMNESS * (table.firmness() + bonus)
    # A fact was worth remembering however weakly it is put, and any of its rows may be the one that matches.
    is_fact = bonus > 0
    meaning = _MEANING * scale(matches.cosine[owners] if is_fact else matches.row_cosine[rows]).clip(-1, 4)
    eligible = ~np.isin(owners, barred) & (is_fact | (table.statement_strength.values >= _LEAST_STRENGTH))
    for place in top(np.where(eligible, firmness + meaning, -np.inf), count):
        record = table.records[owners[place]]
        span = (0, len(record.text)) if isinstance(record, Fact) else table.span(rows[place])
        signals = {"standing": float(firmness[place]), "meaning": float(meaning[place])}
        yield Found(record, signals, (span,), span, standing=True)
