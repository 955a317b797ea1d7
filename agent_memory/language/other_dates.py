"""Reading the periods that a query names in another language: "en mars", "9 августа", "先週".

dateparser's own search finds a date in most sentences, since "mar", "a" and "so" all abbreviate one, so only whole
names count here. Each is put into English, and `dates` says which days it means.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

import regex

from agent_memory.language.date_words import NEAR, UNSPACED, DateWords, date_words, plain
from agent_memory.language.dates import MONTHS, Period, periods

_CAPITALISE_MONTHS = frozenset({"de", "lb", "tr", "id", "ms", "el", "af", "sw", "tl", "vi", "cy", "ga", "mt"})
# These names are everyday words too, so they count only beside a number or the word for "month", or with a capital.
_ALSO_WORDS = {
    "ro": {"mai", "luni"},
    "tr": {"ocak", "ekim", "aralık", "pazar"},
    "fa": {"می", "مه"},
    "ru": {"среда"},
    "id": {"minggu"},
}
_CAPITALISED = regex.compile(r"(?<=[\w,] )\p{Lu}\p{Ll}+|\p{Lu}\p{Ll}+(?= \p{Lu})")
_YEAR = r"(?P<year>(?:19|20)\d\d)(?![\d:/-])"
_DAY_BEFORE = regex.compile(r"(?<![\d:.,/])(?P<day>\d\d?)(?:\.|-?\p{L}{1,3})? ?(?:\p{L}{2} )?\Z")
_DAY_AFTER = regex.compile(r" ?(?P<day>\d\d?)(?![\d:]|[.,]\d)")
_YEAR_BEFORE = regex.compile(rf"{_YEAR}(?:\.|\p{{L}}{{1,2}})? ?\Z")
_YEAR_AFTER = regex.compile(rf",? (?:\p{{L}}{{2,3}} )?{_YEAR}")
_YEAR_ALONE = regex.compile(rf"(?<=\b\p{{Ll}}{{1,3}} ){_YEAR}|{_YEAR}(?=[年년])")
_NUMERIC = regex.compile(r"(?<![\d./-])(\d\d?)(?:\.(\d\d?)\.|/(\d\d?))(?![\d/])")
_FRACTION = regex.compile(r"1/[2348]|2/3|3/4|24/7")
_AGO = regex.compile(r"(?:(\d{1,3})|\p{L}+) (day|week|month|year) ago")
# Whatever short word stands between two dates is taken for "to". "March or May" loses little by holding April.
_JOINT = regex.compile(r"[.']?(?: ?[-–~〜] ?|\p{L}{0,4} (?:[\p{L}\p{M}]{1,6} ){0,2}|[^\W\d\p{Latin}]{1,4})")
_FIRST_DAY = regex.compile(r"(?<![\d:.,/])(\d\d?)(?:\.|er)?(?: ?[-–] ?| \p{L}{1,6} (?:\p{L}{2} )?)\Z")
_LAST_DAY = regex.compile(r"[日号號일](?:[-–~〜到至]|から|부터) ?(\d\d?)[日号號일]")
_SINCE_BEFORE = regex.compile(
    r"(?:\b(?:desde|depuis|seit|sinds|sedan|siden|sejak|od|с|со|з|منذ|מאז)(?: \p{L}{1,3})? |自从|自從|ตั้งแต่)\Z"
)
_SINCE_AFTER = regex.compile(r"[日号號일份]? ?(?:以[来來降后後]|から|부터|이후|beri\b|itibaren\b)")
_AGO_WORDS, _AGO_CHARACTERS, _MOST_AGO = 5, 7, 3
_MOST_CHARACTERS = 1000


class _Said(NamedTuple):
    """Where a text names a time, and the English for it."""

    start: int
    end: int
    english: str


def other_periods(text: str, today: date, languages: Iterable[str], *, looks_back: bool) -> list[Period]:
    """Return the periods that a text names in the first of `languages` in which it names any.

    A weekday, a bare year or "3/8" counts only in a text that `looks_back`.
    """
    text = text[:_MOST_CHARACTERS]
    capitalised = set(map(plain, _CAPITALISED.findall(text)))
    for language in filter(None, map(date_words, languages)):
        formal = language.formal(text)
        if found := _periods(formal, _in_english(formal, capitalised, language, looks_back), today):
            return list(dict.fromkeys(found))
    return []


def _periods(text: str, said: Sequence[_Said], today: date) -> list[Period]:
    """Return the period of each time, of each two that make a range, and of each that "since" leaves open."""
    found = list[Period]()
    for before, time in zip([None, *said], said, strict=False):
        since = _SINCE_BEFORE.search(text, 0, time.start) or _SINCE_AFTER.match(text, time.end)
        for period in periods(time.english, today):
            if before and found and (first := _range_start(text, before, time, period, today)):
                found[-1] = Period(first, period.end)
            elif since and not time.english.startswith("from"):
                found.append(Period(period.start, max(period.end, today + timedelta(1))))
            else:
                found.append(period)
    return found


def _range_start(text: str, first: _Said, last: _Said, ends_with: Period, today: date) -> date | None:
    if not all({*time.english.split()} & {*MONTHS} for time in (first, last)):
        return None
    # In "de marzo a mayo de 2023" the year belongs to both ends.
    began = periods(first.english, ends_with.start if last.english[-1].isdigit() else today)
    joined = began and began[0].start < ends_with.start and _JOINT.fullmatch(text, first.end, last.start)
    return began[0].start if joined else None


def _in_english(text: str, capitalised: set[str], language: DateWords, looks_back: bool) -> list[_Said]:
    named = [_Said(*match.span(), english) for english, pattern in language.names for match in pattern.finditer(text)]
    said, taken = list[_Said](), set[int]()
    for time in sorted([*named, *_ago(text, language)], key=lambda each: each.start - each.end):
        if taken.isdisjoint(places := range(time.start, time.end)):
            taken.update(places)
            month = time.english in MONTHS
            if time.english in NEAR.values() or time.english.endswith(" ago"):
                said.append(time)
            elif month and (numbered := _with_numbers(text, time, language)):
                said.append(numbered)
            elif (month or looks_back) and _is_meant(text, time, capitalised, language):
                said.append(time._replace(english=f"{'in' if month else 'on'} {time.english}"))
    dated = [time for time in said if time.english.split()[-1] in MONTHS]
    if dated and (year := next((time.english for time in said if time.english.endswith(" year")), None)):
        said = [time._replace(english=f"{time.english} {year}") for time in dated]
    if looks_back and not said:
        years = (_Said(*year.span(), f"in {year['year']}") for year in _YEAR_ALONE.finditer(text))
        said = list(_numeric(text, language)) or list(years)
    return sorted(said)


def _with_numbers(text: str, month: _Said, language: DateWords) -> _Said | None:
    """Return a month with the days and the year that stand beside it, if any do."""
    if language.month_first:
        day, year = _DAY_AFTER.match(text, month.end), _YEAR_BEFORE.search(text, 0, month.start)
        other = day and _LAST_DAY.match(text, day.end())
    else:
        day, year = _DAY_BEFORE.search(text, 0, month.start), _YEAR_AFTER.match(text, month.end)
        other = day and _FIRST_DAY.search(text, 0, day.start())
    if not (spans := [each.span() for each in (day, year) if each]):
        return None
    edges, named = sorted(sum(spans, month[:2])), f"{month.english} {year['year'] if year else ''}".rstrip()
    english = f"on {day['day']} {named}" if day else f"in {named}"
    if day and other and (int(other[1]) > int(day["day"])) == language.month_first:
        first, last = sorted([int(other[1]), int(day["day"])])
        english = f"from {first} {named} to {last} {named}"
    return _Said(edges[0], edges[-1], english)


def _is_meant(text: str, name: _Said, capitalised: set[str], language: DateWords) -> bool:
    """Whether the name of a month or a weekday is that here, and not a person, a planet or an everyday word."""
    if language.month.search(text, max(0, name.start - 8), name.end + 8):
        return True
    word = text[name.start : name.end]
    if word in capitalised:
        return language.code in _CAPITALISE_MONTHS
    return word not in _ALSO_WORDS.get(language.code, ())


def _numeric(text: str, language: DateWords) -> Iterator[_Said]:
    for match in _NUMERIC.finditer(text):
        day, month = int(match[1]), int(match[2] or match[3])
        day, month = (month, day) if language.month_first else (day, month)
        if 1 <= month <= len(MONTHS) and not _FRACTION.fullmatch(match[0]):
            yield _Said(*match.span(), f"on {day} {MONTHS[month - 1]}")


def _ago(text: str, language: DateWords) -> Iterator[_Said]:
    """Have dateparser translate the runs of words around each "ago", and yield those that count days or more."""
    from dateparser.conf import settings

    unit, reach = (r"\d+|\S", _AGO_CHARACTERS) if language.code in UNSPACED else (r"[\w'-]+", _AGO_WORDS)
    words = [word.span() for word in regex.finditer(unit, text)]
    for ago in list(language.ago.finditer(text))[:_MOST_AGO]:
        starts = [start for start, _ in words if start <= ago.start()][-reach:]
        ends = [end for _, end in words if end >= ago.end()][:reach]
        for start, end in [*((start, ends[0]) for start in starts), *((starts[-1], end) for end in ends)]:
            translated = " ".join(language.locale.translate(text[start:end], settings=settings).split())
            if counted := _AGO.fullmatch(regex.sub(r"^ago (.*)", r"\1 ago", translated)):
                # For many languages it knows no number words, and what people spell out is a small number.
                yield _Said(start, end, f"{counted[1] or 'few'} {counted[2]} ago")
                break
