from agent_memory import ChatSettings
from agent_memory.testing import ScriptedChatModel


def test_an_overflowed_buffer_is_the_same_after_a_restart(open_memory):
    options = {"llm": ScriptedChatModel(["A reply of some length."]), "chat": ChatSettings(buffer_tokens=120)}
    with open_memory(**options) as memory:
        for turn in range(15):
            memory.user("alex").chat(f"Message number {turn}")
        memory.flush()
        before = memory.user("alex").chain().memory
        summary, recent = before.moving_summary_buffer, before.chat_memory.messages
    after = open_memory(**options).user("alex").chain().memory
    assert summary and 2 <= len(recent) < 30
    assert (after.moving_summary_buffer, after.chat_memory.messages) == (summary, recent)


def test_a_later_session_is_reminded_of_an_earlier_one(open_memory):
    with open_memory(llm=ScriptedChatModel()) as memory:
        memory.user("alex").chat("I am allergic to peanuts.")
    model = ScriptedChatModel()
    open_memory(llm=model).user("alex").chat("Plan a dinner party", session="later")
    assert "allergic to peanuts" in model.calls[0][0].text
