"""Train and render nerfacto with nerfstudio 1.1.5's own classes, on a CPU. Run it with nerfstudio's interpreter.

train CAPTURE RUN STEPS   the default preset on a Blender capture, saved as a run folder
render CAPTURE RUN OUT    the first test view at 224 px, and the seconds that it took
tiny RUN                  the case in tests/scenes/fields: a few small layers, trained on a coloured ball
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
import yaml
from nerfstudio.cameras.cameras import Cameras
from nerfstudio.data.scene_box import SceneBox
from nerfstudio.engine.trainer import TrainerConfig
from nerfstudio.models.nerfacto import NerfactoModelConfig
from nerfstudio.pipelines.base_pipeline import VanillaPipelineConfig
from PIL import Image
from torchmetrics.image import lpip

lpip.LearnedPerceptualImagePatchSimilarity = lambda **_: None  # It would download a network, and only scores.
SIDE, RAYS = 224, 512
TINY = {
    "far_plane": 4.0,
    "average_init_density": 0.5,
    "num_levels": 4,
    "base_res": 4,
    "max_res": 48,
    "log2_hashmap_size": 10,
    "hidden_dim": 16,
    "hidden_dim_color": 16,
    "appearance_embed_dim": 4,
    "num_proposal_samples_per_ray": (48, 24),
    "num_nerf_samples_per_ray": 16,
    "proposal_net_args_list": [
        {"hidden_dim": 8, "log2_hashmap_size": 9, "num_levels": 3, "max_res": finest, "use_linear": False}
        for finest in (24, 32)
    ],
}


def blender(capture, split):
    """Cameras, scaled into the unit cube as nerfstudio's own parser has them, and photos on white."""
    listing = json.loads((capture / f"transforms_{split}.json").read_text())
    poses = torch.tensor([frame["transform_matrix"] for frame in listing["frames"]])[:, :3] * torch.tensor(
        [1, 1, 1, 0.25]
    )
    photos = [Image.open(next(capture.glob(f"{Path(frame['file_path'])}.*"))) for frame in listing["frames"]]
    rgba = torch.tensor(np.array([photo.resize((SIDE, SIDE)) for photo in photos])) / 255
    focal = float(SIDE / 2 / np.tan(listing["camera_angle_x"] / 2))
    return Cameras(poses, focal, focal, SIDE / 2, SIDE / 2, SIDE, SIDE), rgba[..., :3] * rgba[..., 3:] + 1 - rgba[
        ..., 3:
    ]


def ball():
    """Cameras around a ball that is coloured by its normals, in the dark."""
    backs = torch.nn.functional.normalize(torch.randn(30, 3))
    rights = torch.nn.functional.normalize(torch.linalg.cross(torch.tensor([[0.0, 0, 1]]), backs))
    cameras = Cameras(
        torch.stack([rights, torch.linalg.cross(backs, rights), backs, backs], 2), 40.0, 40.0, 24.0, 24.0, 48, 48
    )
    rays = torch.stack([cameras.generate_rays(index).directions for index in range(len(backs))])
    along = -(rays * backs[:, None, None]).sum(-1, keepdim=True)
    inside = 0.35**2 - 1 + along**2
    normals = (backs[:, None, None] + (along - inside.abs().sqrt()) * rays) / 0.35
    return cameras, torch.where(inside > 0, 0.5 + normals / 2, 0.05)


def build(config, photos):
    return config.pipeline.model.setup(scene_box=SceneBox(torch.tensor([[-1.0] * 3, [1.0] * 3])), num_train_data=photos)


def train(cameras, photos, run, steps, **sizes):
    settings = NerfactoModelConfig(implementation="torch", **{"average_init_density": 0.01} | sizes)
    config = TrainerConfig(method_name="nerfacto", pipeline=VanillaPipelineConfig(model=settings))
    model = build(config, len(photos))
    optimiser = torch.optim.Adam(model.parameters(), 1e-2, eps=1e-15, fused=True)
    for _ in range(steps):
        index, y, x = (torch.randint(size, (RAYS,)) for size in photos.shape[:3])
        outputs = model(cameras.generate_rays(index[:, None], torch.stack([y, x], 1) + 0.5))
        batch = {"image": photos[index, y, x]}
        optimiser.zero_grad()
        sum(model.get_loss_dict(outputs, batch, model.get_metrics_dict(outputs, batch)).values()).backward()
        optimiser.step()
    (run / "nerfstudio_models").mkdir(parents=True, exist_ok=True)
    (run / "config.yml").write_text(yaml.dump(config))
    state = {f"_model.{name}": value for name, value in model.state_dict().items()}
    torch.save({"step": steps, "pipeline": state}, run / f"nerfstudio_models/step-{steps:09}.ckpt")


def render(run, cameras):
    state = torch.load(max(run.glob("nerfstudio_models/*.ckpt")), weights_only=True)["pipeline"]
    config = yaml.load((run / "config.yml").read_text(), yaml.Loader)  # As nerfstudio does: give it only your own runs.
    model = build(config, len(state["_model.field.embedding_appearance.embedding.weight"])).eval()
    model.load_state_dict({name.removeprefix("_model."): value for name, value in state.items()})
    model.config.eval_num_rays_per_chunk = 256  # The quickest on a CPU.
    start = time.perf_counter()
    rgb = model.get_outputs_for_camera(cameras[:1])["rgb"].numpy()
    pose = cameras.camera_to_worlds[0].numpy()
    lens = {name: getattr(cameras, name)[0].item() for name in ("width", "height", "fx", "fy")}
    camera = json.dumps(lens | {"position": pose[:, 3].tolist(), "rotation": (pose[:, :3] * [1, -1, -1]).tolist()})
    return {"rgb": rgb, "seconds": time.perf_counter() - start, "camera": camera}


if __name__ == "__main__":
    torch.manual_seed(0)
    match sys.argv[1:]:
        case ["train", capture, run, steps]:
            train(*blender(Path(capture), "train"), Path(run), int(steps))
        case ["render", capture, run, output]:
            cameras, photos = blender(Path(capture), "test")
            np.savez(output, photo=photos[0].numpy(), **render(Path(run), cameras))
        case ["tiny", run]:
            cameras, photos = ball()
            train(cameras, photos, Path(run), 500, **TINY)
            frame = render(Path(run), cameras)
            Image.fromarray(np.rint(frame["rgb"] * 255).astype(np.uint8)).save(Path(run) / "rendering.png")
            (Path(run) / "camera.json").write_text(frame["camera"])
        case _:
            sys.exit(__doc__)
