"""Options that select and configure models."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from grnn_cli.errors import InputError
from grnn_cli.options.base import (
    OptionGroup,
    declare_option,
    format_flag,
    parse_positive_integers,
    split_list,
)
from grnn_cli.options.registry import MODELS, OPTIMIZERS, TRAINERS, TRAINERS_BY_OPTION

if TYPE_CHECKING:  # a type checker cannot evaluate a Literal that is built from a registry
    TrainerName = str
    OptimizerName = str
else:
    TrainerName = Literal["auto", *TRAINERS]
    OptimizerName = Literal[*OPTIMIZERS]

# The options that fix the bandwidth, each with its conversion to the Gaussian's sigma.
TO_SIGMA = {
    "sigma": lambda sigma: sigma,
    "spread": lambda value: math.sqrt(value / 2),
    "beta": lambda beta: math.sqrt(0.5) / math.sqrt(beta),
    "matlab_spread": lambda value: value / math.sqrt(2 * math.log(2)),
}
MAX_HIDDEN_LAYERS = 100
GENE_GROUPS = ("weights", "inputs", "hidden")


class GeneticDefaults(NamedTuple):
    """The defaults that depend on --fitness."""

    population: int
    generations: int
    mutation_rate: float
    mutation_scale: float


GENETIC_DEFAULTS = {
    "trained": GeneticDefaults(
        population=24, generations=25, mutation_rate=0.1, mutation_scale=0.9
    ),
    "initial": GeneticDefaults(
        population=30, generations=60, mutation_rate=0.05, mutation_scale=0.3
    ),
}


def _describe_genetic_default(name: str) -> str:
    trained = getattr(GENETIC_DEFAULTS["trained"], name)
    initial = getattr(GENETIC_DEFAULTS["initial"], name)
    return f"Default: {trained}, or {initial} with --fitness initial."


@dataclass(frozen=True)
class ModelSelectionOptions(OptionGroup):
    help_title = "Models"

    models: str | None = declare_option(None, f"Any of {', '.join(MODELS)}.", "A,B")

    def validate(self) -> None:
        if self.models is None:
            return
        requested = split_list(self.models.lower())
        if not requested or set(requested) - set(MODELS):
            raise InputError(f"--models takes any of {', '.join(MODELS)}; got {self.models!r}.")

    @property
    def names(self) -> tuple[str, ...]:
        """The requested models, in the registry's order."""
        requested = split_list(self.models and self.models.lower())
        return tuple(name for name in MODELS if name in requested)


@dataclass(frozen=True)
class KernelOptions(OptionGroup):
    help_title = "GRNN and PNN (the bandwidth is tuned unless it is given)"

    sigma: float | None = declare_option(None, "Bandwidth S in exp(-d²/2S²).", "S", gt=0)
    spread: float | None = declare_option(None, "Bandwidth as S in exp(-d²/S).", "S", gt=0)
    beta: float | None = declare_option(None, "Bandwidth as B in exp(-B·d²).", "B", gt=0)
    matlab_spread: float | None = declare_option(
        None, "Bandwidth as S in 2^-(d/S)², like MATLAB's newgrnn.", "S", gt=0
    )
    widths: Literal["auto", "single", "per-feature", "full"] = declare_option(
        "auto", "One bandwidth, one for each feature, or a full matrix."
    )
    degree: Literal["auto", "0", "1"] = declare_option(
        "auto", "Local constant (0) or local linear (1) regression."
    )
    explain: int | None = declare_option(
        None,
        "Show the K training rows with the largest weight in each prediction.",
        "K",
        ge=1,
        le=100,
    )

    def validate(self) -> None:
        flags = [format_flag(name) for name in self.get_non_default(*TO_SIGMA)]
        if len(flags) > 1:
            raise InputError(f"Give one bandwidth, not both {flags[0]} and {flags[1]}.")
        if flags and self.widths != "single":
            self.reject_if_set(f"with {flags[0]}, which fixes the bandwidth", "widths")

    @property
    def fixed_sigma(self) -> float | None:
        """The bandwidth that an option fixes, or None if it is to be tuned."""
        for name in self.get_non_default(*TO_SIGMA):
            return TO_SIGMA[name](getattr(self, name))
        return None


