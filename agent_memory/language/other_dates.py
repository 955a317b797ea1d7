"""Reading the periods that a query names in another language: "en mars", "9 августа", "先週".

dateparser knows the words of each language. Its own search finds a date in most sentences, since "mar", "a" and "so"
all abbreviate one, so only whole names count here. Each is put into English, and `dates` says which days it means.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import regex

from agent_memory.language.dates import MONTHS, WEEKDAYS, Period, periods
from agent_memory.language.text import fold

_SCRIPTS = {"no": ("nb",), "zh": ("zh", "zh-Hant"), "sr": ("sr", "sr-Latn")}
_UNSPACED = frozenset({"zh", "ja", "ko", "th", "lo", "km", "my"})
# dateparser lacks many of the forms that mean "in March": some languages change the last vowel, and some add a suffix.
_CHANGE_ENDINGS = frozenset({"ru", "uk", "be", "pl", "cs", "sk", "hr", "sr", "bs", "sl", "lt", "lv", "el"})
_VOWEL = "[aeiouyāėęīąаеёиіїоуыэюяαηο]"
_ENDING = regex.compile(rf"(?:{_VOWEL}?[sσ]|{_VOWEL}|[ьй]|ий|ого)$")
_ADD_SUFFIXES = frozenset({"tr", "az", "uz", "kk", "ky", "hu", "et", "bn", "mr", "gu", "ta", "te", "kn", "ml"})
_SUFFIX = r"(?:[bdtsдт]\p{L}{0,4}|[^\s\p{Latin}\p{Cyrillic}\p{P}]{1,5})?"
_CAPITALISE_MONTHS = frozenset({"de", "lb", "tr", "id", "ms", "el", "af", "sw", "tl", "vi", "cy", "ga", "mt"})
# These names are everyday words too, so they count only beside a number or the word for "month", or with a capital.
_ALSO_WORDS = {
    "ro": {"mai", "luni"},
    "tr": {"ocak", "ekim", "aralık", "pazar"},
    "fa": {"می", "مه"},
    "ru": {"среда"},
    "id": {"minggu"},
}
_NEAR = {
    "0 day ago": "today",
    "1 day ago": "yesterday",
    "2 day ago": "day before yesterday",
    **{f"0 {unit} ago": f"this {unit}" for unit in ("week", "month", "year")},
    **{f"1 {unit} ago": f"last {unit}" for unit in ("week", "month", "year")},
}
_LONGEST_ABBREVIATION, _SAFE_WITHOUT_ACCENTS = 3, 6
_ARTICLE = regex.compile(r"^\w{1,2} (?=\w+ \w{5})")
_ROMAN = regex.compile("[ivx]+")
_CAPITALISED = regex.compile(r"(?<=[\w,] )\p{Lu}\p{Ll}+")
_HAN_NUMBER = regex.compile(r"[一二两三四五六七八九十]{1,3}(?=[月日号號天週周年]|[个個ヶか][月星])")
_YEAR = r"(?P<year>(?:19|20)\d\d)(?![\d:/-])"
_DAY_BEFORE = regex.compile(r"(?<![\d:.,/])(?P<day>\d\d?)(?:\.|-?\p{L}{1,3})? ?(?:\p{L}{2} )?\Z")
_DAY_AFTER = regex.compile(r" ?(?P<day>\d\d?)(?![\d:]|[.,]\d)")
_YEAR_BEFORE = regex.compile(rf"{_YEAR}(?:\.|\p{{L}}{{1,2}})? ?\Z")
_YEAR_AFTER = regex.compile(rf",? (?:\p{{L}}{{2,3}} )?{_YEAR}")
_YEAR_ALONE = regex.compile(rf"(?<=\b\p{{Ll}}{{1,3}} ){_YEAR}|{_YEAR}(?=[年년])")
_NUMERIC = regex.compile(r"(?<![\d./-])(\d\d?)(?:\.(\d\d?)\.|/(\d\d?))(?![\d/])")
_FRACTION = regex.compile(r"1/[2348]|2/3|3/4|24/7")
_AGO = regex.compile(r"(?:(\d{1,3})|\p{L}+) (day|week|month|year) ago")
_AGO_WORDS, _AGO_CHARACTERS, _MOST_AGO = 5, 7, 3
_MOST_CHARACTERS = 1000


@dataclass(frozen=True)
class _Language:
    code: str
    locale: Any
    names: Sequence[tuple[str, "regex.Pattern[str]"]]
    """The English for each month, weekday and phrase such as "last week", with what says it in this language."""
    ago: "regex.Pattern[str]"
    month: "regex.Pattern[str]"

    @property
    def month_first(self) -> bool:
        return not self.locale.info.get("date_order", "DMY").startswith("D")


def other_periods(text: str, today: date, languages: Iterable[str], *, looks_back: bool) -> list[Period]:
    """Return the periods that a text names in the first of `languages` in which it names any.

    A weekday, a bare year or "3/8" counts only in a text that `looks_back`.
    """
    text = text[:_MOST_CHARACTERS]
    capitalised = set(map(_plain, _CAPITALISED.findall(text)))
    for language in filter(None, map(_language, languages)):
        said = _in_english(_plain(text), capitalised, language, looks_back)
        if found := [period for phrase in said for period in periods(phrase, today)]:
            return list(dict.fromkeys(found))
    return []


def _plain(text: str) -> str:
    """Lower a text, and write its numbers in our digits. Latin letters keep their accents, which tell words apart."""
    text = unicodedata.normalize("NFKC", " ".join(text.replace("’", "'").split())).lower()
    text = regex.sub(r"[^\p{Latin}]+", lambda run: fold(run[0]).replace("\u093c", ""), text)
    text = regex.sub(r"\d", lambda digit: str(int(digit[0])), text)
    return _HAN_NUMBER.sub(lambda number: _from_han(number[0].replace("两", "二")), text)


def _from_han(number: str) -> str:
    tens, ten, units = number.rpartition("十")
    value = (unicodedata.numeric(tens[-1:] or "一") * 10 if ten else 0) + unicodedata.numeric(units[-1:] or "〇")
    return str(int(value))


def _in_english(text: str, capitalised: set[str], language: _Language, looks_back: bool) -> list[str]:
    said, taken = list(_ago(text, language)), set[int]()
    found = [(english, match) for english, pattern in language.names for match in pattern.finditer(text)]
    for english, match in sorted(found, key=lambda each: -len(each[1][0])):
        if taken.isdisjoint(places := range(*match.span())):
            taken.update(places)
            if english in _NEAR.values():
                said.append(english)
            elif english in MONTHS and (numbered := _with_numbers(english, match, language)):
                said.append(numbered)
            elif _is_meant(match, match[0] in capitalised, language) and (english in MONTHS or looks_back):
                said.append(f"in {english}" if english in MONTHS else f"on {english}")
    dated = [phrase for phrase in said if phrase.split()[-1] in MONTHS]
    if dated and (year := next((phrase for phrase in said if phrase.endswith(" year")), None)):
        return [f"{phrase} {year}" for phrase in dated]
    if looks_back and not said:
        return list(_numeric(text, language)) or [f"in {year['year']}" for year in _YEAR_ALONE.finditer(text)]
    return said


def _with_numbers(month: str, match: "regex.Match[str]", language: _Language) -> str:
    """Return a month with the day and the year that stand beside it, or "" if neither does."""
    text, (start, end) = match.string, match.span()
    if language.month_first:
        day, year = _DAY_AFTER.match(text, end), _YEAR_BEFORE.search(text, 0, start)
    else:
        day, year = _DAY_BEFORE.search(text, 0, start), _YEAR_AFTER.match(text, end)
    return f"on {day['day'] if day else ''} {month} {year['year'] if year else ''}".rstrip() if day or year else ""


def _is_meant(match: "regex.Match[str]", capital: bool, language: _Language) -> bool:
    """Whether the name of a month or a weekday is that here, and not a person, a planet or an everyday word."""
    if language.month.search(match.string, max(0, match.start() - 8), match.end() + 8):
        return True
    if language.code in _CAPITALISE_MONTHS:
        return capital or match[0] not in _ALSO_WORDS.get(language.code, ())
    return not capital and match[0] not in _ALSO_WORDS.get(language.code, ())


def _numeric(text: str, language: _Language) -> Iterator[str]:
    for match in _NUMERIC.finditer(text):
        day, month = int(match[1]), int(match[2] or match[3])
        day, month = (month, day) if language.month_first else (day, month)
        if 1 <= month <= len(MONTHS) and not _FRACTION.fullmatch(match[0]):
            yield f"on {day} {MONTHS[month - 1]}"


def _ago(text: str, language: _Language) -> Iterator[str]:
    """Have dateparser translate the runs of words around each "ago", and yield those that count days or more."""
    from dateparser.conf import settings

    unit, reach = (r"\d+|\S", _AGO_CHARACTERS) if language.code in _UNSPACED else (r"[\w'-]+", _AGO_WORDS)
    words = [word.span() for word in regex.finditer(unit, text)]
    for ago in list(language.ago.finditer(text))[:_MOST_AGO]:
        starts = [start for start, _ in words if start <= ago.start()][-reach:]
        ends = [end for _, end in words if end >= ago.end()][:reach]
        runs = [*(text[start : ends[0]] for start in starts), *(text[starts[-1] : end] for end in ends)]
        translated = (" ".join(language.locale.translate(run, settings=settings).split()) for run in runs)
        reordered = (regex.sub(r"^ago (.*)", r"\1 ago", each) for each in translated)
        if counted := next(filter(None, map(_AGO.fullmatch, reordered)), None):
            # For many languages it knows no number words, and what people spell out is a small number.
            yield f"{counted[1] or 'few'} {counted[2]} ago"


@cache
def _language(code: str) -> _Language | None:
    from dateparser.data import language_locale_dict
    from dateparser.languages.loader import default_loader

    known = [each for each in _SCRIPTS.get(code, (code,)) if each in language_locale_dict]
    locales = [default_loader.get_locale(name) for each in known for name in (each, *language_locale_dict[each])]
    if not locales:
        return None
    tables = [locale.info | locale.info.get("relative-type", {}) for locale in locales]

    def words(key: str) -> set[str]:
        return {_plain(word) for table in tables for word in table.get(key, ())}

    def whole(key: str, shortest: int = 0) -> set[str]:
        return {name for listed in {tuple(table[key]) for table in tables} for name in _whole(listed, shortest)}

    names = [(month, _any_of(_forms(whole(month), code), code)) for month in MONTHS]
    shortest = 2 if code in _UNSPACED else _LONGEST_ABBREVIATION + 1
    names += [(day, _any_of(map(regex.escape, whole(day, shortest)), code)) for day in WEEKDAYS]
    # An article or a preposition changes with the sentence: "el año pasado", "del año pasado".
    near = {english: (_ARTICLE.sub("", each) for each in words(key)) for key, english in _NEAR.items()}
    names += [(english, _any_of(map(regex.escape, phrases), code)) for english, phrases in near.items()]
    # Where no word for "ago" is listed, the patterns for "3 days ago" end or begin with one.
    patterns = locales[0].info.get("relative-type-regex", {}).get(r"\1 day ago", ())
    ago = words("ago") or {_plain(each.split()[-1 if each[0] == "(" else 0]) for each in patterns}
    month = (rf"{regex.escape(word)}\p{{L}}{{0,4}}" for word in words("month") if len(word) > 1)
    return _Language(code, locales[0], names, _any_of(map(regex.escape, ago), code), _any_of(month, code))


def _whole(listed: Iterable[str], shortest: int) -> set[str]:
    """Leave out abbreviations, and add the longer names as they are typed without accents."""
    names = set(map(_plain, listed))
    whole = {
        name
        for name in names
        if len(name) >= shortest
        and not _ROMAN.fullmatch(name)
        and not any(other != name and other.startswith(name) for other in names)
    }
    return whole | {fold(name) for name in whole if len(name) >= _SAFE_WITHOUT_ACCENTS}


def _forms(names: Iterable[str], code: str) -> Iterator[str]:
    for name in names:
        yield regex.escape(name) + (_SUFFIX if code in _ADD_SUFFIXES else "")
        if code in _CHANGE_ENDINGS:
            stem = _ENDING.sub("", name)
            yield rf"{regex.escape(stem)}(?:{_VOWEL}|ому){'?' if len(stem) > 2 else ''}"


def _any_of(patterns: Iterable[str], code: str) -> "regex.Pattern[str]":
    either = "|".join(sorted(patterns, key=len, reverse=True)) or "(?!)"
    return regex.compile(rf"(?<!\d(?=\d))(?:{either})(?!(?<=\d)\d)" if code in _UNSPACED else rf"\b(?:{either})\b")
