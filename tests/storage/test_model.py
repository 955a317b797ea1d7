"""The store against a model of it made of two dicts."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from agent_memory import Memory
from tests.helpers import files_with

USERS = ("a", "a/../b")
users = st.sampled_from(USERS)


class Expected:
    def __init__(self):
        self.messages = {}  # id: text
        self.facts = {}  # id: (text, key, source), oldest first
        self.forgotten = set()


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.memory = self.open("store")
        self.expected = {user: Expected() for user in USERS}
        self.ended, self.gone, self.count = set(), [], 0

    def open(self, name):
        return Memory(self.root / name, llm=None, embeddings="fake:32", background=False)

    def teardown(self):
        self.memory.close(timeout=0)
        shutil.rmtree(self.root)

    def word(self):
        self.count += 1
        return f"zq{self.count}qz"

    @rule(user=users, message_id=st.sampled_from("pqrs"))
    def add(self, user, message_id):
        expected = self.expected[user]
        text = expected.messages.get(message_id) or self.word()
        added = self.memory.user(user).add({"id": message_id, "role": "user", "content": text})
        assert len(added) == (message_id not in {*expected.messages, *expected.forgotten})
        if added:
            expected.messages[message_id] = text

    @rule(user=users, key=st.sampled_from([None, "home", "job"]), data=st.data())
    def remember(self, user, key, data):
        expected, text = self.expected[user], self.word()
        source = data.draw(st.sampled_from([None, *expected.messages]))
        fact = self.memory.user(user).remember(text, key=key, sources=[source] if source else [])
        self.ended |= {i for i, (_, other, _) in expected.facts.items() if key and other == key}
        expected.facts[fact.id] = text, key, source

    @precondition(lambda self: any(e.messages or e.facts for e in self.expected.values()))
    @rule(data=st.data())
    def forget(self, data):
        choices = [(user, i) for user, e in self.expected.items() for i in (*e.messages, *e.facts)]
        user, target = choices[data.draw(st.integers(0, len(choices) - 1))]
        expected = self.expected[user]
        if target in expected.messages:
            messages, facts = {target}, {i for i, (_, _, source) in expected.facts.items() if source == target}
        else:
            key, up_to = expected.facts[target][1], list(expected.facts).index(target)
            facts = {target} | {i for i in list(expected.facts)[:up_to] if key and expected.facts[i][1] == key}
            messages = {expected.facts[i][2] for i in facts} - {None}
        removed = self.memory.user(user).forget(target)
        assert (set(removed.messages), set(removed.facts)) == (messages, facts)
        self.gone += [expected.messages.pop(i) for i in messages] + [expected.facts.pop(i)[0] for i in facts]
        expected.facts = {i: (t, k, None if s in messages else s) for i, (t, k, s) in expected.facts.items()}
        expected.forgotten |= messages

    @rule(user=users)
    def erase(self, user):
        expected, self.expected[user] = self.expected[user], Expected()
        self.memory.user(user).erase()
        self.gone += [*expected.messages.values(), *(text for text, _, _ in expected.facts.values())]

    @rule(user=users, form=st.sampled_from(["", ".json"]))
    def export(self, user, form):
        source = self.memory.user(user)
        exported = source.export(self.root / f"{self.word()}{form}")
        copy = self.open(self.word())
        copy.user(user).import_from(exported)
        assert (copy.user(user).messages(), copy.user(user).facts()) == (source.messages(), source.facts())
        copy.close(timeout=0)
        source.import_from(exported)

    @rule()
    def reopen(self):
        self.memory.close()
        self.memory = self.open("store")

    @invariant()
    def every_read_agrees(self):
        for user, expected in self.expected.items():
            actual = self.memory.user(user)
            facts = {i: fact for i, fact in expected.facts.items() if i not in self.ended}
            assert [(m.id, m.content) for m in actual.messages()] == list(expected.messages.items())
            assert {f.id: (f.text, f.key, *(f.sources or [None])) for f in actual.facts()} == facts
            for text, _, _ in facts.values():
                assert text in {hit.text for hit in actual.recall(text, k=50, kinds=["fact"])}
            known = {*expected.messages.values(), *(text for text, _, _ in facts.values())}
            assert {hit.text for hit in actual.recall("zq1qz", k=50)} <= known

    @invariant()
    def what_is_gone_is_off_the_disk(self):
        assert [text for text in self.gone[-4:] if files_with(self.root / "store", text)] == []


TestStore = Store.TestCase
TestStore.settings = settings(max_examples=15, stateful_step_count=25)
