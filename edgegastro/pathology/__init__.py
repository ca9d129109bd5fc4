"""Histology: tissue, patches and whole slides."""
