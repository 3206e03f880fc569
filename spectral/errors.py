"""The one exception that the package raises on purpose."""


class SpectralError(ValueError):
    """A refusal. The message names the cause and, where there is one, the fix."""
