"""Retrieve, score, rerank and pack are separate, and only the first holds the user's lock."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.documents import BaseDocumentCompressor, Document

from agent_memory import ConfigurationError
from agent_memory.operations import searching
from agent_memory.search.pack import pack
from agent_memory.search.question import Question
from agent_memory.search.score import score
from tests.helpers import texts
from tests.recall.filler import START, talk


class Favours(BaseDocumentCompressor):
    """Keeps only the documents that hold a word."""

    word: str
    seen: list = []  # noqa: RUF012

    def compress_documents(self, documents, query, callbacks=None):
        self.seen += [query, *(document.page_content for document in documents)]
        return [document for document in documents if self.word in document.page_content]


@pytest.mark.parametrize("stage", ["score", "rerank", "pack"])
def test_the_user_can_be_written_to_during_each_later_stage(open_memory, monkeypatch, stage):
    alex, real = open_memory(rerank=Favours(word="kiln")).user("alex"), getattr(searching, stage)
    (said,) = alex.add("The kiln cracked.")

    def after_a_write(*arguments):
        with ThreadPoolExecutor(1) as other:
            other.submit(alex.add, "The kiln is mended.").result(timeout=30)
            other.submit(alex.retrievals).result(timeout=30)
        return real(*arguments)

    monkeypatch.setattr(searching, stage, after_a_write)
    assert [hit.id for hit in alex.context("What happened to the kiln?").hits] == [said.id]


def test_several_scopes_share_one_ranking_and_one_budget(memory):
    alex, shop = memory.user("alex"), memory.user("shop")
    alex.add([*talk(50), {"role": "user", "content": "I want to return the kettle.", "at": START}])
    shop.add_knowledge("You can return a kettle within 14 days.", topic="returns")
    asked = Question("Did I ask to return the kettle?", START)
    query = alex._store.store.query(asked.text)
    scopes = [searching.begin(user._store, query, asked, 10, 100).scopes[0] for user in (alex, shop)]
    memory.close()  # The later stages need no storage.
    totals = [item.total for item in score(scopes)]
    assert totals == sorted(totals, reverse=True)
    context = pack(scopes, score(scopes), START, 100, None)
    assert "return the kettle" in context.text and "14 days" in context.text and context.tokens <= 100


def test_a_reranker_changes_the_order_and_keeps_the_scores(alex, open_memory):
    alex.add(["The kiln cracked.", "The kiln is blue.", "The kiln was a gift from Ravi, years ago."])
    plain = alex.recall("kiln cracked", now=START)
    reranked = open_memory(rerank=Favours(word="Ravi")).user("alex").recall("kiln cracked", now=START)
    assert "Ravi" in reranked[0].text and "Ravi" not in plain[0].text and reranked[0].signals["reranked"] > 0
    assert [hit.score for hit in reranked] == pytest.approx([hit.score for hit in plain])
    assert sorted(texts(reranked)) == sorted(texts(plain))


def test_a_reranker_sees_no_secret(open_memory):
    alex = open_memory(rerank=(reranker := Favours(word="bank"))).user("alex")
    alex.add("My bank password is Otter!2291")
    assert alex.context("Is my bank password still Otter!2291?").hits
    assert len(reranker.seen) == 2 and "Otter" not in "".join(reranker.seen)


@pytest.mark.parametrize("answer", [None, [Document("x")], [Document("x", metadata={"place": 99})]])
def test_a_reranker_that_fails_leaves_the_order_as_it_was(alex, open_memory, monkeypatch, caplog, answer):
    alex.add(["The kiln cracked.", "The kiln is blue."])
    monkeypatch.setattr(Favours, "compress_documents", lambda *_: answer)
    reranked = open_memory(rerank=Favours(word="blue")).user("alex")
    assert reranked.recall("kiln cracked", now=START) == alex.recall("kiln cracked", now=START)
    assert "reranker failed" in caplog.text


def test_a_reranker_does_not_put_what_is_outdated_before_its_successor(open_memory):
    alex = open_memory(rerank=Favours(word="Boston")).user("alex")
    (said,) = alex.add([{"role": "user", "content": "I live in Boston.", "at": START}])
    alex.remember("Lives in Boston", key="home", at=START, sources=[said.id])
    alex.remember("Lives in Denver", key="home")
    assert texts(alex.recall("Where do I live?")) == ["Lives in Denver", "I live in Boston."]


def test_rerank_must_be_a_document_compressor(open_memory):
    with pytest.raises(ConfigurationError, match="document compressor"):
        open_memory(rerank="cross-encoder")
