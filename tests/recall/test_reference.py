"""Which sections of a handbook a context shows."""

import pytest

SECTIONS = [
    "The apps keep recent boards offline, and sync later.",
    "Schools and charities pay half price.",
    "Deleted cards stay in the trash for 30 days.",
    "A file can be up to 250 MB.",
    "Chat support is staffed on weekdays.",
    "Customer data is kept in Frankfurt.",
    "Guests are not billed.",
    "Invoices are under Settings.",
]


@pytest.fixture
def reader(memory):
    for text in SECTIONS:
        memory.shared("help").add_knowledge(text)
    return memory.user("alex", shared=["help"])


def test_only_the_sections_that_match_are_shown(reader):
    context = reader.context("What did you say about deleted cards in the trash?")
    assert [hit.text for hit in context.hits] == [SECTIONS[2]]
    assert {hit.reason for hit in context.dropped} == {"irrelevant"}


def test_a_request_for_advice_does_not_count_against_a_handbook(reader):
    reader.remember("Works offline on trains")
    signals = {hit.kind: hit.signals for hit in reader.recall("What should I do to work offline?", k=2)}
    assert signals["knowledge"]["reference"] > 0.25 and "reference" not in signals["fact"]
