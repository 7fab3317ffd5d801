"""Declaration of options, once for the command line, configuration files and the estimators.

An option is a field of an `OptionGroup`. The field's name is public: it is the flag, the TOML key,
the key under `settings` in a JSON result, and the estimator parameter.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from grnn_cli.errors import InputError

MAX_INTEGER_DIGITS = 9


@dataclass(frozen=True)
class OptionSpec:
    """The help text, names and valid range of an option."""

    help: str
    metavar: str | None = None
    option_names: str | None = None  # separated by spaces; by default, `format_flag` of the field
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None

    def validate_range(self, name: str, value: float) -> None:
        violations = {
            "a finite number": not math.isfinite(value),
            f"at least {self.ge}": self.ge is not None and value < self.ge,
            f"above {self.gt}": self.gt is not None and value <= self.gt,
            f"at most {self.le}": self.le is not None and value > self.le,
            f"below {self.lt}": self.lt is not None and value >= self.lt,
        }
        for requirement, is_violated in violations.items():
            if is_violated:
                raise InputError(f"{format_flag(name)} must be {requirement}; got {value}.")


@dataclass(frozen=True)
class OptionGroup:
    """Related options. They are validated on construction, so an instance is always valid."""

    help_title: ClassVar[str]  # of the group's panel in --help

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            choices = get_choices(option.type)
            if value is not None and choices and value not in choices:
                flag = format_flag(option.name)
                raise InputError(f"{flag} takes {', '.join(choices)}; got {value!r}.")
            if isinstance(value, int | float):
                option.metadata["option"].validate_range(option.name, value)
        self.validate()

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Build the group from `values`, ignoring the keys of other groups."""
        names = {option.name for option in fields(cls)}
        return cls(**{name: value for name, value in values.items() if name in names})

    def validate(self) -> None:
        """Raise an InputError for malformed values, or for conflicts within the group."""

    def get_non_default(self, *names: str) -> list[str]:
        """Return those of `names` (of all options, if empty) that differ from their defaults."""
        return [
            option.name
            for option in fields(self)
            if getattr(self, option.name) != option.default and (not names or option.name in names)
        ]

    def reject_if_set(self, condition: str, *names: str) -> None:
        """Raise an InputError if any of `names` (any option, if empty) differs from its default.

        `condition` completes the sentence "--option is not supported ...".
        """
        for name in self.get_non_default(*names):
            flag = format_flag(f"no_{name}" if getattr(self, name) is False else name)
            raise InputError(f"{flag} is not supported {condition}. Remove it.")


def declare_option(default: Any, help: str, metavar: str | None = None, **spec: Any) -> Any:
    """Return the dataclass field of an option. `spec` holds further fields of `OptionSpec`."""
    return field(default=default, metadata={"option": OptionSpec(help, metavar, **spec)})


def copy_option(group: type[OptionGroup], name: str) -> Any:
    """Return a field like `group`'s option `name`, for a command that lacks its other options."""
    option = next(option for option in fields(group) if option.name == name)
    return field(default=option.default, metadata=option.metadata)


def declare_jobs_option() -> Any:
    return declare_option(None, "Number of cores to use. Default: all.", "N", ge=1, le=4096)


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split_list(text: str | None) -> list[str]:
    """Split at commas, and drop surrounding spaces and empty items."""
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def is_positive_integer(text: str) -> bool:
    return text.isdecimal() and len(text) <= MAX_INTEGER_DIGITS and int(text) > 0


def parse_positive_integers(name: str, text: str, example: str) -> tuple[int, ...]:
    """Parse the comma-separated value of the option `name`. An error shows `example`."""
    items = split_list(text)
    if not items or not all(map(is_positive_integer, items)):
        flag = format_flag(name)
        raise InputError(f"{flag} takes positive integers, as in {example}; got {text!r}.")
    return tuple(map(int, items))


def get_choices(annotation: Any) -> tuple[str, ...]:
    """Return the values of any Literal in a type annotation."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for member in get_args(annotation) for choice in get_choices(member))
