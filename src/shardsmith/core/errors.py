"""The exceptions that reach users without a traceback."""

ERROR_PREFIX = "shardsmith: error: "


class UserError(Exception):
    """A fault that the user can cure. The message names the place, the cause and the cure."""


class RemoteError(UserError):
    """A URL could not be read or written, which says nothing about the data there."""
