"""How many model calls and tokens a user has cost, by job."""

from collections.abc import Mapping

from sqlalchemy import func, insert, select, update

from agent_memory.records.agents import COMMON
from agent_memory.records.reports import Spending
from agent_memory.storage.record import Record
from agent_memory.storage.schema import spending

_c = spending.c


def add(record: Record, job: str, input_tokens: int, output_tokens: int) -> None:
    """Count one call, if the user exists. It is no change to their memory, so the revision stays."""
    if not record.exists:
        return
    whose = {"owner": record.owner, "job": job, "agent": record.agent or COMMON}
    more = {"calls": 1, "input_tokens": input_tokens, "output_tokens": output_tokens}
    sums = {name: _c[name] + count for name, count in more.items()}
    if not record.connection.execute(update(spending).filter_by(**whose).values(sums)).rowcount:
        record.connection.execute(insert(spending), whose | more)


def by_job(record: Record) -> dict[str, Spending]:
    """Return what one agent has spent, or with none, what all have."""
    sums = map(func.sum, _c["calls", "input_tokens", "output_tokens"])
    query = select(_c.job, *sums).filter_by(owner=record.owner, **({"agent": record.agent} if record.agent else {}))
    return {job: Spending(*map(int, counts)) for job, *counts in record.connection.execute(query.group_by(_c.job))}


def total(spent: Mapping[str, Spending]) -> Spending:
    return Spending(
        calls=sum(each.calls for each in spent.values()),
        input_tokens=sum(each.input_tokens for each in spent.values()),
        output_tokens=sum(each.output_tokens for each in spent.values()),
    )
