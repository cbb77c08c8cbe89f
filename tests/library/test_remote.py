"""Against real servers on loopback."""

import functools
import http.server
import threading
import zipfile

import pytest

import retri3d

from made import balls, write_balls
from splat_files import write_sog

FAST = {"up": (0, 0, 1), "views": 4}


@pytest.fixture
def library(tmp_path):
    return retri3d.Library(tmp_path / "library", model="toy")


@pytest.fixture
def web(tmp_path):
    """A folder's address, and the files that were asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append((self.command, self.path))

    write_balls(tmp_path / "site/scans/red one.ply", ("red", 0, 0))
    write_balls(tmp_path / "site/scans/old/blue.ply", ("blue", 0, 0))
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_web_folder_is_added_and_not_downloaded_again(library, web):
    address, asked = web
    assert library.add(f"{address}/scans/", exclude="old", **FAST).added == [f"{address}/scans/red%20one.ply"]
    asked.clear()
    assert library.add(f"{address}/scans/red%20one.ply").summary() == "0 added, 1 unchanged"
    assert {command for command, _ in asked} == {"HEAD"}
    assert retri3d.open_scene(library.search("red", under=f"{address}/scans")[0].path).details.format == "ply"


def test_secrets_in_a_url_are_neither_stored_nor_shown(library, web):
    report = library.add([f"{web[0]}/scans/{name}.ply?signature=hunter2" for name in ("old/blue", "gone")], **FAST)
    assert (report.added, "404" in report.failed[f"{web[0]}/scans/gone.ply"]) == (
        [f"{web[0]}/scans/old/blue.ply"],
        True,
    )
    assert "hunter2" not in str(report)
    assert b"hunter2" not in library.store.path.read_bytes()


def test_a_bucket_of_more_than_one_page(library, tmp_path, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    from retri3d import worker

    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    settings = {"ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}", "EC2_METADATA_DISABLED": "true"}
    for name, value in (
        settings | {"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b", "DEFAULT_REGION": "us-east-1"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setattr(worker, "call", worker.Worker().call)  # One that starts with these settings.
    bucket = boto3.resource("s3").create_bucket(Bucket="scans")
    for number in range(1001):
        bucket.put_object(Key=f"all/a-{number}.txt")
    bucket.upload_file(write_balls(tmp_path / "a.ply", ("red", 0, 0)), "all/z/red.ply")
    bucket.put_object(Key="all/z/../../../outside.ply", Body=b"ply")
    write_sog(tmp_path / "a.sog", balls(("green", 0, 0)), 2)
    with zipfile.ZipFile(tmp_path / "a.sog") as archive:
        for name in archive.namelist():
            content = (
                archive.read(name).replace(b"low.webp", b"means_l.webp") if name == "meta.json" else archive.read(name)
            )
            bucket.put_object(Key=f"all/z/green/{name.replace('low', 'means_l')}", Body=content)

    report = library.add("s3://scans/all", **FAST)
    assert (report.added, report.failed) == (["s3://scans/all/z/green", "s3://scans/all/z/red.ply"], {})
    begun = []
    assert library.add("s3://scans/all/", on_progress=begun.append).summary() == "0 added, 2 unchanged"
    assert begun == []
    bucket.upload_file(write_balls(tmp_path / "a.ply", ("blue", 0, 0)), "all/z/red.ply")
    bucket.objects.filter(Prefix="all/z/green").delete()
    assert library.add("s3://scans/all/z").summary() == "0 added, 1 changed, 1 missing"
    assert library.search("blue")[0].confident
    server.stop()
