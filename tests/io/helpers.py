"""Functions shared by the tests of readers and data."""

import numpy as np

from grnn_cli.io.loading import read_table
from grnn_cli.options.reader import ReaderOptions


def read_path(path, **flags):
    return read_table(str(path), ReaderOptions(**flags))


def get_matrix(table):
    return np.column_stack([table.get_numbers(name) for name in table.column_names])


def generate_lines(template, count):
    return "".join(template(i) + "\n" for i in range(count))


def generate_wave(count, period):
    noise = np.random.default_rng(0).normal(0, 0.1, count)
    return 10 + 3 * np.sin(2 * np.pi * np.arange(count) / period) + noise
