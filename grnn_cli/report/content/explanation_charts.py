"""The charts and the report of `explain`. Features are always in order of importance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import PurePath

import numpy as np
import pandas as pd

from grnn_cli.explanation.explain import Explanation
from grnn_cli.explanation.summary import build_shapley_frame
from grnn_cli.io.dates import SECONDS_PER_DAY
from grnn_cli.report.content.explanation import (
    JsonObject,
    build_ranking_sections,
    describe_sampling,
    format_feature_value,
    summarize_effects,
)
from grnn_cli.report.elements import (
    Bar,
    Chart,
    DisplayNames,
    Report,
    Surface,
    build_bar_chart,
    build_trace,
    get_model_color,
    truncate_name,
)
from grnn_cli.section import Section

MAX_TABLE_ROWS = 100
MAX_CHART_ROWS = 15  # features or categories
MAX_CURVE_CHARTS = 48
MAX_DOTS = 500  # per feature

BEESWARM_BIN_COUNT = 60
BEESWARM_HALF_HEIGHT = 0.38  # rows of the chart are 1 apart
BEESWARM_MIN_LEVELS = 4  # so that a few dots are not spread over the whole height


def build_explanation_report(
    explanation: Explanation, document: JsonObject, labels: DisplayNames
) -> Report:
    builders = [
        _OutputCharts(explanation=explanation, output_index=index, output=output, labels=labels)
        for index, output in enumerate(document["outputs"])
    ]
    charts = [chart for builder in builders for chart in builder.build_overview_charts()]
    # A figure may not hold all curves, so each output's most important features come first.
    by_rank = chain.from_iterable(zip_longest(*(item.build_curve_charts() for item in builders)))
    charts += islice(filter(None, by_rank), MAX_CURVE_CHARTS)
    sampling = Section("", notes=[describe_sampling(document)])
    return Report(
        title=f"Feature effects on the predictions for {PurePath(document['data']['file']).name}",
        summary=summarize_effects(document),
        sections={"Features": [*build_ranking_sections(document, MAX_TABLE_ROWS), sampling]},
        charts=charts,
        rows=build_shapley_frame(explanation),
        rows_heading="Shapley values",
    )


@dataclass(frozen=True, kw_only=True)
class _OutputCharts:
    """Builds the charts of one target or class. `output` is its entry in the JSON."""

    explanation: Explanation
    output_index: int
    output: JsonObject
    labels: DisplayNames

    def build_overview_charts(self) -> list[Chart]:
        features = self.output["inputs"][:MAX_CHART_ROWS]
        charts = [self._build_importance_chart(features), self._build_beeswarm_chart(features)]
        if numeric := [feature for feature in features if feature["mean_impact"] is not None]:
            charts.append(self._build_mean_impact_chart(numeric))
        charts += map(self._build_surface_chart, self.output["surfaces"])
        return [self._add_output_name(chart) for chart in charts]

    def build_curve_charts(self) -> Iterator[Chart]:
        """Yield the ALE curves on a shared y range, so that their sizes can be compared."""
        features = [item for item in self.output["inputs"] if item["direction"] != "unknown"]
        effects = [effect for feature in features for effect in feature["curve"]["effects"]]
        y_limits = min(effects, default=0), max(effects, default=0)
        for feature in features:
            if feature["kind"] == "category":
                yield self._add_output_name(self._build_category_chart(feature))
            else:
                yield self._add_output_name(self._build_curve_chart(feature, y_limits))

    @property
    def _output_label(self) -> str:
        if "class" in self.output:
            return f"P({self.labels[self.output['class']]})"
        return self.labels[self.output["target"]]

    @property
    def _color(self) -> str:
        return get_model_color(self.explanation.pipeline.name)

    def _add_output_name(self, chart: Chart) -> Chart:
        """With several outputs, file names start with the output's name."""
        outputs = self.explanation.outputs
        if len(outputs) == 1:
            return chart
        return replace(chart, name=f"{outputs[self.output_index]}-{chart.name}")

    def _find_feature_index(self, feature: JsonObject) -> int:
        return self.explanation.pipeline.encoder.feature_names.index(feature["name"])

    def _build_bars(self, features: list[JsonObject], key: str) -> list[Bar]:
        return [Bar(self.labels[feature["name"]], feature[key]) for feature in features]

    def _build_importance_chart(self, features: list[JsonObject]) -> Chart:
        title = "Importance"
        if (feature_count := len(self.output["inputs"])) > MAX_CHART_ROWS:
            title += f": top {MAX_CHART_ROWS} of {feature_count:,}"
        x_label = f"Mean |Shapley value| for {self._output_label}"
        bars = self._build_bars(features, "importance")
        return build_bar_chart(title, x_label, bars, self._color, name="importance")

    def _build_mean_impact_chart(self, features: list[JsonObject]) -> Chart:
        x_label = f"Change in {self._output_label}, ±10%"
        bars = self._build_bars(features, "mean_impact")
        return build_bar_chart("Mean impact value", x_label, bars, self._color, name="mean-impact")

    def _build_beeswarm_chart(self, features: list[JsonObject]) -> Chart:
        """The Shapley summary plot: one dot per row and feature, colored by the feature's value."""
        attribution = self.explanation.summary_attribution
        rows = attribution.rows.take_first(MAX_DOTS)
        indices = [self._find_feature_index(feature) for feature in features]
        all_values = attribution.values[:MAX_DOTS, indices, self.output_index]
        traces = []
        frames = []
        for rank, (index, feature) in enumerate(zip(indices, features, strict=True)):
            shapley_values = all_values[:, rank]
            feature_values = rows.values[:, index]
            if feature["kind"] == "category":
                feature_values = np.full(len(rows), np.nan)
            y = rank + _compute_beeswarm_offsets(shapley_values, np.ptp(all_values))
            color_values = _normalize_ranks(feature_values)
            traces.append(build_trace("", shapley_values, y, self._color, "dots", color_values))
            columns = {
                "row": rows.row_numbers,
                "input": feature["name"],
                "value": feature_values,
                "shapley_value": shapley_values,
            }
            frames.append(pd.DataFrame(columns))
        title = "Shapley values by row"
        if len(rows) < rows.total_row_count:
            title = f"Shapley values of {len(rows):,} random rows"
        return Chart(
            title=title,
            x_label=f"Shapley value for {self._output_label}",
            y_label="",
            traces=traces,
            y_names=[self.labels[feature["name"]] for feature in features],
            color_label="Feature value",
            color_end_labels=("low", "high"),
            name="shapley",
            data=pd.concat(frames),
        )

    def _build_category_chart(self, feature: JsonObject) -> Chart:
        """Bars for the categories with the largest absolute effects, from highest to lowest."""
        label = self.labels[feature["name"]]
        points = list(zip(feature["curve"]["effects"], feature["curve"]["values"], strict=True))
        largest = sorted(points, key=lambda point: -abs(point[0]))[:MAX_CHART_ROWS]
        title = f"Effect of {label}"
        if len(points) > MAX_CHART_ROWS:
            title += f": largest {MAX_CHART_ROWS} of {len(points):,}"
        bars = [
            Bar(truncate_name(format_feature_value(category)), effect)
            for effect, category in sorted(largest, reverse=True)
        ]
        return build_bar_chart(
            title,
            f"Effect on {self._output_label}",
            bars,
            self._color,
            y_label=label,
            name=f"effect-{feature['name']}",
        )

    def _build_curve_chart(self, feature: JsonObject, y_limits: tuple[float, float]) -> Chart:
        """The ALE curve, above a rug of the observed values."""
        label = self.labels[feature["name"]]
        values = feature["curve"]["values"]
        effects = feature["curve"]["effects"]
        observed = self.explanation.reference.values[:MAX_DOTS, self._find_feature_index(feature)]
        observed = np.unique(observed[~np.isnan(observed)])
        if feature["kind"] == "date":
            values = np.array(values, "datetime64[s]")
            observed = (observed * SECONDS_PER_DAY).astype("datetime64[s]")
        return Chart(
            title=f"Effect of {label}",
            x_label=label,
            y_label=f"Effect on {self._output_label}",
            traces=[
                build_trace("", values, effects, self._color),
                build_trace("", observed, np.zeros(len(observed)), style="rug"),
            ],
            y_limits=y_limits,
            name=f"effect-{feature['name']}",
            data=pd.DataFrame({"value": values, "effect": effects}),
        )

    def _build_surface_chart(self, surface: JsonObject) -> Chart:
        x_feature, y_feature = surface["inputs"]
        x, x_names = self._build_surface_axis(x_feature, surface["values"][0])
        y, y_names = self._build_surface_axis(y_feature, surface["values"][1])
        return Chart(
            title="Joint effect",
            x_label=self.labels[x_feature],
            y_label=self.labels[y_feature],
            y_names=y_names,
            x_names=x_names,
            surface=Surface(x=x, y=y, z=np.array(surface["effects"], float).T),
            color_label=f"Effect on {self._output_label}",
            name=f"surface-{x_feature}-{y_feature}",
        )

    def _build_surface_axis(self, name: str, values: list) -> tuple[np.ndarray, list[str]]:
        """Return coordinates, and tick labels unless the feature is continuous."""
        if self.explanation.pipeline.schema.feature_types[name] == "number" and len(values) > 2:
            return np.array(values), []
        tick_labels = [truncate_name(format_feature_value(value)) for value in values]
        return np.arange(len(values)), tick_labels


def _normalize_ranks(values: np.ndarray) -> pd.Series:
    """Return ranks from 0 to 1, so that an outlier does not compress the color scale."""
    ranks = pd.Series(values).rank(pct=True)
    return (ranks - ranks.min()) / ((ranks.max() - ranks.min()) or 1)


def _compute_beeswarm_offsets(values: np.ndarray, x_range: float) -> np.ndarray:
    """Return vertical offsets that spread overlapping dots alternately up and down."""
    bins = pd.Series(np.floor(BEESWARM_BIN_COUNT * (values - values.min()) / (x_range or 1)))
    order_in_bin = bins.groupby(bins).cumcount().to_numpy()
    levels = (order_in_bin + 1) // 2 * (-1) ** order_in_bin
    return BEESWARM_HALF_HEIGHT * levels / max(BEESWARM_MIN_LEVELS, np.abs(levels).max())
