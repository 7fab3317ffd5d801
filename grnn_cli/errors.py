"""The errors that are shown to users, each with its exit code."""


class GrnnError(Exception):
    """An error whose message is written for the user, and is shown without a traceback."""

    exit_code: int


class InputError(GrnnError, ValueError):
    """Invalid options or data."""

    exit_code = 2


class ComputationError(GrnnError, ArithmeticError):
    """The input was valid, but the computation failed."""

    exit_code = 3


def require_consistent(is_consistent: bool) -> None:
    """Check a model's array shapes, which may come from a file, before compiled code uses them."""
    if not is_consistent:
        raise InputError("The model's arrays are inconsistent.")