@dataclass(frozen=True)
class MlpOptions(OptionGroup):
    help_title = "BP network"

    hidden: str = declare_option("auto", "Units in each hidden layer: auto, 10 or 12,12.", "SIZES")
    activation: Literal["tanh", "sigmoid", "relu"] | None = declare_option(
        None, "Activation of the hidden units. Default: tanh."
    )
    trainer: TrainerName = declare_option(
        "auto", "Training algorithm; auto uses bayes for small problems and adam for large ones."
    )
    epochs: int | None = declare_option(None, "Maximum number of epochs.", "N", ge=1, le=10**7)
    learning_rate: float | None = declare_option(
        None, f"Learning rate of {', '.join(TRAINERS_BY_OPTION['learning_rate'])}.", "RATE", gt=0
    )
    batch_size: int | None = declare_option(None, "Mini-batch size of adam.", "N", ge=1)
    goal: float | None = declare_option(
        None, "Stop at this training MSE (or log loss).", "MSE", ge=0
    )
    patience: int | None = declare_option(
        None, "Stop after N epochs in which the validation error does not improve.", "N", ge=1
    )
    ensemble: int = declare_option(1, "Average N networks.", "N", ge=1, le=1000)

    def validate(self) -> None:
        if len(self.hidden_sizes or ()) > MAX_HIDDEN_LAYERS:
            raise InputError(f"--hidden takes at most {MAX_HIDDEN_LAYERS} layers.")
        for name, trainers in TRAINERS_BY_OPTION.items():
            if self.trainer not in ("auto", *trainers):
                self.reject_if_set(f"with --trainer {self.trainer}", name)

    @property
    def hidden_sizes(self) -> tuple[int, ...] | None:
        """None for --hidden auto."""
        if self.hidden.lower() == "auto":
            return None
        return parse_positive_integers("hidden", self.hidden, "10 or 12,12")


@dataclass(frozen=True)
class GeneticOptions(OptionGroup):
    help_title = "Genetic algorithm"

    optimizer: OptimizerName = declare_option(
        "ga", "Search method; pso is particle swarm optimization, and its model is pso-bp."
    )
    population: int | None = declare_option(
        None, f"Population size. {_describe_genetic_default('population')}", "N", ge=2, le=10_000
    )
    generations: int | None = declare_option(
        None,
        f"Maximum number of generations. {_describe_genetic_default('generations')}",
        "N",
        ge=1,
        le=100_000,
    )
    stagnation: int | None = declare_option(
        None, "Stop after N generations without improvement.", "N", ge=1
    )
    crossover_rate: float = declare_option(
        0.8, "Crossover probability of each pair of parents.", "P", ge=0, le=1
    )
    mutation_rate: float | None = declare_option(
        None,
        f"Mutation probability of each gene. {_describe_genetic_default('mutation_rate')}",
        "P",
        ge=0,
        le=1,
    )
    mutation_scale: float | None = declare_option(
        None,
        f"Standard deviation of a mutation. {_describe_genetic_default('mutation_scale')}",
        "S",
        ge=0,
        le=1000,
    )
    elite: int = declare_option(1, "Number of best chromosomes that are kept unchanged.", "N", ge=0)
    selection: Literal["roulette", "tournament"] = declare_option(
        "roulette", "How parents are selected."
    )
    fitness: Literal["trained", "initial"] = declare_option(
        "trained", "Error with a fitted output layer, or error of the untrained initial weights."
    )
    evolve: str | None = declare_option(
        None, "Any of weights,inputs,hidden. Default: all that no flag fixes.", "GENES"
    )
    gene_range: float | None = declare_option(
        None, "With --fitness initial: keep the weights within ±R.", "R", gt=0, le=1000
    )

    def validate(self) -> None:
        gene_groups = set(split_list(self.evolve))
        if self.evolve is not None and (not gene_groups or gene_groups - set(GENE_GROUPS)):
            raise InputError(f"--evolve takes any of {','.join(GENE_GROUPS)}; got {self.evolve!r}.")
        if not self.searches_initial_weights:
            self.reject_if_set("without --fitness initial", "gene_range")
        elif gene_groups - {"weights"}:
            raise InputError(
                "--fitness initial evolves only the weights, since the error of an untrained "
                "network cannot rank features or sizes. Remove --evolve or --fitness."
            )
        if self.elite >= self.population_size:
            raise InputError(f"--elite must be below the population of {self.population_size}.")

    @property
    def searches_initial_weights(self) -> bool:
        return self.fitness == "initial"

    @property
    def population_size(self) -> int:
        return self.population or GENETIC_DEFAULTS[self.fitness].population

    @property
    def optimizer_parameters(self) -> dict[str, Any]:
        """The options with their defaults resolved, under the names of the optimizers' fields."""
        parameters = asdict(self)
        for name, default in GENETIC_DEFAULTS[self.fitness]._asdict().items():
            if parameters[name] is None:
                parameters[name] = default
        parameters["stagnation_limit"] = self.stagnation or parameters["generations"]
        parameters["by_rank"] = not self.searches_initial_weights
        return parameters

    def get_gene_groups(self, has_fixed_hidden_sizes: bool) -> list[str]:
        """Return the members of GENE_GROUPS that are evolved."""
        requested = split_list(self.evolve)
        if has_fixed_hidden_sizes and "hidden" in requested:
            raise InputError("--evolve hidden is not supported with --hidden. Remove one of them.")
        if self.searches_initial_weights:
            return ["weights"]
        if requested:
            return requested
        return [name for name in GENE_GROUPS if name != "hidden" or not has_fixed_hidden_sizes]
