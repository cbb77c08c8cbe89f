"""How well the clean score foretells a rendering's errors (A.5), beside a learned classifier (A.6)."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from retri3d.analysis.run import evenly
from retri3d.arrays import Float
from retri3d.camera import Camera, read_cameras
from retri3d.errors import InputError
from retri3d.scenes.formats import open_scene
from retri3d.scenes.scene import training_cameras
from retri3d.views.noise_fitting import RENDERINGS, noise_for
from retri3d.views.observer import Observer
from retri3d.views.random_views import noisy_cameras
from retri3d.vision.encoder import Encoder, Model
from retri3d.vision.models import load_encoder

FRACTIONS = np.arange(100) / 100
"""Of the pixels that are removed."""
MISSING_DEPTHS = (0, 65535)
MILLIMETRE = 0.001
Pixels = Float[np.ndarray, "pixels"]


def sparsification(errors: Pixels, uncertainty: Pixels) -> Float[np.ndarray, "fractions"]:
    """The mean error of what is left as the most uncertain pixels go, as a share of the mean error of all."""
    totals = errors[np.argsort(uncertainty, kind="stable")].cumsum(dtype=np.float64)
    kept = np.ceil((1 - FRACTIONS) * len(errors)).astype(int)
    return totals[kept - 1] / kept / max(totals[-1] / len(errors), 1e-30)


def sparsification_error(errors: Pixels, uncertainty: Pixels) -> Float[np.ndarray, "fractions"]:
    """The gap to removing the worst pixels first. Its mean is the AUSE."""
    return sparsification(errors, uncertainty) - sparsification(errors, errors)


def fit_classifier(scenes: Mapping[Path, Path | None], encoder: Encoder, layer: int, seed: int) -> Pipeline | None:
    """A.6: patches of training views are clean, and those of random views are noise. It needs training cameras."""
    rng, features, labels = np.random.default_rng(seed), [], []
    for path, cameras in scenes.items():
        scene = open_scene(path)
        if clean := evenly(training_cameras(scene, cameras), RENDERINGS):
            pictures = Observer(scene, encoder).small_pictures(clean + noisy_cameras(scene, len(clean), rng))
            grids = encoder.activations(pictures, layer)
            features.append(grids.reshape(-1, grids.shape[-1]))
            labels.append(np.repeat([0, 1], len(features[-1]) // 2))
    if not features:
        return None
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
    return classifier.fit(np.concatenate(features), np.concatenate(labels))


def _truths(folder: Path, depth_focal: float | None) -> Iterator[tuple[str, Camera, np.ndarray]]:
    """Each photo in 0..1 and each depth map in metres (NaN where it is missing), with its camera."""
    cameras = read_cameras(listing := folder / "cameras.json")
    for camera, entry in zip(cameras, json.loads(listing.read_bytes()), strict=True):
        name = Path(entry.get("img_name", "")).stem
        photos = [path for ending in ("jpg", "jpeg", "png") if (path := folder / f"{name}.{ending}").exists()]
        if not photos:
            raise InputError(f"{folder}: there is no photo for the camera whose 'img_name' is {name!r}")
        size = camera.width, camera.height
        yield "RGB", camera, np.asarray(Image.open(photos[0]).convert("RGB").resize(size)) / 255
        if (path := folder / f"{name}.depth.png").exists():
            depth = np.asarray(Image.open(path).resize(size, Image.Resampling.NEAREST))
            lens = replace(camera, fx=depth_focal, fy=depth_focal) if depth_focal else camera
            yield "depth", lens, np.where(np.isin(depth, MISSING_DEPTHS), np.nan, depth * MILLIMETRE)


def judge_uncertainty(
    path: Path,
    truth: Path,
    depth_focal: float | None,
    others: Mapping[Path, Path | None],
    model: Model,
    noise_path: Path | None,
    seed: int,
) -> dict[str, dict[str, list[float]]]:
    """For RGB and depth, each way's sparsification error, averaged over the photos. `others` train the classifier."""
    observer, rng = Observer(open_scene(path), load_encoder(model)), np.random.default_rng(seed)
    noise = noise_for(model, noise_path, [path, *others])
    classifier = fit_classifier(others, observer.encoder, noise.layer, seed)
    curves: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for kind, camera, wanted in _truths(truth, depth_focal):
        frame = observer.scene.render(camera)
        if kind == "depth" and frame.depth is None:
            continue
        errors = np.abs(frame.rgb - wanted).mean(axis=2) if kind == "RGB" else np.abs(frame.depth - wanted)
        (grid,) = observer.encoder.activations(observer.small_pictures([camera]), noise.layer)
        maps = {"noise Gaussian": -noise.distance(grid), "random": rng.random(errors.shape)}
        if classifier:
            maps["linear classifier"] = classifier.decision_function(grid.reshape(-1, grid.shape[2])).reshape(
                grid.shape[:2]
            )
        if frame.blur is not None:
            maps["splat size"] = frame.blur
        if (known := np.isfinite(errors)).any():
            for way, values in maps.items():
                whole = Image.fromarray(values.astype(np.float32)).resize(errors.shape[::-1], Image.Resampling.BILINEAR)
                curves[kind][way].append(sparsification_error(errors[known], np.asarray(whole)[known]))
    return {kind: {way: np.mean(each, axis=0).tolist() for way, each in ways.items()} for kind, ways in curves.items()}
