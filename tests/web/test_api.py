import csv
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from PIL import Image

import retri3d
from retri3d.web import guard
from retri3d.web.app import create_app

from made import write_balls
from served import serving

TOKEN = "a-token-of-some-length"


@pytest.fixture
def client(library):
    return TestClient(create_app(library), "http://localhost:8033")


def address_of(library, name):
    return f"/api/scenes/{library.scenes(name=name)[0].digest}"


def finished(client, started):
    assert started.status_code == 202, started.text
    while (job := client.get("/api/jobs").json()[started.json()["id"] - 1])["state"] in ("waiting", "running"):
        time.sleep(0.05)
    return job


def test_a_search_gives_what_the_python_api_gives(client, library):
    assert client.get("/api/search?q=blue&k=2").json() == json.loads(
        json.dumps([hit.to_dict() for hit in library.search("blue", 2)])
    )
    Image.new("RGB", (64, 64), "lime").save(photo := io.BytesIO(), "PNG")
    assert client.post("/api/search", content=photo.getvalue()).json()[0]["path"].endswith("green.ply")
    assert [hit["path"][-9:] for hit in client.get("/api/search?q=blue&name=GREEN").json()] == ["green.ply"]
    assert len(client.get("/api/search", params={"like": library.scenes()[0].digest}).json()) == 2
    for refused in (
        client.get("/api/search"),
        client.get("/api/search?q=a&since=soon"),
        client.get(f"/api/search?q=a&under={'x' * 300}"),
        client.get("/api/scenes?under=http://["),
        client.post("/api/search", content=b"x"),
    ):
        assert refused.status_code == 400


