import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph

from agent_memory import ConfigurationError, InvalidInputError, LimitError
from agent_memory.documents import read_file
from agent_memory.documents.reading import TEXT_BYTES
from tests.documents.pdfs import SCAN, drawn, pdf


def read(name, data):
    found = read_file(name, data.encode() if isinstance(data, str) else data).sections
    return [(section.metadata.get("heading"), section.page_content) for section in found]


def pages(data):
    found = read_file("a.pdf", data).sections
    return [(s.metadata["page"], s.metadata.get("heading"), s.page_content) for s in found]


def test_markdown_sections_keep_their_heading_path_and_their_text():
    code = "```sh\n# not a heading\n```\n\n    # nor this\n\n> # nor this"
    table = "| Item | Days |\n|---|---|\n| Shoes | 30 |"
    text = (
        f"Welcome.\n\nReturns\n=======\n## *EU* `only` {{#eu}}\n{code}\n\n<!-- Draft: 7 days -->\n\nUS\n--\n{table}\n"
        "# Hours\n## Closed on Sundays\n# End\nBye."
    )
    assert read("a.md", text) == [
        (None, "Welcome."),
        ("Returns > EU only", code),
        ("Returns > US", table),
        ("Hours > Closed on Sundays", "Closed on Sundays"),
        ("End", "Bye."),
    ]


def test_a_paragraph_that_a_rule_makes_a_heading_is_not_cut_short():
    paragraph = "Many words. " * 40 + "The end."
    (heading, text), _ = read("a.md", f"{paragraph}\n---\nMore.")
    assert text == paragraph and len(heading) == 200


@pytest.mark.parametrize(
    "front",
    [
        "---\ntitle: Returns\nfrom: 2025-03-01\ntags: [a, 2]\npage: 9\nauthor: {name: x}\n---",
        '+++\ntitle = "Returns"\nfrom = 2025-03-01\ntags = ["a", 2]\n+++',
    ],
)
def test_front_matter_becomes_metadata(front):
    (section,) = read_file("a.md", f"{front}\nIn 14 days.".encode()).sections
    fields = {"title": "Returns", "from": "2025-03-01", "tags": ["a", 2], "heading": "Returns", "source": "a.md"}
    assert (section.page_content, section.metadata) == ("In 14 days.", fields)


@pytest.mark.parametrize("front", ["title: Returns: EU", "a: &a [1]\nb: *a", "a: !!python/name:os.getcwd"])
def test_front_matter_that_cannot_be_read_is_kept_as_text(front):
    text = read_file("a.md", f"---\n{front}\n---\nBody.".encode())
    assert [section.page_content for section in text.sections] == [front, "Body."]
    assert "front matter" in text.warnings[0]


def test_front_matter_keeps_its_values_as_they_were_written():
    front = "\n--- \nLast updated: 2025-03-01\nin: no\nopens: 9:30\nzip: 01234\nid: '7'\nfee: 9.50\ndraft: false\n---\n"
    fields = {"Last updated": "2025-03-01", "in": "no", "opens": "9:30", "zip": "01234", "id": "7", "fee": 9.5}
    (section,) = read_file("a.md", f"{front}Body.".encode()).sections
    assert section.metadata == fields | {"draft": False, "source": "a.md"}


def test_markdown_leaves_out_embedded_pictures_and_comments_in_lists():
    text = f"- See ![map][1]\n  <!-- Draft -->\n\n[1]: <data:image/png;base64,{'QUJD' * 1_500_000}>"
    assert read("a.md", text) == [(None, "- See ![map][1]\n\n[1]: <data:image/png;base64,…>")]


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
def test_spaces_that_cannot_be_seen_change_nothing(name):
    assert read(name, "#\xa0Fees \nIt is\xa05.\t\nPay.") == read(name, "# Fees\nIt is 5.\nPay.")


def test_an_opening_rule_is_not_front_matter():
    assert "Open daily." in read("a.md", "---\nOpen daily.\n\n---\nBody.")[0][1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(("name", "text"), [("a.md", "---\na: 1\n---\n# Café\nOne\ntwo €"), ("a.txt", "Café\n# One")])
def test_a_file_as_windows_saves_it_reads_as_a_clean_one(name, text, encoding):
    assert read(name.upper(), text.replace("\n", "\r\n").encode(encoding)) == read(name, text)


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("", "utf-16"),
        ("<meta charset=iso-8859-1>", "cp1252"),
        ("<meta charset=windows-1252>", "utf-8"),
    ],
)
def test_html_is_read_in_its_own_encoding(label, encoding):
    assert read("A.HTM", f"{label}<h1>Café</h1>\r\n<p>It’s 5&nbsp;€".encode(encoding)) == [("Café", "It’s 5 €")]


