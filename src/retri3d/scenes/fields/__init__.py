"""Radiance fields: their networks, their files, and one volume renderer for them all."""
