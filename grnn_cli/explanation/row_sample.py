"""Reservoir sampling of a file's rows, which are read in chunks."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from grnn_cli.data.labels import encode_categories
from grnn_cli.io.loading import read_chunks
from grnn_cli.io.secondary_options import build_prediction_reader_options
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.serialization.pipeline import Pipeline

CELLS_PER_CHUNK = 1_000_000
MIN_CHUNK_ROWS = 1000


@dataclass(frozen=True)
class RowSample:
    """A uniform sample of rows in random order, so that every prefix is a uniform sample too."""

    source: str
    total_row_count: int  # in the file
    row_numbers: np.ndarray  # 1-based among the file's data rows
    x: np.ndarray  # (rows, encoded columns)
    values: np.ndarray  # (rows, features); a number or a category code; NaN if missing or unseen

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take_first(self, count: int) -> RowSample:
        return replace(
            self, row_numbers=self.row_numbers[:count], x=self.x[:count], values=self.values[:count]
        )


def read_row_sample(
    pipeline: Pipeline, path: str, reader_options: ReaderOptions, max_rows: int, seed: int
) -> RowSample:
    """Assign a random key to each row of `path`, and return the `max_rows` with the smallest."""
    schema = pipeline.schema
    encoder = pipeline.encoder
    rng = np.random.default_rng(seed)
    chunk_size = max(MIN_CHUNK_ROWS, CELLS_PER_CHUNK // len(schema.columns))
    frames = []
    keys = np.zeros(0)
    total_row_count = 0
    prediction_reader_options = build_prediction_reader_options(reader_options, schema)
    for table in read_chunks(path, prediction_reader_options, chunk_size):
        chunk = schema.read_samples(table, encoder.feature_names).features
        frames.append(chunk.set_axis(chunk.index + table.row_offset + 1))
        keys = np.append(keys, rng.random(len(chunk)))
        total_row_count += len(chunk)
        if len(keys) > 2 * max_rows:
            selected_indices = np.argsort(keys)[:max_rows]
            frames = [pd.concat(frames).iloc[selected_indices]]
            keys = keys[selected_indices]
    sample = pd.concat(frames).iloc[np.argsort(keys)[:max_rows]]
    sample = sample.astype(
        {feature.name: "category" for feature in encoder.features if feature.categories}
    )

    values = np.empty(sample.shape)
    for index, feature in enumerate(encoder.features):
        if feature.categories:
            codes = encode_categories(sample[feature.name], feature.categories)
            values[:, index] = np.where(codes < 0, np.nan, codes)
        else:
            values[:, index] = sample[feature.name]
    has_all_rows = len(sample) == total_row_count
    dataset_name = table.source if has_all_rows else f"the sample of {table.source}"
    return RowSample(
        source=table.source,
        total_row_count=total_row_count,
        row_numbers=sample.index.to_numpy(),
        x=encoder.encode(sample, dataset_name),
        values=values,
    )
