INDEX_OVERFLOW = 4
"""The status on which a program is compiled again with 64-bit indices."""


class Error(Exception):
    """Bad input: a source that does not compile, or arguments that do not fit."""

    __module__ = "tenon"

    status: int = 1
    """The `TenonStatus` of a failed call."""
