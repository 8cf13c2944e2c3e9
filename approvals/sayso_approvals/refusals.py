"""Why a decision is not accepted."""

from collections.abc import Mapping

from sayso.errors import BadInput, SaysoError


class Refused(Exception):
    """Raised before anything is changed. The trail gets the `cause`, and the person the `error`."""

    def __init__(self, cause: str, error: SaysoError) -> None:
        super().__init__(cause)
        self.cause = cause
        self.error = error


class UnfitEdit(BadInput):
    """Edited arguments that the tool does not take."""

    def __init__(self, message: str, by_argument: Mapping[str, str]) -> None:
        super().__init__(message)
        self.by_argument = by_argument
