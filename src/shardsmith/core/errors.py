"""The one exception that reaches users without a traceback."""

ERROR_PREFIX = "shardsmith: error: "


class UserError(Exception):
    """A fault that the user can cure. The message names the place, the cause and the cure."""
