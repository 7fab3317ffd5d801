"""Detecting rows of totals and means."""

import pytest

from tests.io.helpers import generate_lines


@pytest.mark.parametrize("copies", [1, 4000])
@pytest.mark.parametrize("label", ["合计", "Summe", "", "Итого"])
def test_final_row_of_sums_is_skipped(read, label, copies, warnings):
    rows = "N,1,2\nS,2,4\nN,3,6\nS,4,9\n" * copies
    table = read(f"region,x,y\n{rows}{label},{10 * copies},{21 * copies}\n")
    assert (
        table.row_count
        == 4 * copies
        == len(table.get_text("region"))
        == len(table.get_numbers("y"))
    )
    assert "sum or mean" in warnings[0]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("k,x,y\na,1,2\nb,2,4\na,3,6\nb,5,9\nAverage,2.75,5.25\n", 4),
        ("k,x,y\na,1,2\nb,2,4\na,3,6\nb,5,9\nMoyenne,2.8,5.3\nÉcart,1.7,3\n", 4),
        ("land,y\nAm,120\nBo,75\nCe,310\nInsgesamt,505\n", 3),
        ("day,y\n2020-01-01,12\n2020-01-02,17\n2020-01-03,14\n,43\n", 3),
        ("year,y\n2001,12\n2002,17\n2003,14\n总数,43\n", 3),
        ("p,y\n" + generate_lines(lambda i: f"P{i},{100 + i}", 24) + "合计,2676\n", 24),
        ("x,y\n1.5,20.25\n2.5,41.5\n4.25,13\n8.25,74.75\n", 3),
        ("day,y\n2020-01-01,12\n2020-01-02,17\n2020-01-03,29\n", 3),
        ("x,y\n-1,1.25\n1,3.25\n-1,1.75\n1,3.75\n0,2.5\n", 5),  # a centre point
        ("k,a,b\nedge,-1,-1\nedge,1,-1\nedge,-1,1\nedge,1,1\ncentre,0,0\n", 5),
        ("k,a,y\nedge,10,1\nedge,20,2\nedge,40,8\nedge,50,9\ncentre,30,7\n", 5),
        ("p,y\nP1,1\nP2,0\nP3,1\nP4,2\n", 4),
        ("k,y\na,10\nb,20\na,30\nb,60\n", 4),
        ("k,x,y\na,1,2\nb,2,4\na,3,6\nb,4,8\nc,7,1\n", 5),
        ("land,x,y\nTotal,10,21\nAm,1,2\nBo,2,4\nCe,3,6\nDe,4,9\n", 4),
        ("k,x,y\na,1,2\na,6,4\na total,7,6\nb,3,1\nb,5,9\nb total,8,10\nTotal,15,16\n", 4),
        ("k,x,y\na,1,2\nb,2,4\na,3,6\nb,5,9\nMin,1,2\nMax,5,9\nMean,2.75,5.25\n", 4),
        ("x,y\n1.5,20.25\n2.5,41.5\n4.25,13\n9.25,71.75\n4.375,36.625\n", 4),
        ("x,y\n-2,1\n-1,3\n0,5\n1,7\n2,9\n0,5\n", 6),
        ("k,x,y\nmin,1,2\nmax,5,9\nmin,1,3\nmax,5,9\n", 4),
        ("k,x,y\npartial,1,2\npartial,2,3\ntotal,3,5\ntotal,4,1\npartial,2,2\ntotal,1,7\n", 6),
    ],
)
def test_only_summary_rows_are_skipped(read, text, rows):
    assert read(text).row_count == rows
