"""The learners `ga-bp` and `pso-bp`, and their control `restarts`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import ClassVar

from grnn_cli.errors import InputError
from grnn_cli.limits import MAX_GENES
from grnn_cli.models.base import FitResult, TrainingSet
from grnn_cli.models.ga_bp.genome import Genome
from grnn_cli.models.ga_bp.initial_weights import (
    build_initial_weights_problem,
    select_initial_weights,
)
from grnn_cli.models.ga_bp.student import StudentTrainer
from grnn_cli.models.mlp.backpropagation import TrainedNetwork
from grnn_cli.models.mlp.details import MlpDetails, SearchDetails
from grnn_cli.models.mlp.learner import ALL_ROWS, FIRST_FOLD, BpLearner, MlpFitContext
from grnn_cli.optimizers.base import Minimizer, OptimizationProblem, OptimizeResult
from grnn_cli.optimizers.random_search import RandomSearch
from grnn_cli.options.models import GeneticOptions
from grnn_cli.options.registry import OPTIMIZERS, import_object

TrainFunction = Callable[[TrainingSet], TrainedNetwork]


@dataclass(frozen=True)
class GaBpLearner(BpLearner):
    """Repeats the search inside each fold, so that validation rows do not influence it.

    A large dataset has one search, on the training rows of the first fold.
    """

    rng_key: ClassVar[str] = "GaBpLearner"  # seeds the search: another value changes predictions

    genetic: GeneticOptions = field(default_factory=GeneticOptions)
    optimizer: str = "ga"  # set by the model name; --optimizer can replace only "ga"

    def fit(
        self, training: TrainingSet, previous_fits: Mapping[str, FitResult]
    ) -> FitResult[MlpDetails]:
        if previous_fits:
            context = list(previous_fits.values())[-1].context
            assert isinstance(context, MlpFitContext)
        else:
            context = self.prepare_context(training)
        common_search = None
        if context.is_large_dataset:
            common_search = self._run_search(context, context.get_subset(FIRST_FOLD), ALL_ROWS)

        def search_and_train(index: int) -> TrainedNetwork:
            subset = context.get_subset(index)
            train, result = common_search or self._run_search(context, subset, index)
            network = train(subset)
            search_details = self.get_optimizer_details(result, context)
            details: MlpDetails = {"kept_plain_bp": False, **network.details, **search_details}
            return network._replace(details=details)

        networks = context.map_subsets(search_and_train)
        evaluation_counts = context.evaluation_counts or tuple(
            network.details["evaluations"] for network in networks
        )
        return replace(context, evaluation_counts=evaluation_counts).build_fit_result(networks)

    def _run_search(
        self, context: MlpFitContext, training: TrainingSet, subset_index: int
    ) -> tuple[TrainFunction, OptimizeResult]:
        """Search on `training`. Return a function that trains the best network, and the result."""
        options = self.genetic
        baseline = context.baselines[subset_index]
        backpropagation = context.backpropagation
        rng = training.make_rng(self.rng_key)

        def minimize(problem: OptimizationProblem) -> OptimizeResult:
            _validate_population_size(options.population_size, gene_count=len(problem.lower))
            return self.create_optimizer(context, subset_index).minimize(problem, rng)

        if options.searches_initial_weights:
            result = minimize(
                build_initial_weights_problem(training, baseline.architecture, options.gene_range)
            )
            candidate = select_initial_weights(training, backpropagation, baseline, result)
            return partial(backpropagation.train, candidate=candidate), result
        genome = Genome(training, self._gene_groups)
        result = minimize(genome.build_problem())
        student = StudentTrainer(
            genome=genome,
            search_result=result,
            baseline=baseline,
            backpropagation=backpropagation,
            evolves_hidden_sizes="hidden" in self._gene_groups,
        )
        train = student.train_on_large_dataset if context.is_large_dataset else student.train
        return train, result

    @property
    def _gene_groups(self) -> list[str]:
        return self.genetic.get_gene_groups(bool(self.backprop.hidden_sizes))

    def create_optimizer(self, context: MlpFitContext, subset_index: int) -> Minimizer:
        """Instantiate the optimizer, with those of the options that it has fields for."""
        name = self.genetic.optimizer if self.optimizer == "ga" else self.optimizer
        optimizer_class = import_object(OPTIMIZERS[name].class_path)
        parameters = self.genetic.optimizer_parameters
        accepted = parameters.keys() & {item.name for item in fields(optimizer_class)}
        return optimizer_class(**{key: parameters[key] for key in accepted})

    def get_search_details(self, result: OptimizeResult, context: MlpFitContext) -> SearchDetails:
        """Return the details that apply to any search, including a random one."""
        return SearchDetails(
            fitness=self.genetic.fitness,
            evolved=self._gene_groups,
            inputs_used=list(context.training.feature_names),
            evaluations=result.evaluation_count,
        )

    def get_optimizer_details(
        self, result: OptimizeResult, context: MlpFitContext
    ) -> SearchDetails:
        """Return `get_search_details`, followed by the history of the generations."""
        return {
            **self.get_search_details(result, context),
            "generations": len(result.best_cost_history) - 1,
            "evolution_stop_reason": result.stop_reason,
            "best_fitness": context.backpropagation.to_target_units(result.best_cost_history),
            "mean_fitness": context.backpropagation.to_target_units(result.mean_cost_history),
        }


class RestartsLearner(GaBpLearner):
    """The control: a random search with as many evaluations as the preceding GA-BP fit."""

    rng_key = "RestartsLearner"

    def create_optimizer(self, context: MlpFitContext, subset_index: int) -> Minimizer:
        return RandomSearch(context.evaluation_counts[subset_index], self.genetic.population_size)

    def get_optimizer_details(
        self, result: OptimizeResult, context: MlpFitContext
    ) -> SearchDetails:
        return self.get_search_details(result, context)


def _validate_population_size(population_size: int, gene_count: int) -> None:
    if population_size * gene_count > MAX_GENES:
        raise InputError(
            f"{population_size:,} chromosomes of {gene_count:,} genes exceed the limit of "
            f"{MAX_GENES:,} genes. Use a smaller --population or --hidden."
        )
