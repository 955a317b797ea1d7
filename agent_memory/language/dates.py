"""Reading the periods that English text names: "last March", "on 4 May 2023", "two weeks ago"."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple, TypeAlias


class Period(NamedTuple):
    """The days from `start` up to, but not including, `end`."""

    start: date
    end: date

    @property
    def days(self) -> int:
        return (self.end - self.start).days

    def seconds(self, zone: tzinfo | None) -> tuple[float, float]:
        """Return the period's bounds as Unix times, for someone who lives in `zone`."""
        start, end = (datetime.combine(day, time(), zone).timestamp() for day in self)
        return start, end


_MONTHS = "january february march april may june july august september october november december"
MONTHS = tuple(_MONTHS.split())
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: number for number, word in enumerate(_NUMBER_WORDS.split(), 1)}
_COUNTS |= {"a": 1, "an": 1, "couple of": 2, "couple": 2, "few": 3, "several": 4}
_UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365}
_NEAR_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}
_SHIFTS = {"last": -1, "previous": -1, "this past": -1, "this": 0, "next": 1}
_YEARS = range(1900, 2200)
_DAY = timedelta(days=1)

_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|sept|{'|'.join(_MONTH_NUMBERS)})\b\.?"
_DATE = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20|21)\d\d)\b(?![-/]\d)"
_SHIFT = rf"(?P<shift>{'|'.join(_SHIFTS)})"
_IN_YEAR = rf"(?:,? ?(?:of )?(?:{_YEAR}|(?P<year_shift>last|this|next) year))"
_COUNT = rf"(?<![\d,.])(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_SEASON = rf"(?P<season>{'|'.join(_SEASON_STARTS)})"
_LEAD = r"(?:in|during|since|of|from|until|early|late|mid|around|between|on|by|before|after)[ -]"

_Parts: TypeAlias = dict[str, str]
_Reader: TypeAlias = Callable[[_Parts, date], list[Period]]


def _days(first: date, count: int = 1) -> Period:
    return Period(first, first + count * _DAY)


