"""The `details` of `bp` and the GA-BP models, and their description for display.

Errors are mean squared errors in the target's units, or log losses.
"""

from typing import NotRequired, TypedDict

from grnn_cli.formatting import format_count
from grnn_cli.models.base import ModelDescription
from grnn_cli.section import MAX_DISPLAYED_ROWS, Section, build_table, describe_truncation


class HiddenSizeTrial(TypedDict):
    """The errors of one hidden size after a short training run."""

    hidden: int
    train: float
    validation: float


class CandidateDetails(TypedDict, total=False):
    """How the network was selected."""

    sizes_tried: list[HiddenSizeTrial]
    input_scales: dict[str, float]  # by feature name
    kept_plain_bp: bool  # True if GA-BP fell back to the network of `bp`


class SearchDetails(TypedDict, total=False):
    """The search of a GA-BP model. `restarts` has no keys from `generations` on."""

    fitness: str  # the value of --fitness
    evolved: list[str]  # the gene groups
    inputs_used: list[str]
    evaluations: int
    generations: int
    evolution_stop_reason: str
    best_fitness: list[float]  # by generation, as errors
    mean_fitness: list[float]


class MlpDetails(CandidateDetails, SearchDetails):
    """A trained network. For an ensemble, the epochs and curves are those of its first member."""

    hidden: list[int]
    activation: str
    ramps: int  # the number of piecewise linear bins
    weights: int
    trainer: str
    epochs: int
    stop_reason: str
    ensemble: int
    training_curve: list[float]
    validation_curve: list[float]
    virtual_rows: NotRequired[int]  # the number of synthetic samples


def describe_network(details: MlpDetails, loss_name: str) -> ModelDescription:
    tables = []
    if "sizes_tried" in details:
        tables.append(_build_size_table(details["sizes_tried"], details["hidden"][0], loss_name))
    if "input_scales" in details:
        tables.append(_build_scale_table(details["input_scales"]))
    return ModelDescription(_format_summary(details), tuple(tables))


def _format_summary(details: MlpDetails) -> str:
    hidden_sizes = ",".join(map(str, details["hidden"]))
    training = f"{details['trainer']} for {format_count(details['epochs'], 'epoch')}"
    if details["stop_reason"] != "epoch limit":
        training += f" ({details['stop_reason']})"
    phrases = [f"hidden {hidden_sizes}", training]
    if details["ensemble"] > 1:
        phrases.append(f"mean of {details['ensemble']} networks")
    if details.get("kept_plain_bp"):
        phrases.append("same as bp: the search found no better network")
    elif "generations" in details:
        generations = format_count(details["generations"], "generation")
        phrases.append(f"{details['evaluations']:,} candidates evaluated in {generations}")
    elif "evaluations" in details:
        phrases.append(f"{details['evaluations']:,} random candidates evaluated")
    return ", ".join(phrases)


def _build_size_table(trials: list[HiddenSizeTrial], selected_size: int, loss_name: str) -> Section:
    rows: list[list[object]] = [
        [trial["hidden"], trial["train"], trial["validation"]] for trial in trials
    ]
    selected_row = [trial["hidden"] for trial in trials].index(selected_size)
    rows[selected_row][0] = f"* {selected_size}"
    columns = ["Hidden units", f"Train {loss_name}", f"Validation {loss_name}"]
    return build_table(
        "hidden sizes tried", columns, rows, text_column_count=0, highlighted_row=selected_row
    )


def _build_scale_table(scales: dict[str, float]) -> Section:
    names = sorted(scales, key=lambda name: -scales[name])
    rows = [[name, scales[name]] for name in names[:MAX_DISPLAYED_ROWS]]
    notes = describe_truncation(len(names), "features")
    return build_table("input scales", ["Feature", "Scale"], rows, *notes, is_verbose=True)
