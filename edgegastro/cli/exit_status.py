"""What the command's exit status means. docs/cart.md lists them."""

from edgegastro.errors import BackendError, InputError, ModelError, OutputError

FAILED, USAGE, INTERRUPTED = 1, 2, 130
OF_ERRORS = {InputError: 3, OutputError: 4, ModelError: 5, BackendError: 6}


def status_of(error: Exception) -> int:
    return next((status for kind, status in OF_ERRORS.items() if isinstance(error, kind)), FAILED)
