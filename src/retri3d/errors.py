"""The errors that retri3d raises on purpose. Each message names the cause and, where there is one, the cure."""


class Retri3dError(Exception):
    """The base of every error that is the input's or the environment's doing, not a bug."""


class InputError(Retri3dError, ValueError):
    """An argument, a camera or a query that cannot be used."""


class SceneError(Retri3dError):
    """A scene that cannot be read or analysed."""


class StillChanging(Retri3dError):
    """A file that changed while it was being read."""


class CaptureError(Retri3dError):
    """Photos, or their poses, that cannot be read or trained on."""


class ModelError(Retri3dError):
    """A pretrained model that cannot be found or loaded."""


class DeviceError(InputError):
    """A GPU that was asked for and cannot be used."""


class LibraryError(Retri3dError):
    """A library that cannot be opened or cannot do what was asked."""


def cause_of(error: BaseException) -> str:
    """For a user to read. An error that is not ours also needs its type."""
    return str(error) if isinstance(error, Retri3dError) else f"{type(error).__name__}: {error}"
