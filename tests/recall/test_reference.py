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


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("rule", ["| --- | --- | --- |", "|:-|-:|-|"])
def test_a_row_of_a_long_table_comes_with_its_header(alex, rule, newline):
    rows = [f"| Item {number} | {100 + number} | - |" for number in range(200)]
    rows[120] = "| Ferritin | 38 | - |"
    after = "Parking is free. " * 60 + "The canteen sells soup."
    alex.add_knowledge(newline.join(["Prices.", "", "| Test | Uninsured | Insured |", rule, *rows, "", after]))
    text = alex.context("How much is ferritin?").text
    assert text.count("| Test | Uninsured | Insured |") == 1 and "| Ferritin | 38 |" in text and "Item 1 " not in text
    assert "Uninsured" not in alex.recall("Does the canteen sell soup?")[0].text
