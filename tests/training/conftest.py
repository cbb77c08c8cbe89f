import pytest


@pytest.fixture(scope="session")
def tiny_dino(tmp_path_factory):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("dino")
    config = Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, patch_size=56, image_size=224)
    Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture
def quick_nerf(monkeypatch, tiny_dino):
    """The real network, on few rays and a coarse grid, with a backbone of a few thousand weights."""
    from retri3d.training.nerf import rays, trainer

    monkeypatch.setenv("RETRI3D_DINO", str(tiny_dino))
    monkeypatch.setattr(rays, "CELLS", 12)
    monkeypatch.setattr(trainer, "BATCH", 32)
    monkeypatch.setattr(trainer, "VALIDATION_RAYS", 32)
