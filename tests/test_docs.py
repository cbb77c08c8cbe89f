"""The commands in the README and the docs. Python's example runs in test_demo.py, on the real model."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import typer.main
from PIL import Image

from retri3d.cli import app, main
from retri3d.cli.adding import with_ray_address
from retri3d.scenes.splats.writing import write_splats

from captures_made import ring, write_transforms
from made import balls

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = re.compile(r"DATA|://|--ray|^(serve|eval|explain|fit|merge)\b")
"""These need data, a network or a cluster, or never end. Other tests run them; here only their options are checked."""


def commands(page):
    found = re.findall(r"^    retri3d (.*)", page.read_text("utf-8").replace("\\\n", ""), re.MULTILINE)
    return [with_ray_address(shlex.split(line, comments=True)) for line in found]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"RETRI3D_LIBRARY": "library", "RETRI3D_MODEL": "toy"}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "scans/office").mkdir(parents=True)
    for name, color in (("hall.ply", "green"), ("office/flat.spz", "blue"), ("garage.ply", "red")):
        write_splats(tmp_path / "scans" / name, balls((color, 0, 0)))
    Image.new("RGB", (32, 32), "blue").save("mug.jpg")
    write_transforms(tmp_path / "photos", ring(9, 24))
    stand_ins = {"~/scans/flat": "scans/office/flat", "~/": "", "/mnt/": "", "bicycle": "red"}
    for arguments in commands(page):
        if ELSEWHERE.search(" ".join(arguments)):
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            known = {name for parameter in command.params for name in parameter.opts}
            assert {word.partition("=")[0] for word in arguments if re.match(r"--?[a-z]", word)} <= known
            continue
        for old, new in stand_ins.items():
            arguments = [word.replace(old, new) for word in arguments]
        monkeypatch.setattr(sys, "argv", ["retri3d", *arguments, *["--steps", "20"] * (arguments[0] == "train")])
        with pytest.raises(SystemExit) as exit:
            main()
        assert exit.value.code == 0, arguments


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
