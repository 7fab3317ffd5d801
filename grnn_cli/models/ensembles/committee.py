"""The `committee` model: a stacked ensemble of MLPs with diverse configurations.

Each configuration is trained in every fold. Its stacking weight then determines how many more of
its networks are trained on all rows. The networks of the folds remain members.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from grnn_cli import parallel
from grnn_cli.models import feature_maps
from grnn_cli.models.base import FitResult, Learner, Model, ModelDescription, TrainingSet
from grnn_cli.models.composite import AverageModel
from grnn_cli.models.ensembles.stacking import fit_stacking_weights
from grnn_cli.models.mlp.config import (
    TrainingConfig,
    estimate_second_order_flops,
    get_adam_step_count,
    get_max_second_order_rows,
    make_adam_config,
)
from grnn_cli.models.mlp.model import MlpModel, build_architecture
from grnn_cli.models.mlp.network import Network, NetworkObjective
from grnn_cli.models.mlp.training import train_network
from grnn_cli.models.transforms import TrainingScaler, TransformedModel
from grnn_cli.section import build_table

SMALL_DATASET_ROWS = 600
MEDIUM_DATASET_ROWS = 1500
LARGE_DATASET_ROWS = 5000
VERY_LARGE_DATASET_ROWS = 20_000
# Row limits, and the number of networks trained on all rows below each limit. A small dataset
# needs few, because its five folds provide many.
MEMBER_COUNTS = (
    (SMALL_DATASET_ROWS, 4),
    (LARGE_DATASET_ROWS, 8),
    (VERY_LARGE_DATASET_ROWS, 4),
    (np.inf, 2),
)
MEMBER_ROUNDING_OFFSET = 0.2  # a fractional member count of 0.3 or more rounds up
MAX_TRAINING_CELLS = 3e7  # rows × inputs for one member; larger datasets are subsampled
BAYES_FLOP_BUDGET = 1.5e9  # per epoch; larger datasets are subsampled
MIN_BAYES_ROWS = 2000  # if so many rows cost over twice the budget, Adam is used instead
BAYES_EPOCHS = 80
FALLBACK_ADAM_STEPS = 1000
FULL_BUDGET_COLUMNS = 200  # inputs plus outputs; with more, Adam takes proportionally fewer steps
# The keys are the values of `inputs` in the JSON details.
FEATURE_MAPS: dict[str, Callable[[TrainingSet], feature_maps.FeatureMap]] = {
    "plain": feature_maps.make_identity_map,
    "whitened": feature_maps.fit_whitening,
    "piecewise_linear": feature_maps.fit_piecewise_linear_encoding,
}


class MemberDetails(TypedDict):
    """One member configuration in `CommitteeDetails`."""

    inputs: str  # a key of FEATURE_MAPS
    hidden: list[int]
    activation: str
    weight: float
    networks: int


class CommitteeDetails(TypedDict):
    """The `details` of `committee`."""

    members: list[MemberDetails]


@dataclass(frozen=True)
class MemberConfig:
    """The input encoding, architecture and trainer of one type of member."""

    feature_map: str  # a key of FEATURE_MAPS
    hidden_sizes: tuple[int, ...]
    activation: str
    adam_steps: int = 0  # 0 selects Bayesian regularization
    weight_decay: float = 0.1  # for Adam

    def fit(self, training: TrainingSet, member_index: int) -> Model:
        """Train one network. `member_index` selects its random seed."""
        feature_map = FEATURE_MAPS[self.feature_map](training)
        rng = training.make_rng("committee", self.hidden_sizes, member_index)
        input_count = feature_map.transform(training.x[:1]).shape[1]
        architecture = build_architecture(training, input_count, self.hidden_sizes, self.activation)
        indices = rng.permutation(len(training))[: int(MAX_TRAINING_CELLS / input_count)]
        bayes_flops = estimate_second_order_flops(architecture, min(len(indices), MIN_BAYES_ROWS))
        if self.adam_steps or bayes_flops > 2 * BAYES_FLOP_BUDGET:
            step_fraction = min(
                1, FULL_BUDGET_COLUMNS / (training.x.shape[1] + training.y.shape[1])
            )
            step_count = round((self.adam_steps or FALLBACK_ADAM_STEPS) * step_fraction)
            config = make_adam_config(len(indices), step_count, self.weight_decay)
        else:
            max_rows = get_max_second_order_rows(architecture, BAYES_FLOP_BUDGET)
            indices = indices[: max(MIN_BAYES_ROWS, max_rows)]
            config = TrainingConfig("bayes", BAYES_EPOCHS)
        sample = training.take(indices)
        objective = NetworkObjective(
            architecture,
            feature_map.transform(sample.x),
            sample.y,
            row_weights=sample.sample_weight,
        )
        initial_weights = architecture.initialize_weights(rng)
        config = replace(config, seed=int(rng.integers(2**31)))
        run = train_network(objective, initial_weights, config)
        network = Network(architecture, run.weights, input_columns=np.arange(input_count))
        return TransformedModel((feature_map,), MlpModel(network))


def get_member_configs(row_count: int, is_classification: bool) -> list[MemberConfig]:
    """Return configurations from small and regularized (noisy data) to deep (low-noise data)."""
    step_count = get_adam_step_count(row_count)
    configs = [
        MemberConfig("plain", hidden_sizes=(5,), activation="tanh"),
        MemberConfig(
            "plain",
            hidden_sizes=(64, 64),
            activation="relu",
            adam_steps=step_count // 10,
            weight_decay=1.0,
        ),
    ]
    if not is_classification:  # for classification it costs several times more, with no gain
        width = 8 if row_count < MEDIUM_DATASET_ROWS else 14
        configs.append(MemberConfig("whitened", hidden_sizes=(width, width), activation="tanh"))
    if row_count < SMALL_DATASET_ROWS:  # longer training would overfit
        encodings = ["piecewise_linear"]
        hidden_sizes: tuple[int, ...] = (48, 48)
        step_count = max(400, 2 * row_count)
    else:
        encodings = ["whitened", "piecewise_linear"]
        hidden_sizes = (64 if row_count < VERY_LARGE_DATASET_ROWS else 128,) * 3
    return configs + [
        MemberConfig(encoding, hidden_sizes, activation="relu", adam_steps=step_count)
        for encoding in encodings
    ]


@dataclass(frozen=True)
class CommitteeLearner(Learner[CommitteeDetails]):
    """Trains and stacks the networks of `get_member_configs`."""

    scale: str | None = None

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[CommitteeDetails]:
        scaler = TrainingScaler.fit(training, self.scale)
        scaled = scaler.transform(training)
        configs = get_member_configs(len(training), training.is_classification)
        networks: dict[MemberConfig, list[Model]] = {config: [] for config in configs}

        def train_members(tasks: list[tuple[MemberConfig, TrainingSet, int]]) -> None:
            models = parallel.parallel_map(_train_member, tasks, "Committee")
            for (config, _, _), model in zip(tasks, models, strict=True):
                networks[config].append(model)

        # The last configurations are the most expensive, so they start first.
        train_folds = scaled.get_train_folds()
        train_members([(config, fold, 0) for config in reversed(configs) for fold in train_folds])
        stacking, oof_predictions = fit_stacking_weights(
            scaled,
            [scaled.predict_out_of_fold(networks[config]) for config in configs],
            prior_factors=np.ones(len(configs)),
        )
        weights = dict(zip(configs, stacking.weights.tolist(), strict=True))
        total_count = next(count for limit, count in MEMBER_COUNTS if len(training) < limit)
        train_members(
            [
                (config, scaled, 1 + index)
                for config in reversed(configs)
                for index in range(round(total_count * weights[config] + MEMBER_ROUNDING_OFFSET))
            ]
        )
        averages = [AverageModel.from_members(networks[config]) for config in configs]
        members = [
            MemberDetails(
                inputs=config.feature_map,
                hidden=list(config.hidden_sizes),
                activation=config.activation,
                weight=weight,
                networks=len(networks[config]) if weight else 0,
            )
            for config, weight in weights.items()
        ]
        fit = FitResult(
            model=stacking.combine_models(averages),
            oof_predictions=oof_predictions,
            details=CommitteeDetails(members=members),
        )
        return scaler.inverse_transform(fit)

    @staticmethod
    def describe(details: CommitteeDetails, loss_name: str) -> ModelDescription:
        members = details["members"]
        columns = ["Inputs", "Hidden", "Activation", "Networks", "Weight"]
        rows = [
            [item["inputs"], item["hidden"], item["activation"], item["networks"], item["weight"]]
            for item in members
            if item["weight"]
        ]
        table = build_table("members", columns, rows, text_column_count=3, is_verbose=True)
        network_count = sum(member["networks"] for member in members)
        return ModelDescription(f"{network_count} networks", (table,))


def _train_member(task: tuple[MemberConfig, TrainingSet, int]) -> Model:
    config, training, member_index = task
    return config.fit(training, member_index)
