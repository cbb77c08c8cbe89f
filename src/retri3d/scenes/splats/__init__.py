"""Gaussian splats: a module for each file format, and the CPU rasteriser."""
