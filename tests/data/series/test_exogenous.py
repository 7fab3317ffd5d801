"""Finding exogenous variables with future values."""

import numpy as np
import pandas as pd
import pytest

from grnn_cli.data.series.column_roles import infer_series_schema
from grnn_cli.diagnostics import collect_warnings
from grnn_cli.io.table import Table
from grnn_cli.options.data import ColumnOptions, SeriesOptions


@pytest.fixture
def rows_with_future_prices():
    """Two shops whose last three rows give the price, but neither the visits nor the sales."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=33)
    rows = pd.DataFrame({"shop": ["a", "b"] * 33, "day": days.repeat(2), "unit": "kg"})
    rows = rows.assign(price=rng.random(66), visits=rng.random(66), sales=rng.random(66))
    rows.loc[60:, ["visits", "sales"]] = np.nan
    return rows


def infer_exogenous(rows, test=None, horizon=3, features=None):
    tables = [item if item is None else Table.from_frame(item, "data") for item in (rows, test)]
    flags = ColumnOptions(features=features), SeriesOptions(horizon=horizon)
    with collect_warnings() as messages:
        schema = infer_series_schema(tables[0], *flags, None, tables[1])
    return list(schema.exogenous_types), list(schema.future_exogenous), " ".join(messages)


def test_trailing_rows_give_future_exogenous(rows_with_future_prices):
    assert (
        infer_exogenous(rows_with_future_prices)[:2]
        == infer_exogenous(rows_with_future_prices[::-1])[:2]
        == (["price"], ["price"])
    )
    assert infer_exogenous(rows_with_future_prices, features="visits,price")[:2] == (
        ["visits", "price"],
        ["price"],
    )
    *result, messages = infer_exogenous(rows_with_future_prices, horizon=4)
    assert result == [[], []] and "only 6 of the 8 steps" in messages


def test_test_file_gives_explicit_exogenous(rows_with_future_prices):
    history, test = rows_with_future_prices[:54], rows_with_future_prices[54:60]
    assert infer_exogenous(history, test)[:2] == ([], [])
    assert infer_exogenous(history, test, features="price")[:2] == (["price"], ["price"])
    assert infer_exogenous(history, test.drop(columns="price"), features="price")[1] == []
