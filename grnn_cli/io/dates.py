"""Parsing text cells as dates and times of day."""

import re
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd

from grnn_cli.io.year_ranges import MAX_TWO_DIGIT_YEAR, TEXT_YEAR_PATTERN

TIMESTAMP_DTYPE = "datetime64[us]"
SECONDS_PER_DAY = 86_400
MIN_MONOTONIC_STEPS = 8  # fewer dates may be sorted by chance
# The date orders. Messages show them, and model files store them.
DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"
YEAR_FIRST = "%y/%m/%d"
COMPACT_FORMATS_BY_LENGTH = {
    4: "%Y",
    6: "%Y%m",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
}
SHORT_OR_FULL_YEAR_PATTERN = r"(?:[12]\d)?\d\d"

_YEAR = TEXT_YEAR_PATTERN
_ANY_YEAR = SHORT_OR_FULL_YEAR_PATTERN
_MONTH = r"(?:0?[1-9]|1[0-2])"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_ORDINAL_DAY = rf"{_DAY}(?:st|nd|rd|th|\.)?"
_DATE_FORMS = [
    rf"{_YEAR}[-/._年] ?\d\d?[-/._月] ?\d\d?日?",  # 2020-01-31
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_ANY_YEAR}|\d\d[-/.][01]\d[-/.][0-3]\d",  # 31/01/20
    rf"{_YEAR}[-/年m]{_MONTH}(?:月份?)?|{_MONTH}[-/]{_YEAR}",  # 2020-01
    rf"(?:{_ORDINAL_DAY}[-/ ]?)?{_MONTH_NAME}[-/, ]*{_ANY_YEAR}",  # 31 jan 2020
    rf"{_MONTH_NAME}[-/ ]{_ORDINAL_DAY}[-/, ]+{_ANY_YEAR}",  # jan 31, 2020
    rf"{_YEAR}[-/ ]{_MONTH_NAME}(?:[-/ ]{_DAY})?",  # 2020 jan 31
    rf"(?:fy ?)?{_YEAR}[-/ ]?q[1-4]|q[1-4][-/ ]?(?:fy ?)?{_YEAR}|{_YEAR}-?w[0-5]\d",  # 2020q1
    rf"{_YEAR}[01]\d[0-3]\d(?=t| \d\d?:)",  # 20200131, before a time
]
# The groups are the hours, minutes, seconds, and am or pm.
_TIME = r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)? ?([ap]m)?"
_TIME_SEPARATOR = r"(?:t|,? +(?=\d\d?(?::|h\d| ?[ap]m|\.\d\d\.)))"  # a bare number is not a time
_TIMESTAMP = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<date>{'|'.join(_DATE_FORMS)})"
    rf"(?:{_TIME_SEPARATOR}(?P<time>{_TIME}) ?(?:z|utc|gmt)? ?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
# Substitutions that convert rare timestamp forms to ones that _TIMESTAMP matches.
_REWRITE_RULES = [
    (re.compile(r"(\d\d:\d\d:\d\d)(?: [a-z]{3,4})? (\d{4})$"), r"\2 \1"),  # C's asctime
    (re.compile(r"(?<=\d\d)[_ ](\d\d)[-_](\d\d)[-_](\d\d)$"), r" \1:\2:\3"),
    (re.compile(r"(:\d\d:\d\d):(\d{3})$"), r"\1.\2"),
    (re.compile(r"(:\d\d(?: [ap]m)?) [a-z]{2,3}t$"), r"\1"),  # a time zone abbreviation
    (re.compile(r" ?上午 ?([\d:]+)$"), r" \1 am"),
    (re.compile(r" ?下午 ?([\d:]+)$"), r" \1 pm"),
]
# These formats apply to the output of _normalize_date.
_UNAMBIGUOUS_FORMATS = [
    *("%Y %m %d", "%Y %m", "%m %Y", "%d %b %Y", "%b %d %Y", "%b %Y", "%Y %b %d", "%Y %b"),
    *("%d %b %y", "%b %d %y", "%b %y", "%G w %V %u"),
]
_FORMATS_BY_ORDER = {DAY_FIRST: ["%d %m %Y", "%d %m %y"], MONTH_FIRST: ["%m %d %Y", "%m %d %y"]}
_UTC_OFFSET = r"[+-]\d\d:?\d\d(?= |$)(?<!\d[-/.]\d\d-\d{4})(?<![a-zA-Z]{3}-\d{4})"  # not a year


