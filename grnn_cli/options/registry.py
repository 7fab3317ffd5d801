"""The models, trainers and optimizers, by the names that users give.

Each entry has the dotted path of its implementation, which `import_object` loads on first use. So
--help and the validation of options import no numerical library.
"""

import importlib
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grnn_cli.models.base import Learner


@dataclass(frozen=True)
class OptimizerSpec:
    """A search method for GA-BP. The entry NAME gives the model NAME-bp."""

    class_path: str  # a dataclass, filled from `GeneticOptions.optimizer_parameters`
    color: str  # of its model in plots
    option_names: tuple[str, ...] = ()  # the optimizer-specific options that it supports


GA_OPTION_NAMES = ("crossover_rate", "mutation_rate", "mutation_scale", "elite", "selection")
OPTIMIZERS = {
    "ga": OptimizerSpec("optimizers.genetic.GeneticAlgorithm", "#d55e00", GA_OPTION_NAMES),
    "pso": OptimizerSpec("optimizers.particle_swarm.ParticleSwarm", "#661100"),
}


@dataclass(frozen=True)
class TrainerSpec:
    """A training algorithm for the MLP, with its defaults."""

    function_path: str  # a generator of the weights and loss after each epoch
    trial_epochs: int  # for each candidate in the search for the hidden size
    epochs: int = 1000
    learning_rate: float = 0.0
    early_stopping_epochs: int = 6
    option_names: tuple[str, ...] = ("patience",)  # the trainer-specific options it supports
    is_second_order: bool = False  # solves a linear system in the weights at each step

    @property
    def stops_early(self) -> bool:
        """Whether it stops on the validation error."""
        return "patience" in self.option_names


GRADIENT_DESCENT_OPTION_NAMES = ("learning_rate", "patience")
TRAINERS = {
    "gd": TrainerSpec(
        "models.mlp.first_order.run_gradient_descent",
        trial_epochs=600,
        learning_rate=0.1,
        option_names=GRADIENT_DESCENT_OPTION_NAMES,
    ),
    "momentum": TrainerSpec(
        "models.mlp.first_order.run_momentum",
        trial_epochs=600,
        learning_rate=0.02,
        early_stopping_epochs=50,
        option_names=GRADIENT_DESCENT_OPTION_NAMES,
    ),
    # Its budgets are mini-batch steps, so its epoch count depends on the row count.
    "adam": TrainerSpec(
        "models.mlp.first_order.run_adam",
        trial_epochs=3000,
        learning_rate=0.01,
        option_names=(*GRADIENT_DESCENT_OPTION_NAMES, "batch_size"),
    ),
    "lbfgs": TrainerSpec(
        "models.mlp.first_order.run_lbfgs", trial_epochs=360, early_stopping_epochs=50
    ),
    "lm": TrainerSpec(
        "models.mlp.second_order.run_levenberg_marquardt", trial_epochs=72, is_second_order=True
    ),
    "bayes": TrainerSpec(
        "models.mlp.second_order.run_bayesian_regularization",
        trial_epochs=48,
        epochs=200,
        option_names=(),
        is_second_order=True,
    ),
}
TRAINERS_BY_OPTION = {
    option: tuple(name for name, spec in TRAINERS.items() if option in spec.option_names)
    for trainer in TRAINERS.values()
    for option in trainer.option_names
}


REGRESSION = "regression"
CLASSIFICATION = "classification"


@dataclass(frozen=True)
class ModelSpec:
    """A model that --models can name."""

    learner_path: str | None  # None for a model that only forecasts
    color: str | None = None  # from the color-blind-safe palettes of Okabe and Ito, and of Tol
    tasks: tuple[str, ...] = (REGRESSION, CLASSIFICATION)  # on tabular data
    option_groups: tuple[str, ...] = ()  # keys of `ExperimentConfig.model_option_groups`
    is_default: bool = True  # whether `compare` runs it without --models
    is_stacked: bool = False  # fitted last, to the other models' out-of-fold predictions
    role: str | None = None  # "before", "after" or "control" in the table of `ga-bp train`
    prior_weight: float = 1.0  # relative prior weight in the blend; 0 excludes it
    optimizer: str | None = None  # a key of OPTIMIZERS


GA_BP_OPTION_GROUPS = ("backprop", "genetic")
MODELS = {
    "mean": ModelSpec("models.baselines.MeanLearner"),
    "linear": ModelSpec("models.baselines.LinearLearner", "#e69f00"),
    "naive": ModelSpec(
        "models.baselines.LastValueLearner", tasks=(REGRESSION,), is_default=False, prior_weight=0
    ),
    "seasonal-naive": ModelSpec(None, "#56b4e9", tasks=(), is_default=False),
    "grnn": ModelSpec(
        "models.grnn.model.GrnnLearner", "#009e73", tasks=(REGRESSION,), option_groups=("kernel",)
    ),
    "pnn": ModelSpec(
        "models.grnn.model.GrnnLearner",
        "#009e73",
        tasks=(CLASSIFICATION,),
        option_groups=("kernel",),
    ),
    "rbf": ModelSpec("models.gaussian_process.learner.RbfLearner", "#cc79a7"),
    "gp": ModelSpec("models.gaussian_process.learner.GpLearner", "#44aa99", prior_weight=4),
    "bp": ModelSpec(
        "models.mlp.learner.BpLearner", "#0072b2", option_groups=("backprop",), role="before"
    ),
    **{
        f"{name}-bp": ModelSpec(
            "models.ga_bp.learner.GaBpLearner",
            optimizer.color,
            option_groups=GA_BP_OPTION_GROUPS,
            is_default=name == "ga",
            role="after",
            optimizer=name,
        )
        for name, optimizer in OPTIMIZERS.items()
    },
    "restarts": ModelSpec(
        "models.ga_bp.learner.RestartsLearner",
        "#332288",
        option_groups=GA_BP_OPTION_GROUPS,
        is_default=False,
        role="control",
    ),
    "committee": ModelSpec("models.ensembles.committee.CommitteeLearner", "#999933"),
    "trees": ModelSpec("models.trees.learner.TreesLearner", "#882255"),
    "blend": ModelSpec("models.ensembles.blend.BlendLearner", "#aa4499", is_stacked=True),
}


def get_default_models(task: str) -> tuple[str, ...]:
    return tuple(name for name, spec in MODELS.items() if spec.is_default and task in spec.tasks)


def get_learner_class(name: str) -> type[Learner]:
    return import_object(MODELS[name].learner_path or "models.base.Learner")


def create_learner(name: str, **options: Any) -> Learner:
    """Create the learner of the model `name`, with those of `options` that are its fields."""
    learner_class = get_learner_class(name)
    options["optimizer"] = MODELS[name].optimizer
    field_names = {item.name for item in fields(learner_class)}
    return learner_class(**{key: value for key, value in options.items() if key in field_names})


def import_object(path: str) -> Any:
    """Import a class or function by its dotted path within the grnn_cli package."""
    module_name, _, attribute = path.rpartition(".")
    return getattr(importlib.import_module(f"grnn_cli.{module_name}"), attribute)
