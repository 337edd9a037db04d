class ExportError(ValueError):
    """The module cannot be exported, or its graph cannot be replayed."""
