"""Errors that a user can act on. Front ends show their message without a traceback."""


class FerZooError(Exception):
    """Base class; the message names the input and the cause."""


class InputError(FerZooError, ValueError):
    """A picture, clip, box or argument that can't be used."""


class CheckpointError(FerZooError, ValueError):
    """A checkpoint that is missing, damaged or made for another network."""


class DataError(FerZooError, ValueError):
    """A dataset that is missing or is not what its name says."""


class DetectorError(FerZooError, RuntimeError):
    """No face detector could be loaded."""


class HubError(FerZooError, RuntimeError):
    """The Hub refused, or could not be reached."""
