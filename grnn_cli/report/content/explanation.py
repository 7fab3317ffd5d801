"""The tables and sentences of `explain`, built from its JSON output (see docs/explain.md)."""

from pathlib import PurePath
from typing import Any, NamedTuple

from grnn_cli.report.elements import MAX_NAME_LENGTH, truncate_name
from grnn_cli.section import MAX_DISPLAYED_ROWS, Section, build_table, format_value

MAX_ROWS_PER_OUTPUT = 8  # if there are several outputs
# The summary names this many features, if they have this fraction of the total importance.
MAX_SUMMARY_FEATURES = 3
MIN_SUMMARY_FRACTION = 0.05
MIN_REPORTED_SAMPLING_ERROR = 0.0005
LARGE_SAMPLING_ERROR = 0.1
MIN_REPORTED_INTERACTION = 0.005
TEXT_COLUMNS_WIDTH = 45  # for a name and its direction, so that a table fits 80 columns
MAX_CATEGORY_LENGTH = 12
DIRECTION_LABELS = {"flat": "no effect", "unknown": "constant feature"}

JsonObject = dict[str, Any]


class _CurvePoint(NamedTuple):
    effect: float
    value: Any  # of the feature


def build_explanation_page(document: JsonObject) -> list[Section]:
    """Return the sections to print. The summary is last, so that it stays on the screen."""
    model_file = PurePath(document["model_file"]).name
    data_file = PurePath(document["data"]["file"]).name
    headline = f"{model_file} ({document['model']}), explained on {data_file}"
    return [
        Section(headline, notes=[describe_sampling(document)]),
        *build_ranking_sections(document),
        Section("", notes=summarize_effects(document)),
    ]


def describe_sampling(document: JsonObject) -> str:
    """State which rows and feature subsets were sampled, and the resulting error."""
    sampling = document["sampling"]
    background = document["background"]
    explained_rows = _describe_sample(sampling["rows"], document["data"]["rows"])
    reference_rows = _describe_sample(sampling["effect_rows"], background["rows"])
    if background["file"] != document["data"]["file"]:
        reference_rows += f" of {PurePath(background['file']).name}"
    background_rows = reference_rows
    if sampling["background_rows"] < sampling["effect_rows"]:
        background_rows = f"{sampling['background_rows']:,} rows that represent {reference_rows}"
    is_exact = sampling["method"] == "exact"
    method = "are exact" if is_exact else "are estimated from random permutations"
    sentences = [
        f"Shapley values of {explained_rows} {method}.",
        f"The background is {background_rows}.",
    ]
    if (error := sampling["error"]) >= MIN_REPORTED_SAMPLING_ERROR:
        advice = "; --effort 4 about halves it" if error >= LARGE_SAMPLING_ERROR else ""
        sentences.append(f"The sampling error is about {100 * error:.2g}%{advice}.")
    if sampling["effect_rows"] < background["rows"]:
        sentences.append(f"Curves and mean impacts come from {reference_rows}.")
    return " ".join(sentences)


def _describe_sample(count: int, total: int) -> str:
    if count < total:
        return f"a random {count:,} of the {total:,} rows"
    return "the one row" if total == 1 else f"all {total:,} rows"


def _describe_output(output: JsonObject) -> str:
    if "class" in output:
        return f"the probability that {output['target']} is {output['class']}"
    return f"the predicted {output['target']}"


def build_ranking_sections(document: JsonObject, max_rows: int | None = None) -> list[Section]:
    """Return one table per output, with the features in order of importance."""
    outputs = document["outputs"]
    max_rows = max_rows or (MAX_DISPLAYED_ROWS if len(outputs) == 1 else MAX_ROWS_PER_OUTPUT)
    sections = [_build_ranking_table(output, max_rows) for output in outputs]
    sections[-1].notes.extend(
        [
            "Direction: how the prediction changes as the feature increases.",
            "Importance: the mean absolute Shapley value.",
            "Mean impact: the mean change when the feature goes from -10% to +10%.",
        ]
    )
    return sections


