"""The computation behind the `explain` command, and its result types."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grnn_cli import parallel, progress
from grnn_cli.diagnostics import collect_warnings, get_warnings, warn
from grnn_cli.errors import ComputationError, InputError
from grnn_cli.explanation import selection
from grnn_cli.explanation.ale import AleCurve, AleExplainer, AleSurface
from grnn_cli.explanation.background import PredictedRows, select_background
from grnn_cli.explanation.budget import SamplingBudget, SamplingPlan
from grnn_cli.explanation.row_sample import RowSample, read_row_sample
from grnn_cli.explanation.shapley import PredictFunction, ShapleyExplainer
from grnn_cli.formatting import format_count
from grnn_cli.models.base import Model
from grnn_cli.options.commands import ExplainOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.serialization.pipeline import Pipeline

MIN_RECOMMENDED_BACKGROUND_ROWS = 10
ERROR_CHECK_SAMPLE_FACTOR = 4
ERROR_CHECK_ROW_FRACTION = 0.025
MIN_ERROR_CHECK_ROWS = 6


class Attribution(NamedTuple):
    """The Shapley values of `rows`. A row's values plus `base_value` sum to its prediction."""

    rows: RowSample
    base_value: np.ndarray  # (outputs,)
    values: np.ndarray  # (rows, features, outputs)
    predictions: np.ndarray  # (rows, outputs)
    plan: SamplingPlan
    sampling_error: float  # estimated RMS error, relative to the RMS of `values`


@dataclass(frozen=True)
class Explanation:
    """The result of `explain_model`."""

    pipeline: Pipeline
    outputs: list[str]  # names of the explained targets or classes
    reference: RowSample  # the rows for the background, the ALE and the mean impact values
    summary_attribution: Attribution
    output_attribution: Attribution  # for -o; has more rows than the summary if the file is large
    mean_impacts: list[np.ndarray | None]  # one per feature
    curves: list[AleCurve]  # one per feature
    surfaces: dict[tuple[int, int], AleSurface]  # by pair of feature indices
    warnings: list[str]


@collect_warnings()
def explain_model(
    pipeline: Pipeline,
    data_path: str,
    options: ExplainOptions,
    reader_options: ReaderOptions,
    writes_rows: bool,
) -> Explanation:
    """Compute Shapley values, ALE and mean impact values for a sample of the rows in `data_path`.

    `writes_rows` means that -o writes the Shapley values, which raises the default row limit.
    """
    encoder = pipeline.encoder
    pairs = [selection.parse_feature_pair(text, encoder) for text in options.pair]
    output_indices = selection.resolve_outputs(options.target, pipeline)

    budget = SamplingBudget.from_pipeline(pipeline, options.effort)
    summary_count = min(options.row_count or budget.max_summary_rows, budget.max_summary_rows)
    row_count = options.row_count or (budget.max_output_rows if writes_rows else summary_count)
    sample_size = max(row_count, budget.max_reference_rows)
    rows = read_row_sample(pipeline, data_path, reader_options, sample_size, options.seed)
    if options.background:
        reference = read_row_sample(
            pipeline, options.background, reader_options, sample_size, options.seed
        )
    else:
        _validate_default_background(rows)
        reference = rows
    reference = reference.take_first(budget.max_reference_rows)
    rows = rows.take_first(row_count)

    if not output_indices:
        mean_predictions = pipeline.model.predict(reference.x).mean(axis=0)
        output_indices = selection.select_default_outputs(pipeline, mean_predictions)
    _warn_about_extrapolation(pipeline, rows.take_first(summary_count))

    ale = AleExplainer(
        predict=_make_predict_function(pipeline.without_quantization().model, output_indices),
        encoder=encoder,
        rows=reference,
        output_count=len(output_indices),
    )
    surfaces = {(first, second): _require_surface(ale, first, second) for first, second in pairs}
    features = range(len(encoder.features))
    # A date has no mean impact value, because a change of 10% is not meaningful for it.
    is_date = [pipeline.schema.feature_types[name] == "date" for name in encoder.feature_names]
    mean_impacts = parallel.parallel_map(
        lambda feature: None if is_date[feature] else ale.compute_mean_impact(feature), features
    )
    curves = parallel.parallel_map(ale.compute_curve, features, "Effect curves")

    def attribute_rows(sample: RowSample) -> Attribution:
        # Quantization and duplicate lookup stay on, so the values sum to the output of `predict`.
        predict = _make_predict_function(pipeline.model, output_indices)
        return compute_attribution(
            predict, encoder.feature_index, sample, reference, budget, options.seed
        )

    summary_attribution = attribute_rows(rows if options.rows else rows.take_first(summary_count))
    output_attribution = summary_attribution
    if len(rows) > len(summary_attribution.rows):
        progress.notify_once(
            f"Explaining {len(rows):,} rows for -o. Use --rows N to explain fewer."
        )
        output_attribution = attribute_rows(rows)
    if writes_rows and not options.rows and len(rows) < rows.total_row_count:
        warn(
            f"To save time, -o contains a random sample of {len(rows):,} of the "
            f"{rows.total_row_count:,} rows. Use --rows all to explain every row."
        )

    output_names = pipeline.labels or pipeline.schema.targets
    return Explanation(
        pipeline=pipeline,
        outputs=[output_names[index] for index in output_indices],
        reference=reference,
        summary_attribution=summary_attribution,
        output_attribution=output_attribution,
        mean_impacts=mean_impacts,
        curves=curves,
        surfaces=surfaces,
        warnings=get_warnings(),
    )


