"""A short run of the fault check in `benchmarks/http_api.py`."""

from benchmarks.load import Audit, Load
from benchmarks.workers import Worker
from tests.server.helpers import TOKEN


def test_killing_a_worker_and_crashing_each_server_loses_no_write_and_crosses_no_user(
    servers, postgres, chroma, open_memory, tmp_path
):
    first, second = (Worker(TOKEN, tmp_path / name, servers, "fake") for name in ("first", "second"))
    with first, second:
        load = Load([first, second], TOKEN, users=5, clients=4, pause=0.2)
        with load.running():
            with load.phase("steady", 30):
                pass
            load.crash_each(postgres, chroma, successes=15, outage=0.5)
        audit = load.audit()
        assert audit == Audit(audit.acknowledged, lost=0, duplicated=0, unsearchable=0, crossed=0)
        assert audit.acknowledged > 20
        # The crashes were felt, and none was answered with a 500.
        assert {call.status for call in load.calls} == {200, 503, None}

        # The audit does notice harm.
        person = max(load.people, key=lambda person: len(person.acknowledged))
        load.people = [person]
        user = open_memory(storage=servers).user(person.id)
        user.forget(person.acknowledged[0][1])
        user.add("A note of owner99")
        harmed = load.audit()
        assert harmed.lost == harmed.unsearchable == 1 and harmed.crossed > 0