def test_html_keeps_what_a_visitor_reads():
    page = """<html><head><title>Help</title><style>p {}</style></head><body>
    <header>Sign in</header><nav><h2>Menu</h2></nav><script>track()</script><!-- draft -->
    <p># Not a heading<p hidden>Old<p style="display: none">Older
    <h1>Returns<br>policy <a href="#r">¶</a></h1><div role=tabpanel hidden>See <a href="/x">this</a>.</div>
    <h2><b>EU</b></h2><table><tr><td>Item<td>Days<tr><td>Shoes<td>30</table>
    <h2>How</h2><ol start=2><li>Pack<li>Use <a href="https://example.com/f">the form</a></ol>
    <footer>Copyright</footer>"""
    assert read("a.html", page) == [
        ("Help", "# Not a heading"),
        ("Returns policy", "See this."),
        ("Returns policy > EU", "| Item | Days |\n| --- | --- |\n| Shoes | 30 |"),
        ("Returns policy > How", "2. Pack\n3. Use the form (https://example.com/f)"),
    ]


SEEN = {
    "<address>Room 1</address>20 beds<details><summary>Dogs?</summary>No</details>": "Room 1\n\n20 beds\n\nDogs?\n\nNo",
    "<p>10<sup>9</sup>, $45<sup>99</sup>, 1<sup>st</sup>, CO<sub>2</sub>": "10^9, $45^99, 1st, CO2",
    "<strike>30</strike> <s>20</s> <span style='text-decoration: line-through'>9</span> 7": "~~30~~ ~~20~~ ~~9~~ 7",
    "<ol type=a><li>One<li value=4>Two</ol><ol type=I start=4><li>Three</ol>": "a. One\nd. Two\n\nIV. Three",
    "<p>Wash your\r\n  hands.<a href='tel:5550100'> Call</a>": "Wash your hands. Call (tel:5550100)",
    "<main></main><p>Beside an empty main": "Beside an empty main",
}


@pytest.mark.parametrize("page", SEEN)
def test_html_writes_out_what_only_its_look_says(page):
    assert read("a.html", page) == [(None, SEEN[page])]


def test_a_cell_stays_in_its_column():
    page = """<table><tr><th><h3>Drug</h3><th>For<th>mg<th>Sold
    <tr><td rowspan=2>A<td>Adult<td>500<td rowspan=2><svg aria-label=Yes></svg>
    <tr><td>Child<td>1 | 2
    <tr><td>B<td colspan=2>Ask<td><input type=checkbox></table>"""
    ((_, table),) = read("a.html", page)
    assert table.splitlines() == [
        "| Drug | For | mg | Sold |",
        "| --- | --- | --- | --- |",
        "| A | Adult | 500 | Yes |",
        r"| A | Child | 1 \| 2 | Yes |",
        "| B | Ask | Ask | [ ] |",
    ]


@pytest.mark.parametrize("head", ["{}", "<thead>{}<tbody>"])
def test_a_header_of_several_rows_names_each_column_in_one(head):
    rows = "<tr><th colspan=3>2025<tr><th rowspan=2>Plan<th colspan=2>Price<tr><th>Month<th>Year"
    ((_, table),) = read("a.html", f"<table>{head.format(rows)}<tr><th>Basic<td>9<td>90</table>")
    assert table.splitlines() == [
        "| 2025 > Plan | 2025 > Price > Month | 2025 > Price > Year |",
        "| --- | --- | --- |",
        "| Basic | 9 | 90 |",
    ]


@pytest.mark.parametrize("row", ["<th>Basic<td>9<td>90", "<th colspan=3>Yearly"])
def test_the_row_below_a_merged_heading_need_not_be_part_of_the_header(row):
    ((_, table),) = read("a.html", f"<table><tr><th>Plan<th colspan=2>Price<tr>{row}</table>")
    assert table.splitlines()[:2] == ["| Plan | Price | Price |", "| --- | --- | --- |"]


def test_a_card_keeps_its_own_header_and_footer():
    page = """<div><header>Sign in</header><h1>Sites</h1>
    <ul><li><header><h2>North</h2></header>Opens at 8<footer>Not Mondays</footer><li><h2>South</h2>Opens at 9</ul>
    <div><footer><h4>Links</h4></footer></div></div>"""
    assert read("a.html", page) == [("Sites > North", "Opens at 8\n\nNot Mondays"), ("Sites > South", "Opens at 9")]