def _months(year: int, month: int, count: int = 1) -> Period:
    start, end = (date(year + (m - 1) // 12, (m - 1) % 12 + 1, 1) for m in (month, month + count))
    return Period(start, end)


def _in_year(parts: _Parts, today: date, make: Callable[[int], Period]) -> list[Period]:
    """Place a yearly period in the year that is named, or else at its latest occurrence."""
    if "year" in parts:
        return [make(int(parts["year"]))]
    if "year_shift" in parts:
        return [make(today.year + _SHIFTS[parts["year_shift"]])]
    shift = _SHIFTS.get(parts.get("shift", ""))
    near = [make(today.year + offset) for offset in (-2, -1, 0, 1)]
    if shift == 1:
        return [next(period for period in near if period.start > today)]
    if shift == 0:
        return [next((period for period in near if period.start <= today < period.end), near[2])]
    return [max(period for period in near if (period.end if shift else period.start) <= today)]


def _iso(parts: _Parts, today: date) -> list[Period]:
    return [_days(date(int(parts["y"]), int(parts["m"]), int(parts["d"])))]


def _numeric(parts: _Parts, today: date) -> list[Period]:
    """With dots the day comes first. With slashes it depends on the country, so both readings count."""
    first, second, year = int(parts["first"]), int(parts["second"]), int(parts["year"])
    orders = [(second, first)] if parts["mark"] == "." and second <= 12 else [(second, first), (first, second)]
    return [_days(date(year, month, day)) for month, day in orders if month <= 12]


def _named_day(parts: _Parts, today: date) -> list[Period]:
    if parts["month"] in ("may", "march") and "verb" in parts and not parts.keys() & {"year", "ordinal", "lead"}:
        return []
    month, day = _MONTH_NUMBERS[parts["month"][:3]], int(parts["day"])
    if (month, day) == (2, 29) and "year" not in parts:
        leap = today.year - (today.month < 3)
        return [_days(date(leap - leap % 4, 2, 29))]
    return _in_year(parts, today, lambda year: _days(date(year, month, day)))


def _named_month(parts: _Parts, today: date) -> list[Period]:
    dated = parts.keys() & {"year", "year_shift"}
    # "This may help", "a letter from Jan" and "my sister April" name no month.
    unsure = parts["month"] == "may" and parts.get("shift") == "this"
    unsure |= parts["month"] in _MONTH_NUMBERS and parts.get("lead", "in ") not in ("in ", "during ", "since ")
    if not dated and (unsure or not parts.keys() & {"shift", "lead"}):
        return []
    return _in_year(parts, today, lambda year: _months(year, _MONTH_NUMBERS[parts["month"][:3]]))


def _season(parts: _Parts, today: date) -> list[Period]:
    if not parts.keys() & {"year", "year_shift", "shift"}:
        return []
    return _in_year(parts, today, lambda year: _months(year, _SEASON_STARTS[parts["season"]], 3))


def _year(parts: _Parts, today: date) -> list[Period]:
    return [_months(int(parts["year"]), 1, 12)]


def _count(parts: _Parts) -> int:
    return _COUNTS.get(parts["count"]) or int(parts["count"])


def _ago(parts: _Parts, today: date) -> list[Period]:
    """People round, so "two weeks ago" is the week around that day, and "a few" is looser still."""
    unit = _UNIT_DAYS[parts["unit"]]
    slack = unit // 2 + (unit if parts["count"] in ("few", "several", "couple", "couple of") else 0)
    return [_days(today - (_count(parts) * unit + slack) * _DAY, 2 * slack + 1)]


def _past(parts: _Parts, today: date) -> list[Period]:
    days = _UNIT_DAYS[parts["unit"]] * (_count(parts) if "count" in parts else 1)
    return [Period(today - days * _DAY, today + _DAY)]


def _calendar(parts: _Parts, today: date) -> list[Period]:
    shift, monday = _SHIFTS[parts["shift"]], today - today.weekday() * _DAY
    match parts["unit"]:
        case "week":
            return [_days(monday + 7 * shift * _DAY, 7)]
        case "weekend":
            return [_days(monday + (7 * shift + 5) * _DAY, 2)]
        case "month":
            return [_months(today.year, today.month + shift)]
    return [_months(today.year + shift, 1, 12)]


def _weekday(parts: _Parts, today: date) -> list[Period]:
    ahead = WEEKDAYS.index(parts["weekday"]) - today.weekday()
    match _SHIFTS.get(parts.get("shift", ""), -1):
        case 1:
            ahead = ahead % 7 or 7
        case -1:
            ahead = ahead % 7 - 7
    return [_days(today + ahead * _DAY)]


def _near_day(parts: _Parts, today: date) -> list[Period]:
    return [_days(today + _NEAR_DAYS.get(parts["word"], 0) * _DAY)]


# In order of precedence: text that one rule has read, even as an impossible date, is closed to the rest.
_RULES: list[tuple[re.Pattern[str], _Reader]] = [
    (re.compile(rf"\b{pattern}", re.ASCII), reader)
    for pattern, reader in [
        (r"(?<!-)(?P<y>\d{4})[-/](?P<m>\d\d?)[-/](?P<d>\d\d?)(?![\d-])", _iso),
        (rf"(?<![-./])(?P<first>\d\d?)(?P<mark>[-./])(?P<second>\d\d?)(?P=mark){_YEAR}(?!\.\d)", _numeric),
        (
            rf"(?P<lead>{_LEAD})?(?<![\d:.]){_DATE} (?:of )?{_MONTH}{_IN_YEAR}?"
            r"(?P<verb>(?= (?:be|have|not|need|help|work|seem|still|also)\b))?",
            _named_day,
        ),
        (rf"{_MONTH} (?:the )?{_DATE}(?![:.]\d){_IN_YEAR}?", _named_day),
        (rf"(?:{_SHIFT} |(?P<lead>{_LEAD}))?{_MONTH}(?!['’]s){_IN_YEAR}?", _named_month),
        (rf"(?:{_SHIFT} )?{_SEASON}\b{_IN_YEAR}?", _season),
        (rf"(?:in|during|since|throughout|year|early|late) {_YEAR}", _year),
        (rf"{_COUNT} {_UNIT} (?:ago|back)\b", _ago),
        (rf"(?:(?:past|last) (?={_COUNT} )\w+ (?:of )?|(?:the past|(?:in|over) the last) ){_UNIT}\b(?! of| #)", _past),
        (rf"{_SHIFT} (?P<unit>weekend|week|month|year)\b(?! of| #)", _calendar),
        (rf"(?:{_SHIFT}|on) (?P<weekday>{'|'.join(WEEKDAYS)})\b", _weekday),
        (rf"(?P<word>{'|'.join(_NEAR_DAYS)}|today|tonight|this (?:morning|afternoon|evening))\b", _near_day),
    ]
]
_BARE_WEEKDAY = re.compile(rf"\bon (?=(?:{'|'.join(WEEKDAYS)})\b)", re.IGNORECASE)
_OPEN_ENDED = re.compile(r"\bsince (?:the )?\Z")
_RANGE = re.compile(r" ?(?:and|to|until|through|-|–) ?(?:the )?")
_RANGE_OPENER = re.compile(r"\b(?:between|from)\b")

TIME_WORDS = frozenset(
    {*MONTHS, *WEEKDAYS, *_UNIT_DAYS, *(f"{unit}s" for unit in _UNIT_DAYS), "summer", "winter"}
    | {"yesterday", "today", "tonight", "tomorrow", "ago", "weekend", "recently", "last", "next", "since"}
) - {"may", "day"}
"""A text that holds one of these probably says when something happened."""


def _readings(text: str, today: date) -> Iterator[tuple[int, int, list[Period]]]:
    for pattern, reader in _RULES:
        for match in pattern.finditer(text):
            try:
                found = reader({key: part for key, part in match.groupdict().items() if part is not None}, today)
            except (ValueError, OverflowError):
                found = []
            text = text[: match.start()] + "#" * len(match[0]) + text[match.end() :]
            if found := [period for period in found if period.start.year in _YEARS]:
                yield match.start(), match.end(), found


def looking_ahead(text: str) -> str:
    """Reword a text about what is to come, in which "on Saturday" is the next one and not the last."""
    return _BARE_WEEKDAY.sub("next ", text)


def periods(text: str, today: date) -> list[Period]:
    """Return the periods that a short text names, in its order. What is not surely a date gives none."""
    text = " ".join(text.lower().split())
    result: list[Period] = []
    last_start = last_end = 0
    for start, end, found in sorted(_readings(text, today)):
        if text.startswith("since ", start) or _OPEN_ENDED.search(text, 0, start):
            found = [Period(period.start, max(period.end, today + _DAY)) for period in found]
        elif result and _RANGE.fullmatch(text, last_end, start) and _RANGE_OPENER.search(text, last_start - 12, end):
            first, last = result.pop(), found[0]
            if not re.search(r"\d{4}", text[last_start:last_end]) and first.start > last.start:
                # In "from March to May 2022" the year belongs to both ends.
                first = next(iter(periods(text[last_start:last_end], last.start)), last)
            found = [Period(min(first.start, last.start), max(first.end, last.end))]
        result += found
        last_start, last_end = start, end
    return list(dict.fromkeys(result))
