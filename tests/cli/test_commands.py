import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from retri3d import open_scene
from retri3d.cli import main

from captures_made import write_blender
from made import facing_origin, psnr, write_balls


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Gives the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RETRI3D_LIBRARY", str(tmp_path / "library"))
    monkeypatch.setenv("RETRI3D_MODEL", "toy")
    for color in ("red", "blue"):
        write_balls(tmp_path / "scans" / f"{color}.ply", (color, 0, 0))

    def run(command):
        monkeypatch.setattr(sys, "argv", ["retri3d", *command.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def test_add_list_search_and_remove(run, tmp_path):
    (tmp_path / "scans/bad\x1b.ply").touch()
    status, out, err = run("add scans --up 0,0,1 --views 3")
    assert (status, out) == (1, "2 added, 1 failed\n")
    assert "bad\\x1b.ply: the file is empty" in err
    blue, _ = json.loads(run("list --json")[1])
    assert {
        "path": str(tmp_path / "scans/blue.ply"),
        "format": "ply",
        "up": [0, 0, 1],
        "views": 3,
    }.items() <= blue.items()
    (hit,) = json.loads(run("search blue -k 1 --json --save hits")[1])
    assert {"path", "score", "confident", "position", "camera"} <= set(hit)
    assert hit["path"] == blue["path"]
    assert Image.open(tmp_path / "hits/1-blue.ply.png").size == (448, 448)
    assert "nothing fits well" in run("search purple")[2]
    assert run("remove scans/blue.ply")[1] == "1 removed\n"


def test_info_and_render(run, tmp_path):
    scene, camera = open_scene(tmp_path / "scans/red.ply"), facing_origin([0, -3, 1])
    assert json.loads(run("info scans/red.ply --json")[1])["gaussians"] == len(scene.gaussians)
    (tmp_path / "camera.json").write_text(json.dumps(camera.to_dict()))
    assert run("render scans/red.ply --camera camera.json -o out.png")[0] == 0
    assert psnr(np.asarray(Image.open("out.png")) / 255, scene.render(camera).rgb) > 50
    assert "--force" in run("render scans/red.ply -o out.png")[2]
    assert run("render scans/red.ply -o out.png --size 100 --force")[0] == 0
    assert Image.open("out.png").size == (100, 100)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("add scans --up 1,2", 2, "three numbers"),
        ("add scans --strategy best", 2, "--strategy"),
        ("eval scans --views many", 2, "--views"),
        ("search", 2, "say what to find"),
        ("search red", 1, "there is no library"),
        ("info nothing.ply", 1, "No such file"),
        ("add nothing", 1, "No such file"),
    ],
)
def test_mistakes_get_their_status_and_cause(run, command, status, message):
    found, _, err = run(command)
    assert found == status
    assert message in err


def test_eval_sweeps_resumes_and_equals_add(run, tmp_path):
    (tmp_path / "queries.csv").write_text(
        "query,scenes\nred,red\nblue,blue\n" + "".join(f"no {n},\n" for n in range(20))
    )
    (tmp_path / "truth").mkdir()
    cameras = [facing_origin([x, -2.5, 1.5]) for x in (-1, 0, 1)]
    for name in ("red.json", "blue.json", "truth/cameras.json"):
        (tmp_path / name).write_text(json.dumps([camera.to_dict() | {"img_name": "photo"} for camera in cameras]))
    frame = open_scene("scans/blue.ply").render(cameras[1])
    frame.picture().save("truth/photo.png")
    Image.fromarray((frame.depth * 1000).astype(np.uint16)).save("truth/photo.depth.png")
    command = "eval scans --queries queries.csv --strategy survey,scmm,training --views 2,4 --cameras ."
    command += " --coverage --truth red truth"
    status, out, err = run(f"{command} --json")
    assert status == 0, err
    report = json.loads(out)
    survey, training = report["settings"]["survey-4"], report["settings"]["training-4"]
    assert (report["seed"], report["model"], survey["kinds"]["all"]["P@1"]["value"]) == (0, "toy:", 100)
    assert [answer["rank"] for answer in survey["answers"]] == [1, 1, *[None] * 20]
    assert training["coverage"]["%Train"] == 100 > survey["coverage"]["%Train"]
    assert set(report["sparsification"]["depth"]) == {"noise Gaussian", "random", "linear classifier", "splat size"}
    assert "P@1 by ranking" in run(command)[1]
    assert json.loads((tmp_path / "retri3d-eval/report-2/report.json").read_text()) == report
    assert len(list((tmp_path / "retri3d-eval/report").glob("*.png"))) == 3
    run("add scans --strategy scmm --views 2")
    assert run("search red --json")[1] == run("search red --json --library retri3d-eval/libraries/scmm-2")[1]


def test_explain_and_fit_noise(run, tmp_path):
    assert run("fit noise scans -o mine.npz")[0] == 0
    assert run("explain scans/red.ply --strategy scmm-3d --views 2 --noise mine.npz -o why")[0] == 0
    assert len(list((tmp_path / "why").iterdir())) == 5
    assert Image.open("why/path.gif").n_frames > 4


def test_a_search_loads_neither_the_renderer_nor_the_image_tower(run):
    run("add scans --views 2")
    code = "import sys, retri3d; assert retri3d.Library().search('red')\n"
    code += "print({'torch', 'numba', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_tags_filters_csv_and_upkeep(run, tmp_path):
    assert run("add scans --dry-run --exclude red.*")[1].startswith("would be 1 added; 0.00 GB")
    run("add scans --up 0,0,1 --views 3")
    assert run("tag scans/red.ply keep =sum --note mine")[1] == "tags: =sum, keep\nnote: mine\n"
    assert [scene["tags"] for scene in json.loads(run("list --tag KEEP --since 2000-01-01 --json")[1])] == [
        ["=sum", "keep"]
    ]
    assert run("search blue --name red --csv")[1].splitlines()[1].endswith(",'=sum; keep,mine")
    assert run("extract scans/red.ply red -o red.spz")[0] == 0
    (tmp_path / "scans").rename(tmp_path / "moved")
    assert "missing: 2" in run("check")[1]
    assert run("relocate scans moved")[1] == "2 relocated\n"
    assert run("merge library --library joined")[1] == "2 added\n"


def test_ray_may_stand_alone():
    from retri3d.cli.adding import with_ray_address

    assert with_ray_address(["add", "--ray", "scans"]) == ["add", "--ray=local", "scans"]
    assert with_ray_address(["add", "a", "--ray", "head:6379"]) == ["add", "a", "--ray", "head:6379"]


def test_train_and_score(run, tmp_path):
    write_blender(tmp_path / "photos", count=4, size=32)
    assert run("train photos -o scene.ply --frames 0-2 --size 24 --minutes 0.02")[:2] == (
        0,
        f"{tmp_path / 'scene.ply'}\n",
    )
    assert json.loads(run("info scene.ply --json")[1])["cameras"] == 3
    scores = json.loads(run("score scene.ply photos --every 2 --background white --json")[1])
    assert ({"psnr", "ssim", "lpips"} < set(scores), scores["views"]) == (True, 2)
    assert (run("train photos -o scene.ply")[0], run("train photos -o new.ply --frames one")[0]) == (1, 2)
