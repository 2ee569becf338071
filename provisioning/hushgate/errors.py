"""What can go wrong. Each message gives the cause and, where there is one, the remedy."""


class HushgateError(Exception):
    """The base of every error that Hushgate raises on purpose."""
