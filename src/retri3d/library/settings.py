"""The options that a scene was analysed with, as the library records them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from retri3d.analysis.options import Options
from retri3d.library.entry import Entry
from retri3d.scenes.identity import digest_of

FILE_OPTIONS = ("cameras", "noise")


def settings_of(options: Options, before: Entry | None) -> dict[str, Any]:
    """Options as JSON. A file is recorded with its digest, which stays as it was if the file has gone since."""
    settings: dict[str, Any] = asdict(options) | {"up": list(options.up) if options.up else None}
    for name in FILE_OPTIONS:
        if file := settings[name]:
            kept = before.settings[name] if before and not file.exists() else None
            settings[name] = kept or {"path": str(file), "digest": digest_of([file])}
    return settings


def options_of(settings: dict[str, Any]) -> Options:
    files: dict[str, Any] = {name: Path(settings[name]["path"]) for name in FILE_OPTIONS if settings[name]}
    return replace(Options(**settings | files), up=settings["up"] and tuple(settings["up"]))


def comparable(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {name: settings[name]["digest"] for name in FILE_OPTIONS if settings[name]}
