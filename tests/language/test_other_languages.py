"""What works in other languages with any embedder: dates, secrets, and telling the language."""

import re
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_memory.language import classifier, requests, secrets, statements
from agent_memory.language.identify import other_languages
from agent_memory.language.other_dates import other_periods
from agent_memory.testing import FakeEmbeddings

TODAY = date(2024, 9, 30)
DATES = [line.split("\t") for line in Path(__file__).with_name("date_cases.tsv").read_text("utf-8").splitlines()]
SECRETS = Path(__file__).with_name("other_secret_cases.txt").read_text("utf-8").splitlines()[1:]


def days(query, *, looks_back=True):
    found = other_periods(query, TODAY, other_languages(query), looks_back=looks_back)
    return [part for period in found for part in (str(period.start), str(period.days))]


@pytest.mark.parametrize("case", DATES, ids=range(len(DATES)))
def test_a_query_names_these_days_and_an_everyday_word_names_none(case):
    assert days(case[0]) == case[1:]


def test_a_weekday_is_a_date_only_in_a_question_about_the_past():
    assert days("Что приготовить гостям в субботу?", looks_back=False) == []


def test_what_was_said_on_the_named_day_comes_first(alex):
    for month, text in enumerate(["Le robinet fuit.", "Je repeins la cuisine.", "Le vélo grince."], 3):
        alex.add([{"role": "user", "content": text, "at": datetime(2024, month, 9, tzinfo=UTC), "session": text}])
    asked = {"k": 1, "now": datetime(2024, 9, 30, tzinfo=UTC)}
    assert alex.recall("De quoi avons-nous parlé en avril ?", **asked)[0].text == "Je repeins la cuisine."
    assert alex.recall("5月9日に何を話したっけ？", **asked)[0].text == "Le vélo grince."


@pytest.mark.parametrize("query", ["was war gestern", "gestern", "rezept von gestern"])
def test_a_query_too_short_to_tell_by_is_read_in_the_language_of_the_user(alex, query):
    said = {(3, 9): "Der Wasserhahn tropft.", (9, 29): "Ich streiche die Küche.", (10, 9): "Mein Fahrrad quietscht."}
    for (month, day), text in said.items():
        at = datetime(2024 - (month > 9), month, day, 12, tzinfo=UTC)
        alex.add([{"role": "user", "content": text, "at": at, "session": text}])
    [hit] = alex.recall(query, k=1, now=datetime(2024, 9, 30, 12, tzinfo=UTC))
    assert hit.text == "Ich streiche die Küche." and hit.signals["date"] > 0


def test_english_loads_neither_library(path):
    program = f"""if True:
        import sys, agent_memory
        with agent_memory.Memory({str(path)!r}, llm=None, embeddings="fake", background=False) as memory:
            memory.user("alex").add("We booked the café for Zoë's party in March.")
            for query in ("What did I book in March?", "party ideas", "Where is Zoë's party?"):
                assert memory.user("alex").recall(query)
        assert not {{"dateparser", "py3langid", "torch"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("case", SECRETS, ids=range(len(SECRETS)))
def test_the_secret_alone_is_masked(case):
    after, _, marked = case.rpartition(" >> ")
    masked = secrets.mask(re.sub("[⟦⟧]", "", marked), after)
    assert masked == re.sub("⟦.*?⟧", secrets.MASK, marked) == secrets.mask(masked)


def test_a_secret_in_another_language_reaches_no_embedder(open_memory):
    class Hosted(FakeEmbeddings):
        def embed_documents(self, texts):
            sent.extend(texts)
            return super().embed_documents(texts)

    sent = []
    user = open_memory(embeddings=Hosted()).user("olga")
    user.add("Код от домофона 7315, запиши.")
    assert user.recall("домофон")[0].text == "Код от домофона [secret], запиши."
    assert "домофона" in "".join(sent) and "7315" not in "".join(sent)


WORDS = [*" ".join([*SECRETS, *(case[0] for case in DATES)]).split(), "İ", "\ud800", "十十月", "99/99", "0.0.", "\n"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)


@given(TEXTS, TEXTS, st.sampled_from(["fr", "ru", "tr", "zh", "ar", "xx"]))
def test_any_mixture_of_scripts_can_be_read(text, after, language):
    assert all(0 <= start < end <= len(text) for start, end in secrets.find(text, after))
    assert all(period.days > 0 for period in other_periods(text, TODAY, [language], looks_back=True))
    assert "".join(text[start:end] for start, end in statements.split(text, multilingual=True)) == text


@pytest.mark.parametrize(
    "parts",
    [
        ["Corrige le texte de ma tante : ", "Je suis couturière."],
        ["姉の文を直して。", "「私は保育士です。」"],
        ["我对芒果过敏很多年了，", "能换成什么？"],
        ["Встреча в 12:30, да?"],
    ],
)
def test_what_is_introduced_or_asked_is_judged_apart(parts):
    text = "".join(parts)
    assert [text[start:end] for start, end in statements.split(text, multilingual=True)] == parts


def test_a_short_question_is_no_list_of_search_terms():
    bare = [requests.is_bare(query) for query in ("今夜は何を作ろう？", "Что купить?", "домофон", "誕生日")]
    assert bare == [False, False, True, True]


def judged(text, **chances):
    """Classify a text with a multilingual vector to which the classifier gives these chances."""
    weights = classifier.load("requests", multilingual=True).vector_weights
    scores = np.log([chances.get(kind, 1e-4) for kind in requests.Request._fields])
    vector = np.linalg.lstsq(weights[:-1].T, scores - scores.mean() - weights[-1], rcond=1e-2)[0]
    return requests.classify(text, vector.astype(np.float32), multilingual=True)


def test_a_question_is_general_knowledge_in_another_language_only_beyond_doubt():
    assert judged("Где лежит паспорт?", general=0.6, lookup=0.4).lookup > 0.9
    assert judged("Где лежит Непал?", general=0.95, lookup=0.05).general > 0.8


def test_a_short_request_in_another_language_is_not_taken_for_search_terms():
    assert judged("给我写段个人简介", advice=1).advice > 0.9
    assert judged("个人简介", advice=1).lookup > 0.5
