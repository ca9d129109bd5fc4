"""Frames, and the sources and sinks that they travel between."""
