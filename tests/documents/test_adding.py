import os
import shutil
from pathlib import Path

import pytest

from agent_memory import InvalidInputError
from agent_memory.documents.reading import TEXT_BYTES
from agent_memory.storage import Record
from agent_memory.testing import FakeEmbeddings
from tests.documents.pdfs import SCAN, pdf


@pytest.fixture
def acme(memory):
    return memory.shared("acme")


def stored(owner):
    return sorted((section.source, section.text) for section in owner.knowledge())


def outcomes(report):
    return {Path(file.path).name: file.outcome for file in report.files}


def test_a_prompt_cites_the_file_heading_and_page_and_not_the_home_folder(memory, acme, write):
    file = write("book/eu/terms.pdf", pdf(["Cover."], ["# Returns", "Send shoes back in 14 days."]))
    acme.add_files(file.parents[2], topic="policy", metadata={"region": "eu"})
    context = memory.user("alex", shared=["acme"]).context("Can I send shoes back?", where={"region": "eu"})
    assert all(words in context.text for words in ("book/eu/terms.pdf", "Returns", "14 days"))
    assert "alex-home" not in repr(context) and (context.hits[0].metadata["page"], context.hits[0].topic) == (
        2,
        "policy",
    )


def test_a_file_replaces_itself_however_it_is_reached(acme, write, monkeypatch):
    file = write("book/eu/returns.md", "In 14 days.")
    Path("link").symlink_to("book")
    assert outcomes(acme.add_files(["book", file, "link"])) == {"returns.md": "added"}
    monkeypatch.chdir("book/eu")
    assert outcomes(acme.add_files("returns.md")) == {"returns.md": "unchanged"}
    file.write_text("In 30 days.")
    assert outcomes(acme.add_files("../../link/eu/returns.md")) == {"returns.md": "updated"}
    assert stored(acme) == [("eu/returns.md", "In 30 days.")]


def test_files_with_one_name_are_kept_and_told_apart(acme, write):
    acme.add_files([write("eu/returns.md", "14"), write("us/returns.md", "30")])
    acme.add_files(write("uk/returns.md", "28").parent)
    assert stored(acme) == [("eu/returns.md", "14"), ("uk/returns.md", "28"), ("us/returns.md", "30")]


def test_only_what_changed_is_embedded_again(open_memory, write, monkeypatch):
    acme, embedded, embed = open_memory().shared("acme"), [], FakeEmbeddings.embed_documents
    acme.add_files(write("a.md", "# Returns\nIn 14 days.\n# Shipping\nBy post."))
    monkeypatch.setattr(FakeEmbeddings, "embed_documents", lambda s, texts: embedded.extend(texts) or embed(s, texts))
    acme.add_files(write("a.md", "# Shipping\nBy post.\n# Returns\nIn 30 days."))
    assert "30 days" in str(embedded) and "By post" not in str(embedded)


def test_a_bad_file_keeps_its_earlier_text_and_the_rest_go_on(acme, write):
    acme.add_files(write("book/a.pdf", pdf(["Earlier."])).parent)
    for name, content in {"a.pdf": pdf([SCAN]), "b.md": "", "c.txt": "", "d.TXT": "Good."}.items():
        write(f"book/{name}", content)
    os.truncate("book/c.txt", TEXT_BYTES + 1)
    steps = []
    report = acme.add_files(["nowhere", "book"], prune=True, progress=lambda *step: steps.append(step))
    assert not report.ok and report.summary == "Files: 1 added, 4 failed."
    for file, words in zip(report.failed, ["No such file", "still stored", "empty", "limit"], strict=True):
        assert words in file.message
    assert stored(acme) == [("a.pdf", "Earlier."), ("d.TXT", "Good.")]
    assert steps == sorted(steps) and steps[-1][0] == steps[-1][1]


def test_a_folder_gives_only_its_own_visible_documents(acme, write):
    for name in ("book/a.md", "book/.draft.md", "book/.git/b.md", "book/logo.png", "private.txt"):
        write(name)
    write(os.fsdecode(b"book/caf\xe9.md"))
    for link, target in {"up": ".", "loop.md": "loop.md", "out.txt": "../private.txt", "same.md": "a.md"}.items():
        Path("book", link).symlink_to(target)
    os.mkfifo("book/pipe.txt")
    report = acme.add_files("book")
    assert [source for source, _ in stored(acme)] == ["a.md", "caf\\xe9.md"]
    assert report.summary == "Files: 2 added, 5 skipped."


@pytest.mark.parametrize("key", [None, "book"])
def test_a_deleted_file_is_reported_and_goes_only_when_pruned(acme, write, key):
    write("book/kept.md"), write("book/old/gone.md")
    acme.add_files("book", key=key)
    acme.add_files(write("book/.hidden.md"), key=key and "book/.hidden.md")
    acme.add_files(write("book2/other.md").parent, key=key and "book2")
    acme.add_knowledge("Typed in.", key="book/faq", source="faq")
    shutil.rmtree("book/old"), shutil.rmtree("book2")
    assert outcomes(acme.add_files("book", key=key))["gone.md"] == "missing" and len(stored(acme)) == 5
    assert outcomes(acme.add_files("book", key=key, prune=True))["gone.md"] == "pruned"
    assert [source for source, _ in stored(acme)] == [".hidden.md", "faq", "kept.md", "other.md"]


def test_pruning_many_files_compacts_the_record_once(acme, write, monkeypatch):
    files, compacted, scrub = [write(f"book/{name}.md", name) for name in "abcd"], [], Record.scrub
    acme.add_files("book")
    for file in files[1:]:
        file.unlink()
    monkeypatch.setattr(Record, "scrub", lambda record: compacted.append(1) or scrub(record))
    assert acme.add_files("book", prune=True).summary == "Files: 1 unchanged, 3 pruned."
    assert stored(acme) == [("a.md", "a")] and compacted == [1]


def test_a_folder_that_is_empty_or_missing_prunes_nothing(acme, write):
    acme.add_files(write("disk/a.md").parent)
    for remove in (Path("disk/a.md").unlink, Path("disk").rmdir):
        remove()
        assert not acme.add_files("disk", prune=True).ok and stored(acme)


def test_a_moved_folder_replaces_its_files_under_a_key_and_is_pointed_out_without_one(acme, alex, write):
    old = write("v1/a.md", "Old.")
    acme.add_files("v1", key="book"), alex.add_files("v1")
    shutil.rmtree("v1"), write("v2/a.md", "New.")
    acme.add_files("v2", key="book")
    assert [(section.key, section.text) for section in acme.knowledge()] == [("book/a.md", "New.")]
    assert f"moved from {old}" in str(alex.add_files("v2"))


def test_pruning_leaves_another_agents_files(memory, alex, write):
    support = memory.user("alex", agent="support")
    support.add_files(write("book/a.md").parent)
    alex.add_files("book")
    Path("book/a.md").rename("book/b.md")
    assert outcomes(alex.add_files("book", prune=True)) == {"b.md": "added", "a.md": "pruned"}
    assert len(support.knowledge()) == 2


@pytest.mark.parametrize(
    ("paths", "options"),
    [("", {}), ([], {}), (3, {}), (["a.md", "b.md"], {"key": "k"}), (".", {"source": "s"}), (".", {"metadata": [1]})],
)
def test_bad_arguments_are_refused_before_any_file_is_stored(acme, write, paths, options):
    write("a.md"), write("b.md")
    with pytest.raises(InvalidInputError):
        acme.add_files(paths, **options)
    assert not stored(acme)
