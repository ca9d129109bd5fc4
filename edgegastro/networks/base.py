"""What every network offers."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class PictureNetwork(nn.Module, ABC):
    """From N x H x W x 3 uint8 RGB to logits: N x 1 x h x w, or N x classes.

    Pretrained parts live in the attribute `encoder`, which has its own learning rate.
    """

    @abstractmethod
    def forward(self, pictures: Tensor) -> Tensor: ...

    def heads(self, pictures: Tensor) -> dict[str, Tensor]:
        """Every output that training supervises: "main", and any auxiliary ones."""
        return {"main": self(pictures)}

    @abstractmethod
    def explained_layers(self) -> dict[str, nn.Module]:
        """The layers whose output Grad-CAM shows, by name."""
