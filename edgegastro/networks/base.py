"""What every segmentation network offers."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class SegmentationNetwork(nn.Module, ABC):
    """From N x H x W x 3 uint8 RGB to N x 1 x h x w logits.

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
