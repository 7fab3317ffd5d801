"""Output rows for test rows and new rows."""

import pandas as pd
import pytest

GRNN = ("grnn", "fit-predict")
LINEAR = ("compare", "--models", "linear")


@pytest.mark.parametrize("command", [GRNN, ("bp", "train", "--hidden", 8)])
def test_several_targets_get_suffixed_columns(cli, write, smooth, tmp_path, command):
    options = "-t", "y", "-t", "z", "--interval", 0.8, "-o", tmp_path / "p.csv", "--json"
    result = cli(*command, write(smooth.assign(z=1000 * smooth.b)), *options).json
    assert all(
        item["r2"] > 0.9 for item in result["models"][command[0]]["test"]["by_target"].values()
    )
    names = [
        f"{kind}_{target}" for kind in ("actual", "prediction", "lower", "upper") for target in "yz"
    ]
    assert list(pd.read_csv(tmp_path / "p.csv")) == ["row", *names, "far"]


def test_new_rows_match_by_name_or_position(cli, write, smooth):
    data = write(smooth)
    new = smooth[:5]
    files = [new, new[["c", "b", "a"]].assign(note="x").rename(columns=str.upper)]
    files += [item.to_csv(index=False, header=False) for item in (new, new[["a", "b", "c"]])]
    rows = [
        cli(*LINEAR, data, "--predict", write(item, "new.csv"), "-o", "-").csv.prediction
        for item in files
    ]
    assert all(item.equals(rows[0]) for item in rows)
    result = cli(*LINEAR, data, "--at", ",".join(map(str, new.iloc[0, :3])), "--json").json
    assert result["predictions"][0]["prediction"] == rows[0][0]
    assert result["models"]["linear"]["test"] is None


def test_unseen_class_counts_as_misclassified(cli, write):
    data = write({"x": range(20), "c": ["low"] * 10 + ["high"] * 10})
    run = cli(
        "pnn", "fit-predict", data, "--test", write("x,c\n1,LOW\n19,top\n", "t.csv"), "--json"
    )
    assert run.json["models"]["pnn"]["test"]["accuracy"] == 0.5
    assert "not in training" in run.err


def test_placeholder_target_in_new_rows_is_ignored(cli, write, smooth):
    rows = cli(
        *LINEAR, write(smooth), "--predict", write(smooth.assign(y="tbd"), "new.csv"), "-o", "-"
    ).csv
    assert list(rows) == ["row", "prediction", "far"]
    assert len(rows) == 120