def compute_attribution(
    predict: PredictFunction,
    feature_index: np.ndarray,
    rows: RowSample,
    reference: RowSample,
    budget: SamplingBudget,
    seed: int,
) -> Attribution:
    """Compute the Shapley values of `rows` against a background selected from `reference`."""
    reference_rows = PredictedRows(reference.x, predict(reference.x))
    is_symmetric = np.array_equal(rows.x, reference.x)
    explained_rows = reference_rows if is_symmetric else PredictedRows(rows.x, predict(rows.x))
    plan = budget.plan_sampling(len(rows), len(reference), is_symmetric)
    background = select_background(reference_rows, plan.background_size, seed)
    explainer = ShapleyExplainer(
        predict=predict,
        feature_index=feature_index,
        background=background,
        permutation_count=plan.permutation_count,
        seed=seed,
    )
    values = explainer.compute_values(explained_rows)
    if not np.isfinite(values).all():
        raise ComputationError(
            f"The model's prediction is not finite for some rows of {rows.source}."
        )
    if plan.permutation_count is None and plan.background_size == len(reference):
        sampling_error = 0.0
    else:
        sampling_error = _estimate_sampling_error(explainer, reference_rows, explained_rows, values)
    return Attribution(
        rows=rows,
        base_value=background.base_value,
        values=values,
        predictions=explained_rows.y,
        plan=plan,
        sampling_error=sampling_error,
    )


def _estimate_sampling_error(
    explainer: ShapleyExplainer,
    reference_rows: PredictedRows,
    explained_rows: PredictedRows,
    values: np.ndarray,
) -> float:
    """Estimate the RMS error of the Shapley `values`, relative to their RMS.

    The first few rows are checked against a sample four times as large, drawn with another seed.
    If there are too few reference rows for such a background, all of them are used, and the
    permutation count (if any) is multiplied by the remaining factor, rounded to an integer.
    """
    checked_rows = slice(max(MIN_ERROR_CHECK_ROWS, int(ERROR_CHECK_ROW_FRACTION * len(values))))
    background_size = ERROR_CHECK_SAMPLE_FACTOR * len(explainer.background.weights)
    seed = explainer.seed + 1
    background = select_background(reference_rows, background_size, seed)
    permutation_count = explainer.permutation_count
    if permutation_count:
        permutation_count *= round(background_size / len(background.weights))
    check_explainer = replace(
        explainer, background=background, permutation_count=permutation_count, seed=seed
    )
    check_values = check_explainer.compute_values(explained_rows.take(checked_rows))
    scale = np.abs(values).max(axis=(0, 1))
    scale = np.where(scale, scale, 1)
    errors = (check_values - values[checked_rows]) / scale
    return float(np.sqrt(np.mean(errors**2) / (np.mean((values / scale) ** 2) or 1)))


def _make_predict_function(model: Model, output_indices: list[int]) -> PredictFunction:
    return lambda x: model.predict(x)[:, output_indices]


def _require_surface(ale: AleExplainer, first: int, second: int) -> AleSurface:
    """Return the ALE surface of two features, or raise InputError if it is undefined."""
    if (surface := ale.compute_surface(first, second)) is None:
        names = ale.encoder.feature_names
        raise InputError(
            f"--pair: {names[first]!r} and {names[second]!r} must both vary in "
            f"{ale.rows.source}, and have values in the same rows."
        )
    return surface


def _validate_default_background(rows: RowSample) -> None:
    """Raise InputError if `rows` cannot be their own background, and warn if they are few."""
    hint = "Pass the training file as --background FILE."
    if (rows.x == rows.x[0]).all():
        raise InputError(
            "Shapley values compare each row with background rows, but "
            f"{rows.source} has only one distinct row. {hint}"
        )
    if rows.total_row_count < MIN_RECOMMENDED_BACKGROUND_ROWS:
        warn(f"The background consists of only these {rows.total_row_count} rows. {hint}")


def _warn_about_extrapolation(pipeline: Pipeline, rows: RowSample) -> None:
    if ood_count := int(pipeline.predict_encoded(rows.x).is_out_of_distribution.sum()):
        warn(
            f"The model extrapolates outside the training distribution for {ood_count:,} of the "
            f"{format_count(len(rows), 'row')} explained. `predict` marks such rows."
        )
