"""The `bp` learner, and the context that the GA-BP learners reuse from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from grnn_cli import parallel
from grnn_cli.models.base import FitContext, FitResult, Learner, ModelDescription, TrainingSet
from grnn_cli.models.mlp.backpropagation import Backpropagation, TrainedNetwork
from grnn_cli.models.mlp.candidate import NetworkCandidate
from grnn_cli.models.mlp.details import MlpDetails, describe_network
from grnn_cli.models.mlp.hidden_size import select_hidden_size
from grnn_cli.models.transforms import TrainingScaler
from grnn_cli.options.models import MlpOptions

# Above this many training rows in the first fold, a search on all rows would only repeat that
# fold's search. There are also no synthetic samples, whose cost is cubic in the row count.
LARGE_DATASET_ROWS = 2000
ALL_ROWS = 0  # subset indices
FIRST_FOLD = 1


@dataclass(frozen=True)
class MlpFitContext(FitContext):
    """The state that all MLP learners on one training set have in common.

    A network is trained on each subset: first all rows, and then each fold's training rows.
    """

    scaler: TrainingScaler
    backpropagation: Backpropagation
    training: TrainingSet  # scaled
    baselines: list[NetworkCandidate] = field(default_factory=list)  # those of `bp`, by subset
    evaluation_counts: tuple[int, ...] = ()  # of the first GA-BP search, by subset

    @property
    def subset_indices(self) -> range:
        return range(1 + len(self.training.folds) if self.training.needs_validation else 1)

    @property
    def is_large_dataset(self) -> bool:
        folds = self.training.folds
        return bool(folds) and len(folds[0].train) > LARGE_DATASET_ROWS

    def get_subset(self, index: int) -> TrainingSet:
        if index == ALL_ROWS:
            return self.training
        return self.training.take(self.training.folds[index - FIRST_FOLD].train)

    def map_subsets[Output](self, function: Callable[[int], Output]) -> list[Output]:
        """Call `function` with each subset index, in parallel."""
        return parallel.parallel_map(function, self.subset_indices, "Networks")

    def build_fit_result(self, networks: list[TrainedNetwork]) -> FitResult[MlpDetails]:
        """Combine the `networks` of all subsets into a fit in the original units."""
        final_network, *fold_networks = networks
        oof_predictions = self.training.y[:0]
        if self.training.needs_validation:
            fold_models = [network.model for network in fold_networks]
            oof_predictions = self.training.predict_out_of_fold(fold_models)
        fit = FitResult(
            model=final_network.model,
            oof_predictions=oof_predictions,
            details=final_network.details,
            context=self,
        )
        return self.scaler.inverse_transform(fit)


@dataclass(frozen=True)
class BpLearner(Learner[MlpDetails]):
    """Trains an MLP from random initial weights, after selecting its hidden size."""

    family = "mlp"

    backprop: MlpOptions = field(default_factory=MlpOptions)
    scale: str | None = None

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[MlpDetails]:
        context = self.prepare_context(training)

        def train_subset(index: int) -> TrainedNetwork:
            return context.backpropagation.train(
                context.get_subset(index), context.baselines[index]
            )

        return context.build_fit_result(context.map_subsets(train_subset))

    def prepare_context(self, training: TrainingSet) -> MlpFitContext:
        """Scale `training`, and select the baseline network for each subset."""
        scaler = TrainingScaler.fit(training, self.scale)
        target_stds = scaler.target_scaler.scale.tolist()
        mean_variance = sum(std * std for std in target_stds) / len(target_stds)
        backpropagation = Backpropagation(self.backprop, error_unit=mean_variance)
        scaled = scaler.transform(training)
        scaled = replace(scaled, x=scaled.x.astype(np.float32))  # frees the float64 copy
        context = MlpFitContext(scaler, backpropagation, scaled)

        # The search on all rows validates on the first fold, so only that fold needs another.
        search_indices = [
            FIRST_FOLD if context.is_large_dataset or index == FIRST_FOLD else ALL_ROWS
            for index in context.subset_indices
        ]
        distinct_indices = sorted(set(search_indices))
        candidates = parallel.parallel_map(
            lambda index: select_hidden_size(context.get_subset(index), backpropagation),
            distinct_indices,
        )
        by_index = dict(zip(distinct_indices, candidates, strict=True))
        return replace(context, baselines=[by_index[index] for index in search_indices])

    @staticmethod
    def describe(details: MlpDetails, loss_name: str) -> ModelDescription:
        return describe_network(details, loss_name)