def test_words_stay_text_in_the_csv(client, library):
    words = {"tags": ["=1+1", "b"], "note": "@cmd\n-2;=3"}
    assert client.patch(address_of(library, "green"), json=words).json()["tags"] == words["tags"]
    (row,) = csv.DictReader(io.StringIO(client.get("/api/search?q=green&tag=B&csv=1").content.decode("utf-8-sig")))
    assert (row["tags"], row["note"]) == ("'=1+1; b", "'@cmd\n'-2;'=3")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example:8033"},
        {"Host": "localhost.evil.example"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_other_sites_cannot_drive_it(client, library, headers):
    scene = address_of(library, "green")
    assert client.get(f"{scene}/views/0", headers=headers).status_code == 403
    assert client.delete(scene, headers=headers).status_code == 403
    assert client.get(scene, headers={"Origin": "http://localhost:8033"}).status_code == 200


def test_another_site_may_link_to_a_search(client):
    assert (
        client.get("/?q=red", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status_code == 200
    )


def test_a_token_is_asked_for_everywhere_and_moves_into_a_cookie(library):
    client = TestClient(create_app(library, TOKEN), "http://scans.example")
    for path in ("/", "/static/main.js", "/api/scenes", "/viewer", "/?token=wrong"):
        assert client.get(path).status_code == 401
    assert client.get("/api/scenes", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get(f"/?q=red&token={TOKEN}").url == "http://scans.example/?q=red"
    assert client.get("/api/scenes").status_code == 200


def test_an_address_that_is_not_plain_loopback_gets_a_token(library):
    with serving(library.directory, "--host", "127.0.0.2") as address:
        assert httpx.get(address.partition("?")[0], trust_env=False).status_code == 401
        assert httpx.get(address, follow_redirects=True, trust_env=False).status_code == 200


def test_it_serves_only_what_is_in_the_library(client):
    for path in ("/static/..%2fapp.py", "/api/scenes/..%2f..%2fetc", "/viewer", "/viewer?playbackPath=/api/scenes"):
        assert client.get(path).status_code in (400, 404)
    assert client.post("/api/jobs", json={"path": "s3://bucket"}).status_code == 400


def test_an_upload_cannot_choose_its_path_and_is_limited(client, library, tmp_path, monkeypatch):
    data = write_balls(tmp_path / "purple.ply", ("purple", 0, 0)).read_bytes()
    assert (
        finished(client, client.post("/api/uploads", params={"name": "../..\\up/é.PLY"}, content=data))["summary"]
        == "1 added"
    )
    kept = Path(library.search("purple")[0].path)
    assert (kept.name, kept.parents[1]) == ("é.PLY", library.directory / "uploads")
    assert "truncated" in finished(client, client.post("/api/uploads?name=cut.ply", content=data[:2000]))["problems"][0]
    monkeypatch.setitem(guard.BODY_LIMITS, "/api/uploads", 100)
    for content in (data, iter([data])):
        assert client.post("/api/uploads?name=big.ply", content=content).status_code == 413
    assert client.post("/api/uploads?name=run.py", content=b"1").status_code == 400
    assert client.delete(address_of(library, "é")).status_code == 204
    assert (len(library.scenes()), [path for path in kept.parents[1].rglob("*") if path.is_file()]) == (3, [kept])


def test_up_is_corrected_and_words_stay(client, library):
    scene = address_of(library, "green")
    client.patch(scene, json={"note": "mine"})
    assert finished(client, client.put(f"{scene}/up", json={"up": [0, 2, 0]}))["state"] == "done"
    assert [client.get(scene).json()[name] for name in ("up", "note")] == [[0, 1, 0], "mine"]


def test_frames_and_cut_outs_come_from_the_server(client, library, tmp_path):
    scene, (hit,) = address_of(library, "red"), library.search("blue", 1)
    frame = client.post(f"{scene}/frame", json={"position": [0.5, -1, 1], "target": [0.5, 0, 0.25], "size": 32})
    assert np.asarray(Image.open(io.BytesIO(frame.content)))[16, 16].argmax() == 2
    (tmp_path / "thing.spz").write_bytes(
        client.post(f"{scene}/extract", json={"text": "blue", "near": hit.position, "format": "spz"}).content
    )
    assert retri3d.open_scene(tmp_path / "thing.spz").bounds.mean(axis=0) == pytest.approx((0.5, 0, 0.25), abs=0.1)


def test_sixteen_clients_and_two_adds_at_once(library, tmp_path):
    import subprocess
    import sys

    for number in range(4):
        write_balls(tmp_path / "more" / f"{number}.ply", ("purple", number / 10, 0))
    with serving(library.directory) as address, httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        other = subprocess.Popen(
            [sys.executable, "-m", "retri3d", "add", tmp_path / "more", "--library", library.directory]
        )
        started = client.post("/api/jobs", json={"path": str(tmp_path / "more")})

        def ask(_):
            firsts = set()
            while other.poll() is None or not firsts:
                firsts.add(client.get("/api/search?q=green").raise_for_status().json()[0]["path"][-9:])
                time.sleep(0.2)
            return firsts

        with ThreadPoolExecutor(16) as pool:
            assert set().union(*pool.map(ask, range(16))) == {"green.ply"}
        assert (finished(client, started)["state"], other.returncode) == ("done", 0)
    assert [len(entry.paths) for entry in library.scenes()] == [1] * 7


def test_schemathesis_finds_no_server_error(library, tmp_path):
    app, digests = create_app(library), [entry.digest for entry in library.scenes()]
    client = TestClient(app, "http://localhost")
    schema = schemathesis.openapi.from_dict(app.openapi())
    operations = sorted(
        (result.ok() for result in schema.get_all_operations()), key=lambda each: each.method == "delete"
    )
    assert len(operations) > 12
    for operation in operations:
        for mode in schemathesis.GenerationMode:

            @settings(max_examples=12, suppress_health_check=list(HealthCheck))
            @given(case=operation.as_strategy(generation_mode=mode))
            def check(case):
                if "digest" in (case.path_parameters or {}) and len(str(case.path_parameters["digest"])) % 4:
                    case.path_parameters["digest"] = digests[0]
                if isinstance(case.body, dict) and isinstance(case.body.get("path"), str):
                    case.body["path"] = f"{tmp_path}/{case.body['path'].replace('..', '')}"
                arguments = case.as_transport_kwargs(base_url="http://localhost")
                content = arguments.get("data")
                response = client.request(
                    arguments["method"],
                    arguments["url"],
                    params=arguments["params"],
                    headers=arguments["headers"],
                    content=json.dumps(arguments["json"])
                    if "json" in arguments
                    else content
                    if isinstance(content, bytes | str)
                    else None,
                )
                assert response.status_code < 500, response.text

            if mode.is_positive or operation.query or operation.body:
                check()
