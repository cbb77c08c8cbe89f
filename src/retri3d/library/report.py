"""What `add` tells its caller."""

from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["added", "changed", "redone", "moved", "copies", "unchanged"]


@dataclass
class AddReport:
    """The paths that `add` met, by what became of each or, in a dry run, would."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """Their content differs from before."""
    redone: list[str] = field(default_factory=list)
    """Asked for with other options."""
    moved: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    """Identical to a scene at another path."""
    unchanged: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    """Still being written, and left for a later `add`."""
    missing: list[str] = field(default_factory=list)
    """In the library and under the folders given, but not on the disk. They stay: a drive may only be unplugged."""
    failed: dict[str, str] = field(default_factory=dict)
    """Each with a message that names it and the cause."""
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each scene that was analysed, by stage."""
    estimate: dict[str, float] = field(default_factory=dict)
    """Of a dry run: the `bytes` to read, and the `seconds` that it may take."""

    def record(self, key: str, outcome: Outcome) -> None:
        getattr(self, outcome).append(key)

    @property
    def found_nothing(self) -> bool:
        return self.summary() == AddReport().summary()

    def summary(self) -> str:
        counts = {
            name: len(paths) for name, paths in vars(self).items() if name not in ("warnings", "seconds", "estimate")
        }
        return ", ".join(f"{count} {name}" for name, count in counts.items() if count or name == "added")


@dataclass(frozen=True)
class Progress:
    """Reported as each scene's analysis begins."""

    path: str
    done: int
    total: int
    seconds_left: float | None
