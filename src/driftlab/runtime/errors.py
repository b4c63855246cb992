"""The errors that reach a user as a short message, without a traceback."""


class DriftlabError(ValueError):
    """Something that the user can put right. The message names the cause."""


class Stopped(Exception):
    """A signal asked the job to end."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise DriftlabError(message)
