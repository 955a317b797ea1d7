"""The names of the background jobs, as the record's schedule keeps them."""

from datetime import UTC, datetime, timedelta

VECTORS = "vectors"
SUMMARY = "summary"
LEARN = "learn"
EPISODES = "episodes"
PURGE = "purge"
SCRUB = "scrub"
INDEX = "index"
OPEN = "open"
RETRIEVALS = "retrievals"
FAILING = "failing"
"""No job: it marks the users for whom one has failed, so that they are found without reading every record."""

NEVER = datetime(2200, 1, 1, tzinfo=UTC)
"""When work that was given up is due. It keeps its place in the schedule, so that `flush` finds it."""
SHORTLY = timedelta(seconds=2)
"""How long a job that can wait lets more work gather."""
