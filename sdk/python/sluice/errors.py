class ExportError(ValueError):
    """The module cannot be exported, or its graph cannot be replayed."""


class SluiceError(RuntimeError):
    """The `sluice` program has failed. The message is its own."""


class InputError(SluiceError, ValueError):
    """The settings or the data are at fault. The message says where, and how to fix it."""
