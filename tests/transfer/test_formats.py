import json
import os
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict

from agent_memory import EmbeddingError, InvalidInputError
from agent_memory.testing import FakeEmbeddings
from tests.transfer import samples
from tests.transfer.samples import CHATGPT_SAID, T0, files, node, reasons, said, texts, turn, write, write_lines


@pytest.fixture
def take(alex, tmp_path):
    return lambda value, **options: alex.import_from(write(tmp_path / "in.json", value), **options)


def chat(*contents, **more):
    return [{"role": ("user", "assistant")[n % 2], "content": text} | more for n, text in enumerate(contents)]


def test_chatgpt_gives_the_kept_branch_with_its_dates_and_no_reasoning(alex, take):
    report = take([samples.chatgpt()])
    assert said(alex) == CHATGPT_SAID
    assert alex.messages()[0].at == datetime.fromtimestamp(T0 + 1, UTC)
    assert (report.format, report.added) == ("chatgpt", {"message": 4})
    assert "hidden reasoning" in reasons(report)
    assert "regenerated" in reasons(report)


def test_chatgpt_keeps_the_words_of_voice_and_images_and_drops_the_apps_own_traffic(alex, take):
    parts = [{"content_type": "image_asset_pointer"}, {"content_type": "audio_transcription", "text": "This one?"}]
    marked = 'Try \ue200entity\ue202["shop","Tiso",0]\ue201. \ue200cite\ue202turn0search1\ue201'
    conversation = samples.chatgpt(
        photo=node("a2", "user", "", 7, content={"content_type": "multimodal_text", "parts": parts}),
        call=node("photo", "assistant", "search('tents')", 8, recipient="web"),
        result=node("call", "tool", "1. Tents", 9),
        analysis=node("result", "assistant", "Weighing it up", 10, channel="analysis"),
        early=node("analysis", "assistant", marked, 2),
    )
    take(conversation)
    assert said(alex) == [*CHATGPT_SAID, ("user", "This one?"), ("assistant", "Try Tiso.")]


def test_a_later_export_adds_only_what_is_new_and_nothing_forgotten(alex, take):
    take([samples.chatgpt()])
    alex.forget(alex.messages()[0].id)
    report = take([samples.chatgpt(more=node("a2", "user", "Thanks", 9))])
    assert (report.added, report.unchanged) == ({"message": 1}, {"message": 2})
    assert said(alex) == [*CHATGPT_SAID[2:], ("user", "Thanks")]


