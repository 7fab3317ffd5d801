"""Conversion of option groups to a typer command's parameters, and of their values to groups."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, fields
from typing import Annotated, Any, get_origin

import typer
import typer.main

from grnn_cli.cli.config_file import read_config
from grnn_cli.errors import ComputationError
from grnn_cli.options.base import OptionGroup, format_flag, get_choices

MAIN_PANEL_TITLE = "Main options"

type Command = Callable[..., Any]


@dataclass(frozen=True)
class OptionGroups:
    """The option values of one invocation, from its flags and any configuration file."""

    values: dict[str, Any]
    # The same, but with [pnn] of the configuration file in place of [grnn].
    classification_values: dict[str, Any]

    def get[Group: OptionGroup](self, group: type[Group]) -> Group:
        return group.from_mapping(self.values)


def with_options(
    *groups: type[OptionGroup], main_options: Sequence[str] = ()
) -> Callable[[Command], Command]:
    """Add the options of `groups` to a command, which receives them as its parameter `options`.

    --help lists `main_options` first, and then the others by group.
    """

    def decorate(command: Command) -> Command:
        declared = inspect.signature(command).parameters.values()
        arguments = [parameter for parameter in declared if parameter.name != "options"]

        def run(context: typer.Context, **values: Any) -> None:
            argument_values = {argument.name: values.pop(argument.name) for argument in arguments}
            options = _resolve_options(context, values)
            for group in groups:  # report an invalid value before the command's slow imports
                options.get(group)
            try:
                command(**argument_values, options=options)
            except (EOFError, BrokenPipeError) as error:  # typer would exit 1, like a failed check
                raise ComputationError(f"The computation failed ({error!r}).") from error

        context_parameter = inspect.Parameter(
            "context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context
        )
        parameters = [context_parameter, *arguments, *_build_parameters(groups, main_options)]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        vars(run).update(__signature__=inspect.Signature(parameters), option_groups=groups)
        return run

    return decorate


def build_command(app: typer.Typer) -> Any:
    """Return the app's root command, with no Python type names in any --help."""
    command = typer.main.get_command(app)
    _hide_type_names(command, parent=None)
    return command


def _resolve_options(context: typer.Context, values: dict[str, Any]) -> OptionGroups:
    flag_values = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
    }
    if not flag_values.get("config"):
        return OptionGroups(flag_values, flag_values)
    command_name = context.command_path.split()[1]
    config_values = read_config(str(flag_values["config"]), command_name, flag_values)
    return OptionGroups(config_values["grnn"], config_values["pnn"])


def _build_parameters(
    groups: Sequence[type[OptionGroup]], main_options: Sequence[str]
) -> list[inspect.Parameter]:
    parameters = {}
    for group in groups:
        for option in fields(group):
            panel_title = MAIN_PANEL_TITLE if option.name in main_options else group.help_title
            parameters[option.name] = _build_parameter(option, panel_title)
    main_parameters = [parameters.pop(name) for name in main_options]
    return [*main_parameters, *parameters.values()]


def _build_parameter(option: Field[Any], panel_title: str) -> inspect.Parameter:
    spec = option.metadata["option"]
    flags = spec.option_names.split() if spec.option_names else [format_flag(option.name)]
    typer_option = typer.Option(
        *flags,
        help=spec.help,
        metavar=spec.metavar or " | ".join(get_choices(option.type)) or None,  # wraps at spaces
        rich_help_panel=panel_title,
        case_sensitive=False,
        show_default=bool(option.default),
    )
    is_repeatable = get_origin(option.type) is tuple
    value_type = list[str] | None if is_repeatable else option.type
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if is_repeatable else option.default,
        annotation=Annotated[value_type, typer_option],
    )


def _hide_type_names(command: Any, parent: typer.Context | None) -> None:
    """Remove <bool> from switches, including typer's own, and <str> from arguments."""
    context = typer.Context(command, parent, **command.context_settings)
    for parameter in command.get_params(context):
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None  # typer has no setting for an argument
    for subcommand in getattr(command, "commands", {}).values():
        _hide_type_names(subcommand, context)
