"""Posed photos, a file per layout, and picture metrics against them."""
