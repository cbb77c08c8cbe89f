"""The server beside the text encoder alone; with 16 clients while a folder is added; and its gallery."""

import shutil
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

import retri3d
from retri3d.library.queries import text_terms

from measuring import parser, query_texts, served, timed

CLIENTS = 16


def milliseconds(work: Callable[[], object], times: int = 5) -> str:
    return f"{1000 * statistics.median(timed(work)[1] for _ in range(times)):.0f} ms"


def compare(client: httpx.Client, library: retri3d.Library, texts: list[str]) -> None:
    """By turns. Each side runs twice, so that the other's threads have stopped spinning when it is timed."""
    model, alone, whole = library.model(), [], []
    for text in texts:
        alone.append([timed(lambda: text_terms(model, [text]))[1] for _ in range(2)][1])
        client.get("/api/search?q=warm")
        whole.append(timed(lambda: client.get("/api/search", params={"q": text}).raise_for_status())[1])
    encoder, server = statistics.median(alone), statistics.median(whole)
    print(f"  a search {1000 * server:.0f} ms, the encoder {1000 * encoder:.0f} ms: {server / encoder:.2f}x")
    total = client.get("/api/scenes").json()["total"]
    for page in ("/api/library", "/api/scenes", f"/api/scenes?offset={max(total - 60, 0)}", "/api/scenes?name=12"):
        print(f"  {page}: {milliseconds(lambda: client.get(page).raise_for_status())}")


def crowd(client: httpx.Client, texts: list[str], folder: Path) -> None:
    def ask(first: int) -> list[int]:
        statuses = []
        while not statuses or client.get("/api/jobs").json()[0]["state"] in ("waiting", "running"):
            statuses.append(
                client.get("/api/search", params={"q": texts[(first + len(statuses)) % len(texts)]}).status_code
            )
        return statuses

    client.post("/api/jobs", json={"path": str(folder)}).raise_for_status()
    with ThreadPoolExecutor(CLIENTS) as pool:
        statuses = [status for each in pool.map(ask, range(CLIENTS)) for status in each]
    errors, summary = sum(status != 200 for status in statuses), client.get("/api/jobs").json()[0]["summary"]
    print(f"  {CLIENTS} clients: {len(statuses)} searches, {errors} errors; meanwhile {summary}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("real", type=retri3d.Library, help="a library of the data's scenes")
    arguments.add_argument("large", type=retri3d.Library, help="the one that scaling.py leaves")
    given = arguments.parse_args()
    texts = query_texts(given.data)[::6]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "new")).mkdir()
        for name in ("banana.ply", "can.splat"):
            shutil.copy(given.data / "scenes" / name, folder)
        (copy := retri3d.Library(shutil.copytree(given.real.directory, Path(scratch, "library")))).remove(
            [given.data / "scenes" / path.name for path in folder.iterdir()]
        )
        for library in (given.large, copy):
            print(f"{len(library.scenes()):,} scenes")
            with served(library.directory) as client:
                compare(client, library, texts)
                if library is copy:
                    crowd(client, texts, folder)
