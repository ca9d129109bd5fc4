"""Scoring a model against annotations."""