def _build_ranking_table(output: JsonObject, max_rows: int) -> Section:
    features = output["inputs"][:max_rows]
    directions = [_format_direction(feature) for feature in features]
    max_name_length = min(TEXT_COLUMNS_WIDTH - max(map(len, directions)), MAX_NAME_LENGTH)
    rows = [
        [
            truncate_name(feature["name"], max_name_length),
            direction,
            feature["importance"],
            f"{feature['share']:.0%}",
            _format_signed(feature["mean_impact"]) if feature["importance"] else "",
        ]
        for feature, direction in zip(features, directions, strict=True)
    ]
    notes = []
    if (feature_count := len(output["inputs"])) > max_rows:
        notes.append(f"The top {max_rows} of {feature_count:,} features; --json lists all.")
    return build_table(
        f"Feature effects on {_describe_output(output)} (mean {format_value(output['base'])})",
        ["Feature", "Direction", "Importance", "Share", "Mean impact"],
        rows,
        *notes,
        text_column_count=2,
    )


def _format_signed(value: float | None) -> str:
    if value is None:
        return ""
    return f"+{format_value(value)}" if value > 0 else format_value(value)


def _format_direction(feature: JsonObject) -> str:
    direction = feature["direction"]
    if direction == "by category":
        category = format_feature_value(max(_get_curve_points(feature)).value)
        return f"highest: {truncate_name(category, MAX_CATEGORY_LENGTH)}"
    return DIRECTION_LABELS.get(direction) or direction


def format_feature_value(value: Any) -> str:
    """Format a number or a category. A blank cell is a category too."""
    return format_value(value, 5) or "(blank)"


def summarize_effects(document: JsonObject) -> list[str]:
    """State the most important features of each output, and their effects."""
    sentences = []
    for output in document["outputs"]:
        subject = _describe_output(output)
        subject = subject[0].upper() + subject[1:]
        first, *others = output["inputs"][:MAX_SUMMARY_FEATURES]
        if not first["importance"]:
            sentences.append(f"{subject} does not change with any feature in these rows.")
            continue
        top_features = [first, *(item for item in others if item["share"] >= MIN_SUMMARY_FRACTION)]
        names = ", then ".join(feature["name"] for feature in top_features)
        sentences.append(f"{subject} depends most on {names}.")
        for feature in top_features if len(document["outputs"]) == 1 else [first]:
            if feature["direction"] not in ("flat", "unknown"):
                sentences.append(_describe_effect(feature))
        sentences += map(_describe_interaction, output["surfaces"])
    return sentences


def _get_curve_points(feature: JsonObject) -> list[_CurvePoint]:
    curve = feature["curve"]
    return list(map(_CurvePoint, curve["effects"], curve["values"], strict=True))


def _describe_effect(feature: JsonObject) -> str:
    name = feature["name"]
    direction = feature["direction"]
    is_monotonic = direction in ("rises", "falls")
    if feature["acts_jointly"]:
        verb = direction if is_monotonic else "changes"
        return f"It {verb} with {name}, but mostly through interactions with other features."
    points = _get_curve_points(feature)
    if is_monotonic:
        change = format_value(abs(points[-1].effect - points[0].effect), 3)
        start = format_feature_value(points[0].value)
        end = format_feature_value(points[-1].value)
        return f"It {direction} by {change} as {name} goes from {start} to {end}."
    span = format_value(max(points).effect - min(points).effect, 3)
    argmin = format_feature_value(min(points).value)
    argmax = format_feature_value(max(points).value)
    if direction == "by category":
        return f"It is {span} higher where {name} is {argmax} than where it is {argmin}."
    return f"It is highest where {name} is {argmax}, and {span} lower where it is {argmin}."


def _describe_interaction(surface: JsonObject) -> str:
    first, second = surface["inputs"]
    effects = [effect for row in surface["effects"] for effect in row if effect is not None]
    span = format_value(max(effects) - min(effects), 3)
    interaction = "their effects are additive"
    if surface["interaction"] >= MIN_REPORTED_INTERACTION:
        interaction = f"{surface['interaction']:.0%} of the variance is interaction"
    return f"Together, {first} and {second} change it by up to {span}; {interaction}."


def build_explanation_records(document: JsonObject) -> list[JsonObject]:
    """Return one row per output and feature, for --format csv."""
    return [
        {key: output[key] for key in ("target", "class") if key in output}
        | {"input": feature["name"]}
        | {key: feature[key] for key in ("importance", "share", "mean_impact", "direction")}
        for output in document["outputs"]
        for feature in output["inputs"]
    ]
