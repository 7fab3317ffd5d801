"""The years that count as valid in each context.

The less other evidence there is that a number is a time, the narrower the range. The readers
need some of these, so they are defined here and not in `data.time_columns`.
"""

from typing import NamedTuple

import numpy as np


class YearRange(NamedTuple):
    """An inclusive range."""

    first: int
    last: int

    def contains_all(self, years: np.ndarray) -> bool:
        return bool(((years >= self.first) & (years <= self.last)).all())


# In a date with separators or a month name, as in 1949-01: the years 1000 to 2999.
TEXT_YEAR_PATTERN = r"[12]\d{3}"
# In a column of years.
YEAR_COLUMN_RANGE = YearRange(1000, 2200)
# In a date without separators, as in 20200324.
COMPACT_DATE_YEAR_RANGE = YearRange(1800, 2100)
# In a period code, as in 20203 for a quarter.
PERIOD_CODE_YEAR_RANGE = YearRange(1800, 2099)
# In a column name: the same range, as a regular expression.
HEADER_YEAR_PATTERN = r"(?:18|19|20)\d\d"
# A two-digit year that would be later than this is in the previous century.
MAX_TWO_DIGIT_YEAR = 2045