def test_a_table_that_lays_out_a_page_is_read_as_the_page():
    page = "<table><tr><td><h1>Sizes</h1><table><thead><tr><th>EU<th>US<tbody><tr><td>42<td>9</table></table>"
    assert read("a.html", page) == [("Sizes", "| EU | US |\n| --- | --- |\n| 42 | 9 |")]


def test_html_fetches_nothing(openai, tmp_path):
    (tmp_path / "secret").write_text("Private")
    page = f"""<!DOCTYPE html [<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]>
    <link rel=stylesheet href="{openai.url}"><p>Text &x;<img src="{openai.url}"><iframe src="{openai.url}"></iframe>"""
    ((_, text),) = read("a.xhtml", page)
    assert "Text" in text and "Private" not in text and not openai.requests


@pytest.mark.parametrize("exact", [True, False], ids=["entries point at lines", "entries point at pages"])
def test_pdf_sections_follow_the_outline_over_pages(exact):
    data = pdf(
        ["Cover.", "# Returns", "Be quick.", "## EU", "In 14 days,", "1"],
        ["or in 30.", "## 1.2 US|US", "In 60 days."],
        exact=exact,
    )
    assert pages(data) == [
        (1, None, "Cover."),
        (1, "Returns", "Be quick."),
        (1, "Returns > EU", "In 14 days,"),
        (2, "Returns > EU", "or in 30."),
        (2, "Returns > US", "1.2 US\nIn 60 days."),
    ]


def test_an_entry_that_is_worded_unlike_the_page_begins_where_it_points():
    assert pages(pdf(["Before.", "# Sending back|Returns", "After."]))[1] == (1, "Returns", "Sending back\nAfter.")


def test_words_that_a_line_broke_are_mended():
    lines = ["Ask for a re-", "placement by e-", "mail in the 14-", "day time, if non-", "EU. Any e-mail will do."]
    ((_, _, text),) = pages(pdf(lines))
    assert (
        " ".join(text.split()) == "Ask for a replacement by e-mail in the 14-day time, if non-EU. Any e-mail will do."
    )


def test_a_running_header_and_footer_are_kept_once():
    data = pdf(*(["Handbook", "", "", f"Rule {n}.", "Always.", *[""] * 40, f"Page {n} of 3"] for n in (1, 2, 3)))
    assert [text for *_, text in pages(data)] == [
        "Handbook\nRule 1.\nAlways.\nPage 1 of 3",
        "Rule 2.\nAlways.",
        "Rule 3.\nAlways.",
    ]


@pytest.mark.parametrize("turned", [False, True])
def test_a_browsers_header_and_footer_are_kept_once(turned):
    def draw(canvas):
        for number in (1, 2, 3):
            if turned:
                canvas.setPageRotation(90)
                canvas.transform(0, 1, -1, 0, 842, 0)
            canvas.drawString(30, 500, f"Rule {number}.")
            canvas.drawString(30, 820, "Handbook")
            canvas.drawString(30, 20, f"example.com {number}/3")
            canvas.showPage()

    assert [text for *_, text in pages(drawn(draw))] == ["Rule 1.\nHandbook\nexample.com 1/3", "Rule 2.", "Rule 3."]


def test_lines_that_are_printed_sideways_are_not_taken_for_a_footer():
    def draw(canvas):
        for number in (1, 2, 3):
            canvas.rotate(90)
            canvas.drawString(20, -100, "Take with food.")
            canvas.drawString(200, -120, f"Drug {number}")
            canvas.drawString(200, -140, "Daily")
            canvas.showPage()

    assert ["with food" in text for *_, text in pages(drawn(draw))] == [True] * 3


def test_raised_digits_do_not_join_a_number():
    def draw(canvas):
        text = Paragraph("Up to 10<super>9</super> of 109, or 10<super>-3</super> of 10-3.")
        text.wrap(400, 100)
        text.drawOn(canvas, 72, 700)

    ((*_, text),) = pages(drawn(draw))
    assert " ".join(text.split()) == "Up to 10^9 of 109, or 10^-3 of 10-3."


