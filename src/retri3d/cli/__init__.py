"""The command line: a thin front on the Python API. Commands import what they need when they run."""

import io
import sys

import typer

from retri3d.cli import adding, demo, evaluating, fitting, scenes, searching, serving, training, upkeep
from retri3d.cli.output import note
from retri3d.errors import Retri3dError

app = typer.Typer(
    help="Find 3D scenes by what is in them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (adding, searching, serving, upkeep, scenes, training, demo, evaluating):
    app.add_typer(commands.app)
app.add_typer(fitting.app, name="fit")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A path need not be text in the terminal's encoding.
    try:
        app(adding.with_ray_address(sys.argv[1:]), prog_name="retri3d")
    except Retri3dError as error:
        note(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(1)
