"""Gaussians, trained on the CPU rasteriser."""
