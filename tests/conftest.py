import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from grnn_cli.cli.main import run
from grnn_cli.diagnostics import collect_warnings
from grnn_cli.io.loading import read_table
from grnn_cli.options.reader import ReaderOptions

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def csv(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process, with a terminal width of 80 columns."""
    monkeypatch.setenv("COLUMNS", "80")

    def run_command(*arguments):
        code = run([str(argument) for argument in arguments])
        return CommandResult(code, *capsys.readouterr())

    return run_command


@pytest.fixture
def write(tmp_path):
    """Save text, or a mapping of columns, as a file."""

    def write_file(content, name="data.csv"):
        text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_file


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file, and read it as a table."""

    def read_content(content, **flags):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(str(path), ReaderOptions(**flags))

    return read_content


@pytest.fixture
def warnings():
    """The warnings that the test has emitted so far, other than those of `cli` commands."""
    with collect_warnings() as messages:
        yield messages


@pytest.fixture
def samples():
    return ROOT / "sample_data"


@pytest.fixture
def smooth():
    """A small table where y depends on a and b, and not on c."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-2, 2, (120, 3)), columns=["a", "b", "c"])
    return frame.assign(y=np.sin(2 * frame.a) + frame.b + rng.normal(0, 0.05, 120) + 5)


@pytest.fixture
def train_model(cli, write, tmp_path):
    def train(content, *flags):
        run = cli(
            "compare",
            "--models",
            "linear",
            write(content, "train.csv"),
            "--save",
            tmp_path / "m",
            *flags,
        )
        assert run.code == 0, run.err
        return tmp_path / "m"

    return train
