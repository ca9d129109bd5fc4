"""Histology: stain, tissue, patches and whole slides."""
