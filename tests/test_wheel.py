"""What a user installs: the wheel's files alone, run outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

import retri3d

from made import write_balls
from served import serving

ROOT = Path(__file__).parents[1]


def test_the_wheel_adds_searches_and_serves_and_writes_nothing_into_itself(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    sources = {
        path.relative_to(ROOT / "src")
        for path in (ROOT / "src/retri3d").rglob("*.*")
        if "__pycache__" not in path.parts
    }
    assert {path.relative_to(site) for path in (site / "retri3d").rglob("*.*")} == sources
    for folder in (path.parent for path in list(site.rglob("__init__.py"))):
        (folder / "__pycache__").touch()  # Nothing can be cached there now, even by an administrator.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), os.environ["PYTHONPATH"]]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    before = set(site.rglob("*"))

    def run(*arguments):
        return subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout

    assert run("-c", "import retri3d; print(retri3d.__file__)").startswith(str(site))
    scene = write_balls(tmp_path / "mes scènes/Boule Rouge.PLY", ("red", 0, 0))
    run("-m", "retri3d", "add", "mes scènes", "--library", "library", "--model", "toy", "--views", "2", "--up", "0,0,1")
    assert json.loads(run("-m", "retri3d", "search", "red", "--library", "library", "--json"))[0]["path"] == str(scene)
    with serving("library") as address:
        assert all(
            httpx.get(address + path, trust_env=False).is_success for path in ("/static/main.js", "/api/search?q=red")
        )
    assert set(site.rglob("*")) == before


@pytest.mark.parametrize(("module", "paths", "options"), [("ray", "a.ply", {"ray": "local"}), ("s3fs", "s3://a/b", {})])
def test_a_missing_extra_is_named_with_its_install_command(tmp_path, monkeypatch, module, paths, options):
    import fsspec

    monkeypatch.chdir(write_balls(tmp_path / "a.ply").parent)
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules[fsspec.get_filesystem_class.__module__]._registry, "s3", raising=False)
    try:
        message = str(retri3d.Library(tmp_path / "library", model="toy").add(paths, **options).failed)
    except retri3d.InputError as error:
        message = str(error)
    assert f"pip install 'retri3d[{module.removesuffix('fs')}]'" in message.replace("\\", "")
