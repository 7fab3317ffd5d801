"""Features that depend only on dates: Fourier terms, days of the month and public holidays."""

import contextlib
import warnings
from datetime import date

import numpy as np
import pandas as pd

from grnn_cli.data.series.frequency import SECONDS_PER_DAY
from grnn_cli.data.series.panel import Panel
from grnn_cli.errors import InputError

# A model file stores the holiday dates, so they extend beyond the training data.
YEARS_BACK = 10
YEARS_AHEAD = 30
MAX_STEP_SECONDS = 31 * SECONDS_PER_DAY
# ISO 3166-1 alpha-3 codes that the holidays package lacks, with their alpha-2 equivalents.
COUNTRY_ALIASES = {"BGR": "BG", "BHR": "BH", "GTM": "GT", "MAR": "MA", "SWZ": "SZ", "VUT": "VU"}


def build_fourier_terms(step_numbers: np.ndarray, season: int, harmonic_count: int) -> np.ndarray:
    """Return sines and cosines. Higher harmonics are smaller, so a ridge shrinks them more."""
    orders = np.arange(1, harmonic_count + 1)
    angles = 2 * np.pi / season * np.arange(season)[:, None] * orders
    terms = np.hstack([np.sin(angles), np.cos(angles)]) / np.tile(orders, 2) ** 0.5
    return terms[step_numbers % season]


def build_day_of_month_features(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return indicators of the day of the month, as for paydays, and Fourier terms of it.

    The last indicator marks the last day of any month.
    """
    dates = times.astype("M8[D]")
    months = times.astype("M8[M]")
    day_indices = (dates - months).astype(int)
    indicators = np.eye(31)[day_indices]
    indicators[:, -1] = (dates + np.timedelta64(1, "D")).astype("M8[M]") > months
    return indicators, build_fourier_terms(day_indices + 1, season=31, harmonic_count=2)


def get_public_holidays(region: str, panel: Panel) -> np.ndarray:
    """Return the holidays of `region`, such as US or AU-VIC, in days since 1970."""
    if not 0 < panel.step_seconds <= MAX_STEP_SECONDS:
        raise InputError(
            "--holidays needs dates that are at most a month apart. Remove --holidays."
        )
    ordinal_range = np.array([panel.time_ordinals.min(), panel.time_ordinals.max()])
    first_year, last_year = pd.DatetimeIndex(panel.frequency.to_times(ordinal_range)).year
    years = range(max(first_year - YEARS_BACK, 1), min(last_year + YEARS_AHEAD, 9999))
    with warnings.catch_warnings(action="ignore"):  # about years outside a calendar's coverage
        dates = load_holidays(region, years)
    return np.array(dates, "datetime64[D]").astype(int)


def load_holidays(region: str, years: range) -> list[date]:
    """Return the sorted holidays of `region`: COUNTRY or COUNTRY-SUBDIVISION, in any case."""
    import holidays

    country, separator, subdivision = (text.strip() for text in region.partition("-"))
    country = COUNTRY_ALIASES.get(country.upper(), country.upper())
    # country_holidays accepts any attribute of its package, including constants such as MON.
    loader = holidays.EntityLoader
    if country not in {*loader.get_country_codes(), *loader.get_financial_codes()}:
        raise InputError(
            f"--holidays does not know the country in {region!r}. "
            "Give an ISO 3166 code such as US or DE-BY."
        )
    if not separator:
        return sorted(holidays.country_holidays(country, years=years))
    calendar = holidays.country_holidays(country)
    names = [*calendar.subdivisions_aliases, *calendar.subdivisions]
    canonical_names = {name.upper(): name for name in names}
    if subdivision := canonical_names.get(subdivision.upper(), subdivision.upper()):
        with contextlib.suppress(NotImplementedError):
            return sorted(holidays.country_holidays(country, subdiv=subdivision, years=years))
    supported = ", ".join(calendar.subdivisions) or f"no subdivisions; use --holidays {country}"
    raise InputError(
        f"--holidays does not know the subdivision in {region!r}. {country} has {supported}."
    )


def count_holidays(panel: Panel, time_ordinals: np.ndarray, holidays: np.ndarray) -> np.ndarray:
    """Return (steps, 3): the number of `holidays` in the previous, the current and the next period.

    A period is a step, or a day if steps are shorter.
    """
    frequency = panel.frequency

    def to_days(step_offset: float) -> np.ndarray:
        times = frequency.to_times(time_ordinals + step_offset * frequency.step_size)
        return times.astype("M8[D]").astype(int)

    offsets = np.arange(-1, 3)
    if panel.step_seconds <= SECONDS_PER_DAY:
        edges = to_days(0)[:, None] + offsets
    else:
        edges = np.column_stack([to_days(offset) for offset in offsets.tolist()])
        if frequency.unit == "month":  # a month may be labeled by any of its days
            edges = edges.astype("M8[D]").astype("M8[M]").astype("M8[D]").astype(int)
    return np.diff(np.searchsorted(holidays, edges)).astype(float)
