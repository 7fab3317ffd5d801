"""Column names that indicate a time, in several languages."""

import re

# Searched anywhere in a name. A time name may also be a duration; a date name may not.
TIME_NAME_PATTERN = re.compile(
    r"time|date|datum|fecha|unix|epoch|utc|^(ts|dt|ds|t)$|_at$|日期|时间", re.IGNORECASE
)
DATE_NAME_PATTERN = re.compile(
    r"(?i:(?:^|[\W_])(?:date|datum|fecha)(?:num|time|s)?(?:$|[\W_])|timestamp|日期)|Date(?![a-z])"
)
# Matched against a full name, only in a file of time series.
STEP_NAME_PATTERN = re.compile(r"t|ds|time(stamp)?|date|step|index|日期", re.IGNORECASE)
HOUR_NAME_PATTERN = re.compile(r"hours?|hr|time|时间?|小时", re.IGNORECASE)
# Matched against a name's lowercase words.
COMPONENT_NAME_PATTERNS = {
    "year": r"(fiscal|financial|calendar|iso)? ?(year|yr)|fy|yyyy|jahr|a[nñ]n?o|ann[ée]e|年[份度]?",
    "quarter": r"(fiscal )?(quarter|qtr)|q|quartal|trimestre|季度?",
    "month": r"month( ?(name|no|num|number))?|mon?|mn?th|mm|monat|m[eê]s|mois|mese|月份?",
    "week": r"(iso ?)?(week|wk)( ?(no|num|number|of year))?|woche|kw|semana|semaine|周",
    "day": r"day( ?of ?(month|year))?|dd|dy|doy|tag|d[ií]a|jour|giorno|日",
    "period": r"period",
    "hour": r"(hour|hr)( ?(ending|of day))?|hh|time|stunde|uhrzeit|zeit|hora|heure|时间?|小时",
    "minute": r"minute|min|分钟?",
    "second": r"second|sec|秒",
}


def get_component_from_name(name: str) -> str | None:
    """Return the key of COMPONENT_NAME_PATTERNS that the column `name` matches."""
    words = " ".join(re.findall(r"[^\W_]+", name.lower()))
    for component, pattern in COMPONENT_NAME_PATTERNS.items():
        if re.fullmatch(pattern, words):
            return component
    return None