def test_what_was_typed_into_a_form_is_read_beside_its_label():
    def draw(canvas):
        for height, label in ((700, "Allergies:"), (670, "Smoker:"), (640, "Notes:")):
            canvas.drawString(72, height, label)
        canvas.acroForm.textfield(name="allergy", value="Penicillin", x=150, y=695, height=18)
        canvas.acroForm.textfield(name="office", value="Hidden", x=350, y=695, height=18, annotationFlags="hidden")
        for left, value in ((150, "yes"), (200, "no")):
            canvas.acroForm.radio(name="smokes", value=value, selected=value == "no", x=left, y=665)
        canvas.freeTextAnnotation(contents="Call first", DA="/Helv 12 Tf", Rect=(72, 560, 300, 630))

    assert pages(drawn(draw))[0][2] == "Allergies: [allergy: Penicillin]\nSmoker: [smokes: no]\nNotes: [Call first]"


def test_a_page_whose_letters_are_shapes_is_named():
    def draw(canvas):
        canvas.drawString(72, 700, "One.")
        canvas.showPage()
        for left in range(72, 500, 5):
            canvas.circle(left, 700, 2)

    assert read_file("a.pdf", drawn(draw)).warnings[0].startswith("Page 2 is a scan or a picture")


def test_scanned_pages_are_named_and_the_others_are_read():
    text = read_file("a.pdf", pdf(["One."], [SCAN], [], [SCAN, "4"], ["Five."]))
    assert [section.metadata["page"] for section in text.sections] == [1, 5]
    assert text.warnings[0].startswith("Pages 2, 4 are scans")


def test_a_pdf_that_opens_without_a_password_is_read():
    assert pages(pdf(["Text."], encrypt=StandardEncryption("", "owner"))) == [(1, None, "Text.")]


def test_threads_can_read_pdfs_at_once():
    data = pdf(*[["# Title", "Text."]] * 5)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(pages, [data] * 20)) == [pages(data)] * 20


def unnamed_letters(canvas):
    pdfmetrics.registerFont(TTFont("Vera", "Vera.ttf"))
    canvas.setFont("Vera", 12)
    canvas.drawString(72, 700, "éàüöñç")


UNREADABLE = {
    "scan.pdf": (pdf([SCAN], [SCAN, "Scanned with an app"]), "scanned.*OCR"),
    "fax.pdf": (pdf([SCAN, "03/01/2025 09:14 FAX 555 0100 NORTHSIDE CLINIC P.001"]), "scanned.*OCR"),
    "shapes.pdf": (drawn(unnamed_letters).replace(b"/ToUnicode", b"/NoUnicode"), "fonts name no letters.*OCR"),
    "old.html": ("<p>Señor".encode("cp1252"), "Save it as UTF-8"),
    "mislabelled.html": ("<meta charset=utf-8><p>5 €".encode("cp1252"), "Save it as UTF-8"),
    "merged.html": (b"<table><tr>" + b"<td rowspan=9999>%s" % (b"x" * 200) * 100 + b"<tr>" * 999, "limit"),
    "locked.pdf": (pdf(["Text."], encrypt="password"), "encrypted"),
    "cut.pdf": (pdf(["Text."])[:400], "damaged"),
    "page.pdf": (b"<html>Not found</html>", "not a PDF"),
    "blank.pdf": (pdf([]), "empty"),
    "none.pdf": (b"", "empty"),
    "blank.md": (b"\xef\xbb\xbf \r\n", "empty"),
    "app.html": (b"<script>start()</script>", "empty"),
    "deep.html": (b"<div>" * 3000 + b"Text", "nested"),
    "picture.html": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe\x81", "not HTML"),
    "old.txt": ("Café".encode("cp1252"), "Save it as UTF-8"),
    "data.bin": (b"abcd\0\0\0\1", "binary"),
    "letter.docx": (b"PK", "Save it as"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_file_that_cannot_be_read_says_why(name):
    data, why = UNREADABLE[name]
    with pytest.raises(InvalidInputError, match=why):
        read_file(name, data)


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(LimitError, match="Split it"):
        read_file("a.html", bytes(TEXT_BYTES + 1))


def test_without_the_extra_markdown_works_and_the_rest_say_what_to_install(monkeypatch):
    for module in ("markdown", "text", "html", "pdf"):
        monkeypatch.delitem(sys.modules, f"agent_memory.documents.{module}", raising=False)
    for module in ("bs4", "lxml", "markdownify", "pypdfium2"):
        monkeypatch.setitem(sys.modules, module, None)
    assert read("a.md", "# A\nB") == [("A", "B")]
    for name in ("a.pdf", "a.html"):
        with pytest.raises(ConfigurationError, match=r"pip install '\.\[documents\]'"):
            read_file(name, b"text")