@pytest.mark.parametrize("top", ["", "export-2025/"])
def test_a_zip_is_read_in_all_its_parts(alex, tmp_path, top):
    with zipfile.ZipFile(path := tmp_path / "download", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{top}conversations-000.json", json.dumps([samples.chatgpt()]))
        archive.writestr(f"{top}conversations-001.json", json.dumps([samples.chatgpt() | {"id": "c2"}]))
        archive.writestr(f"{top}user.json", "{}")
    report = alex.import_from(path)
    assert (report.added, len(alex.sessions())) == ({"message": 8}, 2)
    assert any(skipped.places[0].endswith("user.json") for skipped in report.skipped)


def test_claude_gives_its_words_and_not_its_thinking(alex, take):
    assert take({"conversations": [samples.claude()]}).format == "claude"
    assert said(alex) == [("user", "My starter is flat."), ("assistant", "Feed it rye.")]
    assert alex.messages()[1].at == datetime(2025, 2, 1, 10, 0, 2, tzinfo=UTC)


@pytest.mark.parametrize(("leaf", "answer"), [(None, "Second try"), ("b", "First try")])
def test_claude_gives_the_kept_branch(alex, take, leaf, answer):
    turns = [
        turn("a", "human", "Hi", 1, parent_message_uuid="00000000"),
        turn("c", "assistant", "Second try", 3, parent_message_uuid="a"),
        turn("b", "assistant", "First try", 2, parent_message_uuid="a"),
    ]
    take([{"uuid": "k", "chat_messages": turns, "current_leaf_message_uuid": leaf}])
    assert said(alex) == [("user", "Hi"), ("assistant", answer)]


def test_mem0_memories_become_dated_facts(alex, take):
    report = take(
        {"results": [samples.mem0(categories=["hobbies"], metadata={"app": 1})], "relations": [{"source": "sam"}]}
    )
    assert report.skipped[0].places[0].endswith("'relations'")
    (fact,) = alex.facts()
    assert (fact.text, fact.topic, fact.metadata["app"]) == ("Plays the oboe", "hobbies", 1)
    assert fact.at == datetime(2025, 1, 5, 16, tzinfo=UTC)


def test_a_memory_that_mem0_has_reworded_supersedes_the_old_one(alex, take):
    old, new = [samples.mem0()], [samples.mem0("Plays the bassoon", updated_at="2025-03-01T00:00:00Z")]
    for dump in (old, new, old, new):
        take(dump)
    assert [fact.text for fact in alex.history(alex.facts()[0].id)] == ["Plays the oboe", "Plays the bassoon"]
    alex.forget(alex.facts()[0].id)
    assert take(old).added == take(new).added == {}


@pytest.mark.parametrize("remove", ["forget", "retract"])
def test_a_fact_that_was_already_known_stays_gone_after_a_repeat(alex, take, remove):
    known = alex.remember("Plays the oboe")
    assert take([samples.mem0()]).unchanged == {"fact": 1}
    getattr(alex, remove)(known.id)
    take([samples.mem0()])
    assert alex.facts() == []


SEVERAL = {
    "mem0": [samples.mem0("Of kim", "kim"), samples.mem0("Of sam"), samples.mem0("Of nobody", None)],
    "claude": [{"account": {"uuid": u}, "chat_messages": [turn("m", "human", f"Of {u}", 1)]} for u in ("kim", "sam")],
    "messages": [*chat("Of kim", user_id="kim"), *chat("Of nobody"), *chat("Of sam", user_id="sam")],
    "conversations": [{"messages": chat(f"Of {user}"), "user_id": user} for user in ("kim", "sam")],
    "requests": [{"messages": chat(f"Of {user}"), "user": user, "model": "any"} for user in ("kim", "sam")],
    "metadata": [{"messages": chat(f"Of {user}"), "metadata": {"user_id": user}} for user in ("kim", "sam")],
}


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("shape", SEVERAL)
def test_a_file_of_several_users_is_refused_until_one_is_chosen(memory, alex, tmp_path, shape, lines):
    path = (write_lines if lines else write)(tmp_path / "in.json", SEVERAL[shape])
    with pytest.raises(InvalidInputError, match=r"several users \('kim', 'sam'\).*source_user"):
        alex.import_from(path)
    with pytest.raises(InvalidInputError, match="no records of the user 'lee'"):
        alex.import_from(path, source_user="lee")
    assert memory.users() == []
    assert "another user's" in reasons(alex.import_from(path, source_user="sam"))
    assert texts(alex.facts()) + [message.content for message in alex.messages()] == ["Of sam"]


CALL = {"id": "c1", "name": "weather", "args": {"city": "Oslo"}}
THINKS = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Bring a coat."}]
LANGCHAIN = [
    SystemMessage("Be brief."),
    HumanMessage("Weather?"),
    AIMessage("", tool_calls=[CALL]),
    ToolMessage("Rain", tool_call_id="c1"),
    AIMessage(THINKS),
]
OPENAI_CALL = {"name": "weather", "arguments": '{"city": "Oslo"}'}
OPENAI = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Weather?"}, {"type": "image_url", "image_url": {}}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "type": "function", "function": OPENAI_CALL}]},
    {"role": "tool", "content": "Rain", "tool_call_id": "c1"},
    {"role": "assistant", "content": "Bring a coat.", "reasoning_content": "Hm"},
]
RESPONSES = [
    *OPENAI[:2],
    {"type": "reasoning", "summary": [{"text": "Hm"}]},
    {"type": "function_call", "call_id": "c1", **OPENAI_CALL},
    {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Bring a coat."}]},
]
LISTS = {
    "langchain": messages_to_dict(LANGCHAIN),
    "langchain dumpd": dumpd(LANGCHAIN),
    "langchain model_dump": [message.model_dump() for message in LANGCHAIN],
    "openai": OPENAI,
    "openai responses": RESPONSES,
    "openai wrapped": [{"messages": OPENAI, "model": "any"}],
}


@pytest.mark.parametrize("shape", LISTS)
def test_message_lists_are_read_alike_from_json_and_json_lines(alex, take, tmp_path, shape):
    assert take(LISTS[shape]).format == shape.split()[0]
    assert alex.import_from(write_lines(tmp_path / "in.jsonl", LISTS[shape])).added == {}
    words = ["Be brief.", "Weather?", "", "Rain", "Bring a coat."]
    assert said(alex) == list(zip(["system", "user", "assistant", "tool", "assistant"], words, strict=True))
    call, result = alex.messages()[2:4]
    assert (call.tool_calls[0].args, call.tool_calls[0].id, result.tool_call_id) == ({"city": "Oslo"}, "c1", "c1")
    assert len(alex.sessions()) == 1


def test_a_longer_list_with_no_ids_or_times_adds_only_its_end(alex, take):
    take(chat("Tea?", "yes", "Milk?"))
    alex.forget(alex.messages()[0].id)
    assert take(chat("Tea?", "yes", "Milk?", "yes")).added == {"message": 1}
    assert take(chat("Coffee?", "yes")).added == {"message": 2}
    assert [message.content for message in alex.messages()] == ["Milk?", "yes", "Coffee?", "yes"]


def test_a_list_that_was_typed_or_saved_another_way_is_the_same_list(alex, take):
    take([{"role": "user", "content": [{"type": "text", "text": "Caf\u00e9?"}]}])
    assert take([{"role": " User", "content": [{"type": "TEXT", "text": "Cafe\u0301?"}]}]).unchanged == {"message": 1}


def test_conversations_that_open_alike_stay_apart(alex, take):
    prompt = {"role": "system", "content": "Be brief."}
    take([{"messages": [prompt, *chat("Hi", reply)]} for reply in ("Hello", "Hello", "Hey")])
    assert [session.messages for session in alex.sessions()] == [3, 3, 3]


def test_ids_that_are_unique_only_in_their_file_lose_nothing(alex, take):
    lists = [[m | {"id": n} for n, m in enumerate(chat(*words), 1)] for words in (("Tea?", "yes"), ("Jam?", "yes"))]
    for messages in (*lists, *lists):
        take(messages)
    assert [message.content for message in alex.messages()] == ["Tea?", "yes", "Jam?", "yes"]
    alex.forget(alex.messages()[2].id)
    alex.forget("1")
    assert take(lists[0]).added == take(lists[1]).added == {}


def test_history_that_was_added_is_not_imported_again(alex, take):
    history = [*chat("Hi", "Hello", at="2025-01-01T10:00:00+02:00"), *chat("Bye", id="m3")]
    alex.add(history)
    assert take(history).unchanged == {"message": 3}


@pytest.mark.parametrize(
    "written",
    [T0, T0 * 1000, T0 * 10**6, str(T0), "2024-04-24T23:06:40Z", "2024-04-25 01:06:40+02:00", "2024-04-25 01:06:40"],
)
def test_times_are_read_as_they_are_commonly_written(alex, take, written):
    alex.set_timezone("Europe/Paris")
    report = take(chat("Hi", timestamp=written))
    assert alex.messages()[0].at == datetime.fromtimestamp(T0, UTC)
    assert any("Europe/Paris" in note for note in report.notes) == (written == "2024-04-25 01:06:40")
    alex.set_timezone("Asia/Tokyo")
    assert take(chat("Hi", timestamp=written)).added == {}


def test_a_failing_embedder_loses_nothing_of_an_import(open_memory, tmp_path):
    class Down(FakeEmbeddings):
        def embed_documents(self, texts):
            raise TimeoutError

    with pytest.raises(EmbeddingError, match="The import was stored"):
        open_memory(embeddings=Down()).user("alex").import_from(write(tmp_path / "in.json", [samples.chatgpt()]))
    assert "Skye" in open_memory().user("alex").recall("Which tent for Skye?", k=1)[0].text


@pytest.fixture(scope="module")
def tutorial_db(tmp_path_factory):
    import chromadb
    from langchain_chroma import Chroma

    root = tmp_path_factory.mktemp("memory_db")
    for user, facts in {"alex": ["Likes jazz", "Likes jazz", "Owns a kayak"], "sam": ["Likes opera"]}.items():
        client = chromadb.PersistentClient(root / user, chromadb.config.Settings(anonymized_telemetry=False))
        about = {"timestamp": "2024-01-01T00:00:00Z", "sure": False, "rank": 0, "tags": ["a", "b"]}
        Chroma(embedding_function=FakeEmbeddings(8), client=client).add_texts(facts, [about] * len(facts))
        client.close()
    return root


def test_a_chroma_directory_is_read_and_left_untouched(alex, tutorial_db):
    before = files(tutorial_db)
    assert alex.import_from(tutorial_db / "alex").added == {"fact": 2}
    assert alex.import_from(tutorial_db / "alex").added == {}
    assert texts(alex.facts()) == ["Likes jazz", "Owns a kayak"]
    fact = alex.facts()[0]
    assert (fact.at.year, fact.metadata["sure"], fact.metadata["rank"], fact.metadata["tags"]) == (
        2024,
        False,
        0,
        ["a", "b"],
    )
    assert files(tutorial_db) == before


def test_a_long_chroma_text_becomes_knowledge_with_its_metadata(alex, tmp_path):
    import chromadb

    client = chromadb.PersistentClient(tmp_path / "db", chromadb.Settings(anonymized_telemetry=False))
    about = {"source": "manual.pdf", "page": 3}
    client.create_collection("texts").add("1", [[1.0]], [about], documents=["The boiler. " * 2000])
    alex.import_from(tmp_path / "db")
    assert [(text.source, text.metadata) for text in alex.knowledge()] == [("manual.pdf", about)]


def test_the_tutorials_folder_of_users_needs_a_choice(alex, tutorial_db):
    with pytest.raises(InvalidInputError, match="several users"):
        alex.import_from(tutorial_db)
    alex.import_from(tutorial_db, source_user="sam")
    assert texts(alex.facts()) == ["Likes opera"]


if DATA := os.environ.get("AGENT_MEMORY_TEST_DATA"):

    @pytest.mark.parametrize(
        ("name", "added", "year"),
        [
            ("chatgpt-tree", {"message": 6}, 2024),
            ("chatgpt-citations", {"message": 1}, 2024),
            ("claude-thinking", {"message": 2}, 2025),
            ("claude-wrapped", {"message": 4}, 2024),
            ("mem0", {"fact": 3}, 2026),
        ],
    )
    def test_real_exports_are_read_once(alex, name, added, year):
        path = Path(DATA, "imports", f"{name}.json")
        assert alex.import_from(path).added == alex.import_from(path).unchanged == added
        assert {memory.at.year for memory in (*alex.messages(), *alex.facts())} == {year}
