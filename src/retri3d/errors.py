"""The errors that retri3d raises on purpose. Each message names the cause and, where there is one, the cure."""


class Retri3dError(Exception):
    """The base of every error that is the input's or the environment's doing, not a bug."""


class InputError(Retri3dError, ValueError):
    """An argument, a camera or a query that cannot be used."""


class SceneError(Retri3dError):
    """A scene that cannot be read or analysed."""


class ModelError(Retri3dError):
    """A vision-language model that cannot be found or loaded."""


class LibraryError(Retri3dError):
    """A library that cannot be opened or cannot do what was asked."""
