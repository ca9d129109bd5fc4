"""Images and their annotations, as people have them on disk."""
