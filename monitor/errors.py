"""The error that a user can put right."""


class InputError(ValueError):
    """A mistake in a file, option or message. The text names the cause and the remedy."""
