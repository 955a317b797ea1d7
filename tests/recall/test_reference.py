"""Which sections of a handbook a context shows."""

import random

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


@pytest.mark.parametrize("max_tokens", [1000, 200])
def test_the_rows_that_a_request_names_are_found_among_many_that_share_a_word(memory, max_tokens):
    brands = "Alpine Breeze Comet Delta Ember Fjord Glacier Harbor Iris Jade Kestrel Lynx Meadow Nova Orion"
    goods = "helmet saddle pump lock light tyre pedal basket bell rack"
    names = [f"{brand} {good}" for brand in brands.split() for good in goods.split()]
    random.Random(0).shuffle(names)
    rows = {name: f"| {name} | {100 + place} | {500 + place} |" for place, name in enumerate(names)}
    header = "| Product | Retail | Members |"
    memory.shared("shop").add_knowledge("\n".join([header, "|-|-|-|", *rows.values()]))
    alex = memory.user("alex", shared=["shop"])

    for name in names[::10]:
        text = alex.context(f"What does the {name} cost for members?", max_tokens=max_tokens).text
        assert header in text and rows[name] in text
    text = alex.context("Compare the Jade pump with the Iris lock.", max_tokens=max_tokens).text
    assert rows["Jade pump"] in text and rows["Iris lock"] in text
