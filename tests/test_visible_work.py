"""An app can see every model call, what was learned, and what each user costs."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from agent_memory import ChatSettings, ConfigurationError, InvalidInputError, LearningSettings, ModelError, Spending
from agent_memory.testing import ScriptedChatModel, ScriptedLearner

DOG = {"quote": "I have a dog", "text": "Has a dog", "kind": "lasting"}


class Calls(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_chat_model_start(self, serialized, messages, *, tags, metadata, **_):
        self.seen.append((metadata.get("user_id"), metadata.get("agent"), metadata["job"], set(tags)))


def test_every_call_reaches_the_callbacks_once_and_is_counted(open_memory):
    model, calls, tracer = ScriptedLearner([DOG]), Calls(), RunCollectorCallbackHandler()
    memory = open_memory(llm=model, callbacks=[calls, tracer], chat=ChatSettings(buffer_tokens=40))
    alex, support = memory.user("alex"), memory.user("alex", agent="support")
    for _ in range(3):
        support.chat("I have a dog, and it barks at the postman every morning.")
    "".join(support.stream("Any advice?"))
    support.chain().invoke({"question": "Anything else?"}, {"callbacks": [calls]})
    long_ago = datetime(2025, 1, 1, tzinfo=UTC)
    alex.add([{"role": "assistant", "content": "Here is a long story. " * 40, "at": long_ago}], learn=True)
    assert not memory.flush()

    assert len(calls.seen) == len(model.calls) == alex.status().calls == len(tracer.traced_runs)
    jobs = {(user, agent, job) for user, agent, job, _ in calls.seen}
    assert jobs == {("alex", None, "episodes"), *(("alex", "support", job) for job in ("chat", "summary", "learn"))}
    assert all({"agent-memory", "user:alex", f"job:{job}"} <= tags for _, _, job, tags in calls.seen)
    assert support.status().spending.keys() == {"chat", "summary", "learn"}
    assert support.status().spending["chat"].calls == 5
    assert memory.user("alex", agent="sales").status().calls == 0


async def test_the_providers_counts_are_kept_for_each_user_and_a_failed_call_counts(open_memory):
    reply = AIMessage("Hello.", usage_metadata={"input_tokens": 70, "output_tokens": 3, "total_tokens": 73})
    memory = open_memory(llm=ScriptedChatModel([reply, reply, reply, TimeoutError()]))
    alex, sam = memory.user("alex"), memory.user("sam")
    await alex.achat("Hi")
    sam.chat("Hi")
    sam.chat("Off the record", store=False)
    with pytest.raises(ModelError):
        alex.chat("Still there?")
    alex.record_usage("search", 5, 1)

    assert alex.status().spending == {"chat": Spending(2, 70, 3), "search": Spending(1, 5, 1)}
    status = open_memory().user("sam").status()
    assert (status.calls, status.input_tokens, status.output_tokens) == (1, 70, 3)
    sam.erase()
    sam.record_usage("chat", 1, 1)
    assert memory.users() == ["alex"]


def test_a_subscriber_gets_each_report_and_its_failure_harms_nothing(open_memory):
    memory, reports = open_memory(llm=ScriptedLearner([DOG])), []
    memory.on_learn(lambda report: 1 / 0)
    stop = memory.on_learn(reports.append)
    alex = memory.user("alex")
    alex.add("I have a dog.")

    report = alex.learn()
    alex.learn()
    stop()
    alex.add("Bye.")
    alex.learn()

    assert reports == [report]
    assert (report.user, [fact.text for fact in report.added]) == ("alex", ["Has a dog"])
    assert alex.status().input_tokens > report.input_tokens > 0


def test_the_background_reports_too(open_memory):
    settings, calls, reports = LearningSettings(wait=timedelta(milliseconds=1)), Calls(), []
    memory = open_memory(llm=ScriptedLearner([DOG]), background=True, learning=settings, callbacks=[calls])
    memory.on_learn(reports.append)
    memory.user("alex").add("I have a dog.", learn=True)

    deadline = time.monotonic() + 60
    while not reports and time.monotonic() < deadline:
        time.sleep(0.02)

    assert [(report.user, len(report.added)) for report in reports] == [("alex", 1)]
    assert [call[:3] for call in calls.seen] == [("alex", None, "learn")]


def test_what_could_never_be_called_is_refused(open_memory, memory):
    async def subscriber(report): ...

    with pytest.raises(InvalidInputError, match="async"):
        memory.on_learn(subscriber)
    with pytest.raises(ConfigurationError, match="list of LangChain"):
        open_memory(callbacks=Calls())
