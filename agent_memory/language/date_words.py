"""A language's words for months, weekdays and times such as "last week", from dateparser.

dateparser lists one formal spelling of each, so the endings, missing accents and spoken words are added here.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import regex

from agent_memory.language.dates import MONTHS, WEEKDAYS
from agent_memory.language.text import fold

UNSPACED = frozenset({"zh", "ja", "ko", "th", "lo", "km", "my"})
NEAR = {
    "0 day ago": "today",
    "1 day ago": "yesterday",
    "2 day ago": "day before yesterday",
    **{f"0 {unit} ago": f"this {unit}" for unit in ("week", "month", "year")},
    **{f"1 {unit} ago": f"last {unit}" for unit in ("week", "month", "year")},
}

_SCRIPTS = {"no": ("nb",), "zh": ("zh", "zh-Hant"), "sr": ("sr", "sr-Latn")}
# dateparser lacks many of the forms that mean "in March": some languages change the last vowel, and some add a suffix.
_CHANGE_ENDINGS = frozenset({"ru", "uk", "be", "pl", "cs", "sk", "hr", "sr", "bs", "sl", "lt", "lv", "el"})
_VOWEL = "[aeiouyāėęīąаеёиіїоуыэюяαηο]"
_ENDING = regex.compile(rf"(?:{_VOWEL}?[sσ]|{_VOWEL}|[ьй]|ий|ого)$")
_ADD_SUFFIXES = frozenset({"tr", "az", "uz", "kk", "ky", "hu", "et", "bn", "mr", "gu", "ta", "te", "kn", "ml"})
_SUFFIX = r"(?:[bdtsдт]\p{L}{0,4}|[^\s\p{Latin}\p{Cyrillic}\p{P}]{1,5})?"
# What people say, and what dateparser has for it.
_SPOKEN = {
    "ar": {"امبارح|البارحة": "امس", "اللي (?:فات|راح)": "الماضي"},
    "de": {r"(?:vorige|vergangene)(?=\w? (?:woche|monat|jahr))": "letzte"},
    "el": {"περασμεν": "προηγουμεν", "χτες": "χθες"},
    "fr": {r"(?<=(?:semaine|mois|ann[ée]e) )pass[ée]": "dernier", r"\ban dernier": "année dernière", r"\baout": "août"},
    "hi": {"हफ्त[ाे]": "सप्ताह", "महीन[ाे]": "माह", "साल": "वर्ष"},
    "hu": {"m[úu]lt": "előző"},
    "id": {"(?<=(?:minggu|bulan|tahun) )kemarin": "lalu", "pekan": "minggu"},
    "it": {r"(scors[ao]) (settimana|mese|anno)": r"\2 \1"},
    "ja": {"おととい": "一昨日", "きのう": "昨日", "去年": "昨年"},
    "ko": {"(?:지난|저번) ?(?=[주달])": "지난"},
    "nl": {r"afgelopen(?= (?:week|maand|jaar))": "vorige", r"\bgister\b": "gisteren"},
    "pt": {r"\bfaz(?= \w+ (?:dia|semana|m[eê]s|ano))": "há", r"\bem marco": "em março"},
    "th": {"อาทิตย์(?=ที่แล้ว|ก่อน)": "สัปดาห์"},
    "zh": {"[个個]?(?:礼拜|禮拜|星期)": "周", "上月": "上个月"},
}
_LONGEST_ABBREVIATION, _SAFE_WITHOUT_ACCENTS, _SHORTEST_STEM = 3, 6, 3
_ARTICLE = regex.compile(r"^\w{1,2} (?=\w+ \w{3})")
_STROKED, _UMLAUTS = str.maketrans("łıđø", "lido"), str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_ROMAN = regex.compile("[ivx]+")
_HAN_NUMBER = regex.compile(r"[一二两三四五六七八九十]{1,3}(?=[月日号號天週周年]|[个個ヶか][月星])")


@dataclass(frozen=True)
class DateWords:
    code: str
    locale: Any
    names: Sequence[tuple[str, "regex.Pattern[str]"]]
    """The English for each month, weekday and phrase such as "last week", with what says it in this language."""
    ago: "regex.Pattern[str]"
    month: "regex.Pattern[str]"

    @property
    def month_first(self) -> bool:
        return not self.locale.info.get("date_order", "DMY").startswith("D")

    def formal(self, text: str) -> str:
        """Return a text as the patterns expect it."""
        text = plain(text)
        for spoken, listed in _SPOKEN.get(self.code, {}).items():
            text = regex.sub(spoken, listed, text)
        return text


def plain(text: str) -> str:
    """Lower a text, and write its numbers in our digits. Latin letters keep their accents, which tell words apart."""
    text = unicodedata.normalize("NFKC", " ".join(text.replace("’", "'").split())).lower()
    text = regex.sub(r"[^\p{Latin}]+", lambda run: fold(run[0]).replace("\u093c", ""), text)
    text = regex.sub(r"\d", lambda digit: str(int(digit[0])), text)
    return _HAN_NUMBER.sub(lambda number: _from_han(number[0].replace("两", "二")), text)


def _from_han(number: str) -> str:
    tens, ten, units = number.rpartition("十")
    value = (unicodedata.numeric(tens[-1:] or "一") * 10 if ten else 0) + unicodedata.numeric(units[-1:] or "〇")
    return str(int(value))


@cache
def date_words(code: str) -> DateWords | None:
    from dateparser.data import language_locale_dict
    from dateparser.languages.loader import default_loader

    known = [each for each in _SCRIPTS.get(code, (code,)) if each in language_locale_dict]
    locales = [default_loader.get_locale(name) for each in known for name in (each, *language_locale_dict[each])]
    if not locales:
        return None
    tables = [locale.info | locale.info.get("relative-type", {}) for locale in locales]

    def words(key: str) -> set[str]:
        return {plain(word) for table in tables for word in table.get(key, ())}

    def whole(key: str, shortest: int = 0) -> set[str]:
        return {name for listed in {tuple(table[key]) for table in tables} for name in _whole(listed, shortest)}

    names = [(month, _any_of(_forms(whole(month), code), code)) for month in MONTHS]
    shortest = 2 if code in UNSPACED else _LONGEST_ABBREVIATION + 1
    names += [(day, _any_of(map(regex.escape, whole(day, shortest)), code)) for day in WEEKDAYS]
    # An article or a preposition changes with the sentence: "el año pasado", "del año pasado".
    near = {english: (_ARTICLE.sub("", each) for each in words(key)) for key, english in NEAR.items()}
    names += [
        (english, _any_of((_phrase(each, english, code) for each in said), code)) for english, said in near.items()
    ]
    # Where no word for "ago" is listed, the patterns for "3 days ago" end or begin with one.
    patterns = locales[0].info.get("relative-type-regex", {}).get(r"\1 day ago", ())
    ago = words("ago") or {plain(each.split()[-1 if each[0] == "(" else 0]) for each in patterns}
    month = (rf"{regex.escape(word)}\p{{L}}{{0,4}}" for word in words("month") if len(word) > 1)
    return DateWords(code, locales[0], names, _any_of(map(regex.escape, ago), code), _any_of(month, code))


def _whole(listed: Iterable[str], shortest: int) -> set[str]:
    """Leave out abbreviations, and add the longer names as they are typed without accents."""
    names = set(map(plain, listed))
    whole = {
        name
        for name in names
        if len(name) >= shortest
        and not _ROMAN.fullmatch(name)
        and not any(other != name and other.startswith(name) for other in names)
    }
    bare = {_unaccented(name) for name in whole if len(name) >= _SAFE_WITHOUT_ACCENTS}
    return whole | bare | {name.translate(_UMLAUTS) for name in whole}


def _unaccented(name: str) -> str:
    return fold(name).translate(_STROKED)


def _phrase(phrase: str, english: str, code: str) -> str:
    """Two words together are seldom anything else, so they may lack their accents, and "last week" may be inflected."""
    if " " not in phrase or code in UNSPACED:
        return regex.escape(phrase)
    spellings = [each.split() for each in {phrase, _unaccented(phrase)}]
    word = _inflected if english.startswith("last") else regex.escape
    return "|".join(" ".join(map(word, words)) for words in spellings)


def _inflected(word: str) -> str:
    stem = word[: max(_SHORTEST_STEM, len(word) - 2)]
    return rf"{regex.escape(stem)}\w{{0,{len(word) - len(stem) + 2}}}"


def _forms(names: Iterable[str], code: str) -> Iterator[str]:
    for name in names:
        yield regex.escape(name) + (_SUFFIX if code in _ADD_SUFFIXES else "")
        if code in _CHANGE_ENDINGS:
            stem = _ENDING.sub("", name)
            yield rf"{regex.escape(stem)}(?:{_VOWEL}|ому){'?' if len(stem) > 2 else ''}"


def _any_of(patterns: Iterable[str], code: str) -> "regex.Pattern[str]":
    either = "|".join(sorted(patterns, key=len, reverse=True)) or "(?!)"
    return regex.compile(rf"(?<!\d(?=\d))(?:{either})(?!(?<=\d)\d)" if code in UNSPACED else rf"\b(?:{either})\b")