@cache
def _compile_timestamp_pattern() -> re.Pattern[str]:
    return re.compile(_TIMESTAMP, re.ASCII)


def _match_timestamp(cell: str) -> re.Match[str] | None:
    """Split `cell` into the groups "date", "time" and "zone"."""
    cell = " ".join(cell.lower().split())
    if match := _compile_timestamp_pattern().fullmatch(cell):
        return match
    for pattern, replacement in _REWRITE_RULES:
        cell = pattern.sub(replacement, cell)
    return _compile_timestamp_pattern().fullmatch(cell)


def is_date(cell: str) -> bool:
    return len(cell) > 4 and any(map(str.isdigit, cell)) and _match_timestamp(cell) is not None


def strip_provisional_mark(cell: str) -> str:
    """Convert "2019*" or "2019 (p)", a provisional year in official statistics, to "2019"."""
    return re.sub(rf"(?<=^{_YEAR}) ?(?:\*+|[(\[].{{1,12}}[)\]]| [pre])$", "", cell)


def parse_time_of_day(cell: str) -> float:
    """Convert "18", "18:00", "18.00.00" or "6 PM" to seconds from midnight; other text to NaN."""
    if not (match := re.fullmatch(_TIME, re.sub(r"\.0$", "", cell.lower()), re.ASCII)):
        return np.nan
    hours = int(match[1])
    minutes = int(match[2] or 0)
    seconds = float((match[3] or "0").replace(",", "."))
    if match[4]:
        hours = hours % 12 + 12 * (match[4] == "pm")
    return hours * 3600 + minutes * 60 + seconds if hours <= 24 and minutes < 60 else np.nan


def to_timedelta(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("timedelta64[us]")


def parse_with_format(cells: np.ndarray, date_format: str) -> np.ndarray:
    """Parse `cells` with a strptime format, giving NaT where it does not match.

    Two-digit years and time zones are treated as in `parse_date_candidates`.
    """
    if "%z" in date_format and not _needs_utc(*_find_times_and_zones(cells)):
        cells = np.array([re.sub(_UTC_OFFSET, "+0000", cell) for cell in cells], object)
    parsed = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True).tz_localize(None)
    if "%y" in date_format:
        parsed = parsed.where(parsed.year <= MAX_TWO_DIGIT_YEAR, parsed - pd.DateOffset(years=100))
    return parsed.to_numpy(TIMESTAMP_DTYPE, copy=True)


def parse_date_candidates(
    cells: np.ndarray, established_order: str | None = None
) -> dict[str, np.ndarray]:
    """Parse distinct `cells` whose format is unknown, and return the timestamps by format.

    There are two entries if DAY_FIRST and MONTH_FIRST parse equally many cells. Only a key that
    is a date order contains a slash. `established_order` is that of earlier rows.
    """
    first_cell = next(filter(None, cells), "").removesuffix(".0")
    if first_cell.isdecimal():
        date_format = COMPACT_FORMATS_BY_LENGTH.get(len(first_cell), "%Y")
        digits = np.array([cell.removesuffix(".0") for cell in cells], dtype=object)
        return {date_format: parse_with_format(digits, date_format)}
    if re.match(r"\d{4}-\d\d", first_cell):
        with suppress(ValueError):  # mixed time zones or formats are parsed below
            parsed = pd.to_datetime(cells, format="ISO8601")
            return {"ISO": parsed.tz_localize(None).to_numpy(TIMESTAMP_DTYPE)}

    matches = [_match_timestamp(cell) for cell in cells]
    date_codes, date_texts = _factorize_group(matches, "date")
    date_texts = np.array([_normalize_date(text) for text in date_texts], dtype=object)
    time_offsets = _parse_time_offsets(matches)

    def parse_timestamps(formats: list[str]) -> np.ndarray:
        return _parse_with_fallbacks(date_texts, formats)[date_codes] + time_offsets

    candidates = {
        order: parse_timestamps(formats + _UNAMBIGUOUS_FORMATS)
        for order, formats in _FORMATS_BY_ORDER.items()
    }
    if re.match(r"\d\d(\W)\d\d?\1\d\d?(?!\d)", first_cell):  # such as 21/01/05
        year_first = parse_timestamps(["%y %m %d"])
        if established_order == YEAR_FIRST or (
            not established_order and _is_best_candidate(year_first, list(candidates.values()))
        ):
            return {YEAR_FIRST: year_first}
    if np.array_equal(candidates[DAY_FIRST], candidates[MONTH_FIRST], equal_nan=True):
        return {"either": candidates[DAY_FIRST]}
    min_failures = min(map(_count_failures, candidates.values()))
    return {
        order: timestamps
        for order, timestamps in candidates.items()
        if _count_failures(timestamps) == min_failures
    }


