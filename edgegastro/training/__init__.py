"""Training. Needs the `train` extra."""

from edgegastro.errors import require_extra

require_extra("train", "torch", "timm", "lightning", "matplotlib")

from edgegastro.training.trainer import train  # noqa: E402

__all__ = ["train"]
