"""Arithmetic expressions in named columns. They are parsed with `ast`, but never run as code."""

import ast
import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list

ColumnValues = Mapping[str, np.ndarray]
Formula = Callable[[ColumnValues], Any]

MAX_LISTED_NAMES = 30  # in an error message

OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
FUNCTIONS: dict[str, Any] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "min": np.minimum,
    "max": np.maximum,
}
NUMBER_PATTERN = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# Brackets are safe inside double quotes in every shell; backticks also allow unpaired brackets.
QUOTED_NAME_PATTERN = r"`[^`]*`|\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
TOKEN_PATTERN = re.compile(
    rf"(?P<number>{NUMBER_PATTERN})|(?P<function>(?:{'|'.join(FUNCTIONS)})(?=\s*\())"
    rf"|(?P<quoted>{QUOTED_NAME_PATTERN})|(?P<name>\w+)|(?P<operator>\*\*|[-+*/^(),])|\S"
)
SYNTAX_HELP = (
    f"Use numbers, names, + - * / ^, parentheses and {', '.join(FUNCTIONS)}. "
    'Put a name with spaces or symbols in brackets, as in "[Fly ash] / cement".'
)


@dataclass(frozen=True)
class Expression:
    """A function of the columns in `names`."""

    names: frozenset[str]
    formula: Formula

    def evaluate(self, values: ColumnValues) -> np.ndarray:
        """Return floats, which are NaN or infinite where the expression is undefined."""
        with np.errstate(all="ignore"):
            return np.asarray(self.formula(values), float)


def find_name(text: str, names: Sequence[str]) -> str | None:
    """Return the name that `text` refers to: exactly, without its quotes, or in another case."""
    text = text.strip()
    if text not in names:
        text = _unquote_name(text)
    if text in names:
        return text
    return next((name for name in names if name.casefold() == text.casefold()), None)


def _unquote_name(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED_NAME_PATTERN, text) else text


def resolve_name(text: str, names: Sequence[str]) -> str:
    """Return the result of `find_name`, or raise an InputError that suggests a similar name."""
    if name := find_name(text, names):
        return name
    text = _unquote_name(text)
    suggestions = [name for name in names if text.casefold() in name.casefold()]
    suggestions += difflib.get_close_matches(text, names, 1)
    hint = f" Did you mean {suggestions[0]!r}?" if suggestions else ""
    raise InputError(
        f"unknown name {text!r}.{hint} The valid names are {format_list(names, MAX_LISTED_NAMES)}."
    )


def parse_expression(text: str, names: Sequence[str]) -> Expression:
    """Parse `text` as an expression in `names`. A name that is all of `text` needs no brackets."""
    is_number = re.fullmatch(rf"\s*-?{NUMBER_PATTERN}\s*", text)
    if not is_number and (name := find_name(text, names)):
        return Expression(frozenset([name]), lambda values: values[name])
    # Placeholders replace names and numbers, because Python would reject `yield` or 007.
    operands: dict[str, str | float] = {}
    python_tokens = []
    for token in TOKEN_PATTERN.finditer(text):
        if token.lastgroup is None:
            raise InputError(f"{token[0]!r} is not allowed in an expression. {SYNTAX_HELP}")
        if token.lastgroup in ("function", "operator"):
            python_tokens.append(token[0].replace("^", "**"))
            continue
        placeholder = f"_{len(operands)}"
        python_tokens.append(placeholder)
        operand = token[token.lastgroup]
        operands[placeholder] = float(operand) if token["number"] else resolve_name(operand, names)
    try:
        tree = ast.parse(" ".join(python_tokens), mode="eval")
        formula = _build_formula(tree.body, operands)
    except SyntaxError, RecursionError, MemoryError:
        raise InputError(f"this is not a valid expression. {SYNTAX_HELP}") from None
    used_names = frozenset(operand for operand in operands.values() if isinstance(operand, str))
    return Expression(used_names, formula)


def _build_formula(node: ast.expr, operands: dict[str, str | float]) -> Formula:
    """Convert a syntax tree to nested ufunc calls, or raise SyntaxError for unsupported syntax.

    `operands` maps each placeholder to a column name or a number.
    """
    match node:
        case ast.Name(id=placeholder) if placeholder in operands:
            operand = operands[placeholder]
            return lambda values: values[operand] if isinstance(operand, str) else operand
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            function = OPERATORS[type(operator)]
            arguments = [left, right]
        case ast.UnaryOp(operator, argument):
            function = OPERATORS[type(operator)]
            arguments = [argument]
        case ast.Call(ast.Name(id=name), arguments, []) if name in FUNCTIONS and arguments:
            function = FUNCTIONS[name]
        case _:
            raise SyntaxError
    is_unary = function.nin == 1  # the others accept two or more arguments
    if is_unary != (len(arguments) == 1):
        raise SyntaxError
    formulas = [_build_formula(argument, operands) for argument in arguments]
    if is_unary:
        return lambda values: function(formulas[0](values))
    return lambda values: reduce(function, [formula(values) for formula in formulas])