def _count_failures(timestamps: np.ndarray) -> int:
    return int(np.isnat(timestamps).sum())


def _is_best_candidate(timestamps: np.ndarray, alternatives: list[np.ndarray]) -> bool:
    """Return whether `timestamps` has fewer failures, or among ties is the only monotonic one."""
    failure_count = _count_failures(timestamps)
    if any(_count_failures(other) < failure_count for other in alternatives):
        return False
    ties = [other for other in alternatives if _count_failures(other) == failure_count]
    return not ties or (is_monotonic(timestamps) and not any(map(is_monotonic, ties)))


def is_monotonic(timestamps: np.ndarray) -> bool:
    steps = np.diff(timestamps[~np.isnat(timestamps)]).astype(float)
    return len(steps) >= MIN_MONOTONIC_STEPS and bool((steps >= 0).all() or (steps <= 0).all())


def is_evenly_spaced(timestamps: np.ndarray) -> bool:
    """Return whether the distinct dates have a constant step in days or in months."""
    days = np.unique(timestamps[~np.isnat(timestamps)].astype("datetime64[D]"))
    months = days.astype("datetime64[M]")
    is_monthly = len(set(np.diff(months))) == 1 and len(set(days - months)) == 1
    return is_monthly or len(set(np.diff(days))) == 1


def get_date_order(date_format: str) -> str:
    """Return the order of a strptime format: DAY_FIRST, MONTH_FIRST or YEAR_FIRST."""
    if date_format.startswith("%y"):
        return YEAR_FIRST
    return DAY_FIRST if date_format.find("%d") < date_format.find("%m") else MONTH_FIRST


def _factorize_group(
    matches: list[re.Match[str] | None], group: str
) -> tuple[np.ndarray, np.ndarray]:
    texts = [(match and match[group]) or "" for match in matches]
    return pd.factorize(np.array(texts, dtype=object))


def _normalize_date(text: str) -> str:
    """Rewrite a date as space-separated numbers and three-letter month names.

    A quarter becomes its first month, and a week its first day.
    """
    if quarter := re.search(r"q([1-4])", text):
        text = f"{text.replace(quarter[0], '')} {3 * int(quarter[1]) - 2}"
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    tokens = re.findall(r"[0-9]+|[a-z]{3,}|w", text)
    tokens = [token if token.isdigit() else token[:3] for token in tokens]
    return " ".join([*tokens, "1"] if "w" in tokens else tokens)


def _parse_with_fallbacks(texts: np.ndarray, formats: list[str]) -> np.ndarray:
    """Parse each text with the first format that matches it."""
    timestamps = np.full(len(texts), "NaT", TIMESTAMP_DTYPE)
    for date_format in formats:
        is_unparsed = np.isnat(timestamps) & (texts != "")
        if not is_unparsed.any():
            break
        timestamps[is_unparsed] = parse_with_format(texts[is_unparsed], date_format)
    return timestamps


def _parse_time_offsets(matches: list[re.Match[str] | None]) -> np.ndarray:
    """Return each timestamp's offset from the midnight of its date."""
    time_codes, times = _factorize_group(matches, "time")
    seconds = np.array([parse_time_of_day(time or "0") for time in times])[time_codes]
    zone_codes, zones = _factorize_group(matches, "zone")
    if _needs_utc(set(times), set(zones)):
        utc_offsets = [
            parse_time_of_day(zone[1:] or "0") * (-1 if "-" in zone else 1) for zone in zones
        ]
        seconds -= np.array(utc_offsets)[zone_codes]
    return to_timedelta(seconds)


def _find_times_and_zones(cells: np.ndarray) -> tuple[set[str], set[str]]:
    times = (re.search(r"\d\d?:\d\d", re.sub(_UTC_OFFSET, "", cell)) for cell in cells)
    zones = (re.search(_UTC_OFFSET, cell) for cell in cells)
    return {time[0] for time in times if time}, {zone[0] for zone in zones if zone}


def _needs_utc(times: set[str], zones: set[str]) -> bool:
    """Across a daylight saving change, hourly rows are regular in UTC, daily rows in local time."""
    return len(zones - {""}) > 1 and len(times - {""}) > 1
