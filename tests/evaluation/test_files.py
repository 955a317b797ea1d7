import json
from datetime import UTC, datetime, timedelta

import pytest

from agent_memory import InvalidInputError, LimitError
from agent_memory.evaluation import Evaluation, files

CHAT = {"messages": ["I like crème brûlée.\u2028A lot."], "questions": [{"question": "Dessert?", "must": "brûlée"}]}
LINE = json.dumps(CHAT, ensure_ascii=False)
ASKED = "question: Q\nmust: x\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read_(text, name="c.yaml", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return Evaluation(name, **options).chats

    return read_


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.jsonl", f"{LINE}\r\n\r\n{LINE}\r\n"),
        ("c.json", f"{LINE}\n{LINE}"),
        ("c.json", json.dumps([CHAT, CHAT], indent=2)),
        ("c.YML", f"{json.dumps(CHAT)}\n---\n{json.dumps(CHAT)}\n---\n"),
        ("c.yaml", f"- &chat {json.dumps(CHAT)}\n- {{<<: *chat, id: chat-2}}"),
    ],
)
def test_each_way_of_saving_gives_the_same_chats(read, name, text, encoding):
    found = [(c.id, c.messages[0].content, c.questions[0].must) for c in read(text, name, encoding)]
    assert found == [(f"chat-{number}", CHAT["messages"][0], ("brûlée",)) for number in (1, 2)]


def test_yaml_keeps_words_as_written_and_metadata_as_values(read):
    (chat,) = read(
        "messages: [{user: no, metadata: {total: 5, paid: true}}]\nquestion: Q\nmust: [0123, 12:30, 1.10, no]"
    )
    assert chat.questions[0].must == ("0123", "12:30", "1.10", "no")
    assert (chat.messages[0].content, chat.messages[0].metadata) == ("no", {"total": 5, "paid": True})


def test_ids_and_dates_are_filled_in_around_those_that_are_given(read):
    (chat,) = read(f"timezone: Asia/Tokyo\nmessages: [a, {{assistant: b, at: 2025-03-01, id: x}}, c]\n{ASKED}")
    given, second = datetime(2025, 2, 28, 15, tzinfo=UTC), timedelta(seconds=1)
    assert [(m.id, m.role, m.at) for m in chat.messages] == [
        ("1", "user", given - second),
        ("x", "assistant", given),
        ("3", "user", given + second),
    ]
    assert chat.now == given + second + timedelta(days=1)


def test_undated_messages_come_a_day_before_now_even_if_a_case_is_asked_later(read):
    (chat,) = read("messages: [a]\nquestions: [{question: Q, must: a, now: 2400-01-01}]")
    assert chat.messages[0].at + timedelta(days=1) == chat.now <= datetime.now(UTC)
    (chat,) = read(f"messages: [a]\n{ASKED}", now="2020-05-02")
    assert chat.messages[0].at == datetime(2020, 5, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("messages: [a]\nquestions:\n- question: Q\n  must_nt: a", "4 (question 1, must_nt)", "mean 'must_not'"),
        (f"mesages: [a]\n{ASKED}", "1 (mesages)", "mean 'messages'"),
        (f"messages:\n- a\n- contnet: b\n{ASKED}", "3 (message 2, contnet)", "mean 'content'"),
        (f"messages:\n- Tip: rest\n{ASKED}", "2 (message 1, Tip)", "put it in quotes"),
        (f"messages:\n- {{user: a, assistant: b}}\n{ASKED}", "2 (message 1)", "has one `user`"),
        (f"messages:\n- {{role: robot, content: b}}\n{ASKED}", "2 (message 1)", "The role must be"),
        (f"messages:\n- {{user: a, at: March}}\n{ASKED}", "2 (message 1, at)", "look like 2025-03-01"),
        (f"messages:\n- {{user: a, id: 2}}\n- b\n{ASKED}", "3 (message 2)", "also that of c.yaml:2"),
        ("messages: [a]\nquestion: Q\nevidence: [1, 7]", "3 (evidence)", "has the id '7'"),
        ("messages: [a]\nquestions:\n- Q", "3 (question 1)", "checks nothing"),
        ("messages: [a]\nquestion: Q\nmust: []\nmust_not:", "1", "checks nothing"),
        ("messages: [a]\nquestion: Q\nmust: [a, ' ']", "3 (must, item 2)", "is empty"),
        ("messages: [a]\nquestions:\n- must: a", "3 (question 1)", "'question' is missing"),
        (f"messages: [a]\n{ASKED}must: y", "4", "given twice"),
        (f"messages: [a]\n{ASKED}must_not: X", "4 (must_not)", "No context can hold"),
        (f"messages: [a]\n{ASKED}kinds: facts", "1", "kinds may hold only"),
        (f"messages: [a]\n{ASKED}max_tokens: many", "4 (max_tokens)", "integer"),
        (f"messages: [a]\n{ASKED}timezone: Mars", "4 (timezone)", "IANA"),
        ("facts: [a]\nquestions:\n- {question: Q, must: a, shared: hr}", "3 (question 1, shared)", "no shared memory"),
        ("messages: [a]", "1", "no `questions`"),
        (ASKED, "1", "no `messages`"),
        ("messages: [a]\nquestion: Q: R", "2", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, place, words):
    with pytest.raises(InvalidInputError) as raised:
        read(text)
    assert str(raised.value).startswith(f"c.yaml:{place}: ")
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "encoding", "said"),
    [
        (f"{LINE}\n{LINE[:-1]}\n{LINE}", "utf-8", r"c.json:2: .* not valid JSON"),
        (f"{LINE}\n\n{LINE.replace('must', 'mist')}", "utf-8", r"c.json:3 \(question 1, mist\)"),
        (json.dumps([CHAT, 5], indent=1), "utf-8", r"c.json \(chat 2\): Expected a chat"),
        ('{"must": "a", "must": "b"}', "utf-8", "given twice"),
        ('\n"é"', "latin-1", "c.json:2: This is not UTF-8"),
        ("[" * 100_000, "utf-8", "nested too deeply"),
        (" \n", "utf-8", "no cases"),
    ],
    ids=range(7),
)
def test_a_bad_json_file_is_refused_with_the_cause(read, text, encoding, said):
    with pytest.raises(InvalidInputError, match=said):
        read(text, "c.json", encoding)


def test_a_file_past_the_limits_is_refused(read, monkeypatch):
    with pytest.raises(LimitError, match="aliases"):
        read("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)))
    monkeypatch.setattr(files, "FILE_BYTES", 10)
    with pytest.raises(LimitError, match="Split it"):
        read(LINE, "c.json")
