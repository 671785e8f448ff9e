"""The error that users can act on."""


class InputError(ValueError):
    """A refusal. The message names the file, column or condition, and says what to do."""
