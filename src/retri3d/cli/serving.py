"""`serve`."""

from typing import Annotated

import typer

import retri3d
from retri3d.cli.options import LibraryOption, ModelOption
from retri3d.cli.output import note

app = typer.Typer()


@app.command()
def serve(
    library: LibraryOption = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8033,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token, and gets one.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(metavar="TEXT", envvar="RETRI3D_TOKEN", help="Ask every client for this.")
    ] = None,
    browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    model: ModelOption = None,
) -> None:
    """Serve the search page and the JSON API.

    Example: retri3d serve --open
    """
    import webbrowser

    from retri3d.web.app import serve

    def announce(address: str) -> None:
        note(f"serving {address} (Ctrl-C stops it)")
        if browser:
            webbrowser.open(address)

    serve(retri3d.Library(library, model=model), host, port, token, announce)
