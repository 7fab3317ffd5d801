"""Resolution of the names in --pair and --target to feature and output indices."""

from collections.abc import Sequence

import numpy as np

from grnn_cli.data.encoding import Encoder
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.serialization.pipeline import Pipeline

MAX_DEFAULT_CLASSES = 10
MAX_PAIR_CATEGORIES = 30
MAX_LISTED_NAMES = 30  # in an error message


def parse_feature_pair(text: str, encoder: Encoder) -> tuple[int, int]:
    """Parse `A,B` into two feature indices. A name may contain a comma, so each comma is tried."""
    comma_indices = [index for index, character in enumerate(text) if character == ","]
    for comma_index in comma_indices:
        first = _find_name_index(text[:comma_index], encoder.feature_names)
        second = _find_name_index(text[comma_index + 1 :], encoder.feature_names)
        if first is None or second is None or first == second:
            continue
        for feature in (encoder.features[first], encoder.features[second]):
            if len(feature.categories) > MAX_PAIR_CATEGORIES:
                raise InputError(
                    f"--pair: {feature.name!r} has {len(feature.categories):,} categories; "
                    f"a surface shows at most {MAX_PAIR_CATEGORIES}."
                )
        return first, second
    raise InputError(
        f"--pair takes two different features of the model, as A,B; got {text!r}. "
        f"Its features are {format_list(encoder.feature_names, MAX_LISTED_NAMES)}."
    )


def resolve_outputs(arguments: Sequence[str], pipeline: Pipeline) -> list[int]:
    """Return the distinct prediction columns that the --target `arguments` name.

    Each argument is the name of one target or class, or else a comma-separated list of names.
    """
    output_names = pipeline.labels or pipeline.schema.targets
    indices = []
    for argument in arguments:
        is_single_name = _find_name_index(argument, output_names) is not None
        for name in [argument] if is_single_name else argument.split(","):
            if (index := _find_name_index(name, output_names)) is None:
                kind = "classes" if pipeline.labels else "targets"
                raise InputError(
                    f"--target takes one of the model's {kind}, "
                    f"{format_list(output_names, MAX_LISTED_NAMES)}; got {name!r}."
                )
            indices.append(index)
    return list(dict.fromkeys(indices))


def select_default_outputs(pipeline: Pipeline, mean_predictions: np.ndarray) -> list[int]:
    """Return the prediction columns to explain when --target is not set.

    One class is sufficient for a binary classifier: the positive class if the model has one,
    otherwise the class with the lower mean probability.
    """
    if pipeline.decision.positive_index is not None:
        return [pipeline.decision.positive_index]
    if len(pipeline.labels) == 2:
        return [int(mean_predictions.argmin())]
    if len(pipeline.labels) <= MAX_DEFAULT_CLASSES:
        return list(range(len(mean_predictions)))
    warn(
        f"Only the {MAX_DEFAULT_CLASSES} most probable of the {len(mean_predictions):,} classes "
        "are explained. Use --target to select others."
    )
    return np.argsort(-mean_predictions, kind="stable")[:MAX_DEFAULT_CLASSES].tolist()


def _find_name_index(name: str, names: Sequence[str]) -> int | None:
    """Find an exact match, or else one that ignores case and the whitespace around `name`."""
    if name in names:
        return names.index(name)
    folded_names = [candidate.casefold() for candidate in names]
    folded_name = name.strip().casefold()
    return folded_names.index(folded_name) if folded_name in folded_names else None
