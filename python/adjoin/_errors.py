"""The exceptions that Python has none for. Bad arguments raise `TypeError`, `ValueError` or `IndexError`."""


class FileError(OSError, ValueError):
    """A file cannot be read, used or written. The message starts with the file, and the line if one is at fault."""


class DerivativeError(RuntimeError):
    """A derivative was asked for that Adjoin does not have."""


class DynamicsError(RuntimeError):
    """A run has blown up, or a constraint has not converged. The message names the step and the atoms."""
