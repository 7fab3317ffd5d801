"""The `details` of `grnn` and `pnn`, and their description for display."""

from typing import TypedDict

import numpy as np

from grnn_cli.data.scaling import Scaler
from grnn_cli.models.base import ModelDescription, TrainingSet
from grnn_cli.models.grnn.bandwidth import KernelSelection
from grnn_cli.models.grnn.diagnostics import estimate_relevance
from grnn_cli.models.grnn.leave_one_out import BandwidthMode
from grnn_cli.section import MAX_DISPLAYED_ROWS, Section, build_table, format_value

BANDWIDTH_LABELS = {
    "fixed": "fixed bandwidth",
    "single": "one tuned bandwidth",
    "per-feature": "one bandwidth per feature",
    "full": "full bandwidth matrix",
}
DEGREE_LABELS = ("local constant (degree 0)", "local linear (degree 1)")


class FeatureBandwidth(TypedDict):
    """One feature in `GrnnDetails`."""

    name: str
    width: float | None  # in the feature's units; None for a category, and in JSON if infinite
    category: bool
    relevance: float
    compressed: bool  # True if the feature is asinh-transformed


class StructureLoss(TypedDict):
    """One validated kernel structure in `GrnnDetails`."""

    widths: BandwidthMode
    degree: int
    validation_loss: float


class GrnnDetails(TypedDict):
    """The selected kernel."""

    widths: BandwidthMode
    degree: int
    sigma: float | None  # in scaled units; None unless all features have one bandwidth
    inputs: list[FeatureBandwidth]
    forms_tried: list[StructureLoss]


def build_details(sample: TrainingSet, selection: KernelSelection, scaler: Scaler) -> GrnnDetails:
    """Summarize `selection`. `sample` holds training rows as transformed by `scaler`."""
    inverse_bandwidths = selection.parameters.inverse_bandwidths
    with np.errstate(divide="ignore"):
        bandwidths = scaler.unit_size / inverse_bandwidths
    relevances = estimate_relevance(sample, selection.parameters)
    features = [
        FeatureBandwidth(
            name=name,
            width=None if sample.is_indicator[column] else float(bandwidths[column]),
            category=bool(sample.is_indicator[column]),
            relevance=float(relevance),
            compressed=bool(scaler.asinh_scale[column]),
        )
        for name, column, relevance in zip(
            sample.feature_names, sample.first_columns, relevances, strict=True
        )
    ]
    is_isotropic = selection.structure.bandwidth_mode in ("fixed", "single")
    return GrnnDetails(
        widths=selection.structure.bandwidth_mode,
        degree=selection.structure.degree,
        sigma=1 / float(inverse_bandwidths.max()) if is_isotropic else None,
        inputs=features,
        forms_tried=[
            StructureLoss(widths=item.bandwidth_mode, degree=item.degree, validation_loss=loss)
            for item, loss in selection.losses.items()
        ],
    )


def describe_kernel(details: GrnnDetails) -> ModelDescription:
    summary = BANDWIDTH_LABELS[details["widths"]]
    if details["sigma"]:
        summary += f" (σ = {format_value(details['sigma'])})"
    summary += f", {DEGREE_LABELS[details['degree']]}"
    return ModelDescription(summary, (_build_bandwidth_table(details["inputs"]),))


def _build_bandwidth_table(features: list[FeatureBandwidth]) -> Section:
    displayed = features[:MAX_DISPLAYED_ROWS]
    notes = []
    if any(feature["compressed"] for feature in displayed):
        notes.append("~ Heavy-tailed and asinh-transformed: the bandwidth at a typical value.")
    if len(features) > len(displayed):
        notes.append(f"The first {len(displayed)} of {len(features):,} features; --json lists all.")
    rows = [[feature["name"], _format_bandwidth(feature)] for feature in displayed]
    columns = ["Feature", "Bandwidth (original units)"]
    return build_table("bandwidths", columns, rows, *notes, is_verbose=True)


def _format_bandwidth(feature: FeatureBandwidth) -> str:
    if feature["category"]:
        return "category"
    return format_value(feature["width"] or "∞") + (" ~" if feature["compressed"] else "")
