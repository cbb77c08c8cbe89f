"""Our towers against transformers' own models: the real SigLIP 2, and a tiny CLIP that is made here."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import save_file

from retri3d import Library, ModelError
from retri3d.camera import unit
from retri3d.fixed_point import fixed_point_linear
from retri3d.vision import image_tower
from retri3d.vision.models import DEFAULT_MODEL, find_model

from made import write_balls

TEXTS = ["a Red ball", "ball"]


def pictures_of(size):
    noise = np.random.default_rng(0).integers(0, 256, (2, size // 8, size // 8, 3), np.uint8)
    return noise.repeat(8, axis=1).repeat(8, axis=2)


def stock_vectors(network, ids, pixels):
    with torch.inference_mode():
        outputs = network(
            input_ids=torch.tensor(ids), pixel_values=torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2)
        )
    return outputs.text_embeds.numpy(), outputs.image_embeds.numpy()


def test_siglip_gives_the_stock_vectors():
    model, pictures = find_model(), pictures_of(224)
    texts = [*TEXTS, "Feuerstelle für 火"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.folder)
    ids = tokenizer([text.lower() for text in texts], padding="max_length", max_length=64).input_ids
    wanted_texts, wanted_pictures = stock_vectors(
        transformers.AutoModel.from_pretrained(model.folder), ids, pictures / 127.5 - 1
    )
    np.testing.assert_allclose(model.text_encoder().embed(texts), wanted_texts, atol=1e-4)
    for encoding, wanted in zip(model.encoder().encode(pictures), wanted_pictures, strict=True):
        assert encoding.masks[0].all()
        assert encoding.vectors[0] @ wanted > 0.998
        assert len(encoding.vectors) == len(encoding.masks) > 50


def test_small_pictures_and_the_gpus_layers_give_the_stock_activations(monkeypatch):
    model, pictures = find_model(), pictures_of(112)
    stock = transformers.SiglipVisionModel.from_pretrained(model.folder)
    with torch.inference_mode():
        pixels = torch.tensor(pictures / 127.5 - 1, dtype=torch.float32).permute(0, 3, 1, 2)
        wanted = stock(pixels, interpolate_pos_encoding=True, output_hidden_states=True).hidden_states[4].numpy()
    found = model.encoder().activations(pictures, 4).reshape(wanted.shape)
    assert np.linalg.norm(found - wanted) < 0.005 * np.linalg.norm(wanted)
    monkeypatch.setenv("RETRI3D_FLOAT32", "1")
    for device in (None, torch.device("cpu")):
        monkeypatch.setattr(image_tower, "accelerator", lambda device=device: device)
        np.testing.assert_allclose(model.encoder().activations(pictures, 4).reshape(wanted.shape), wanted, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 33, 17), (13, 4304, 40)])
def test_whole_numbers_neither_overflow_nor_clip(shape):
    (rows, inputs, outputs), rng = shape, np.random.default_rng(0)
    x, weights = rng.normal(size=(rows + 3, inputs)), rng.normal(size=(outputs, inputs))
    x[0], x[1], x[2, 0], weights[0] = 1e6, 0, 1e4, -3
    biases = rng.normal(size=outputs)
    error = fixed_point_linear(weights, biases, None)(x) - (x @ weights.T + biases)
    assert (abs(error) < 1e-6 + 2e-3 * np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weights, axis=1))).all()


@pytest.fixture(scope="module", params=["safetensors", "pickle"])
def clip(request, tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("clip"), ["?", "a", "red", "ball", "<start>", "<end>"]
    shared = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4}
    text = shared | {
        "vocab_size": 6,
        "bos_token_id": 4,
        "eos_token_id": 5,
        "hidden_act": "gelu" if request.param == "pickle" else "quick_gelu",
    }
    config = transformers.CLIPConfig(
        text_config=text, vision_config=shared | {"image_size": 64, "patch_size": 8}, projection_dim=24
    )
    torch.manual_seed(0)
    (network := transformers.CLIPModel(config).eval()).save_pretrained(folder)
    if request.param == "pickle":
        (folder / "model.safetensors").unlink()
        torch.save(network.state_dict(), folder / "pytorch_model.bin")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: id for id, word in enumerate(words)}, "?"))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<start> $A <end>", special_tokens=[("<start>", 4), ("<end>", 5)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.4] * 3, "image_std": [0.25] * 3}))
    return folder, network


def test_clip_gives_the_stock_vectors(clip):
    (folder, network), pictures = clip, pictures_of(64)
    model = find_model(str(folder))
    texts, wholes = stock_vectors(network, [[4, 1, 2, 3, 5], [4, 3, 5, 5, 5]], (pictures / 255 - 0.4) / 0.25)
    np.testing.assert_allclose(model.text_encoder().embed(TEXTS), texts, atol=1e-4)
    encoder = model.encoder()
    assert (
        (unit(np.concatenate([one.vectors for one in encoder.encode(pictures)])) * wholes).sum(axis=1) > 0.998
    ).all()
    assert encoder.noise_layer == 2
    assert encoder.activations(pictures, 2).shape == (2, 8, 8, 32)


def test_a_model_with_no_noise_model_gets_one_unasked(clip, tmp_path):
    library = Library(tmp_path / "library", model=str(clip[0]))
    assert library.add(path := write_balls(tmp_path / "a.ply", ("red", 0, 0)), strategy="scmm", views=2).added == [
        str(path)
    ]
    assert [hit.path for hit in library.search("ball")] == [str(path)]


def test_a_model_that_lacks_a_bias_is_refused(clip, tmp_path):
    folder = shutil.copytree(clip[0], tmp_path / "model", ignore=shutil.ignore_patterns("*.bin"))
    weights = transformers.CLIPModel.from_pretrained(clip[0]).state_dict()
    del weights["vision_model.encoder.layers.0.mlp.fc1.bias"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(ModelError, match=r"lacks weights, such as encoder\.layers\.0\.mlp\.fc1\.bias"):
        image_tower.ClipTower(find_model(str(folder))).encode(np.zeros((1, 32, 32, 3), np.uint8))


def test_a_folder_that_is_no_model_says_what_it_lacks(tmp_path):
    with pytest.raises(ModelError, match=r"lacks config\.json"):
        find_model(str(tmp_path))


def without_network(code, **environment):
    guard = "import os, sys\nREACHING = 'socket.connect', 'socket.getaddrinfo'\n"
    guard += "sys.addaudithook(lambda event, _: event in REACHING and os._exit(9))\n"
    return subprocess.run(
        [sys.executable, "-c", guard + code], env=os.environ | environment, capture_output=True, text=True
    )


def test_with_no_network_and_no_model_the_error_says_what_to_do(tmp_path):
    run = without_network(
        "from retri3d.vision.models import find_model; find_model()",
        HF_HOME=str(tmp_path),
        HF_HUB_CACHE=str(tmp_path),
        HF_HUB_OFFLINE="1",
    )
    assert f"hf download {DEFAULT_MODEL}" in run.stderr
    assert "--model FOLDER" in run.stderr


def test_a_cached_model_never_touches_the_network():
    find_model()
    run = without_network(
        "from retri3d.vision.models import find_model; m = find_model(); m.encoder(); m.text_encoder().embed(['a'])"
    )
    assert run.returncode == 0, run.stderr
