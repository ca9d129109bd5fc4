"""How readily a stream marks a region: a threshold, and its name if it has one."""

from dataclasses import dataclass

from edgegastro.models.manifest import SENSITIVITIES, Manifest
from edgegastro.models.thresholds import choose_threshold


def stated_sensitivities(manifest: Manifest) -> list[str]:
    """List the sensitivities that a model has, from the lowest to the highest."""
    return [name for name in SENSITIVITIES if name in ("normal", *manifest.operating_points)]


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold with its name. One assignment changes both, so any thread may make it.

    Attributes:
        sensitivity: "low", "normal" or "high"; None for a threshold that was given as a number.
        threshold: The probability above which a region is marked.
    """

    sensitivity: str | None = "normal"
    threshold: float = 0.5

    @classmethod
    def of(
        cls, manifest: Manifest, sensitivity: str | None = None, threshold: float | None = None
    ) -> "OperatingPoint":
        """Check a caller's choice against a model, as `choose_threshold` does."""
        chosen = choose_threshold(manifest, sensitivity, threshold)
        if sensitivity is None and chosen == manifest.threshold:
            sensitivity = "normal"
        return cls(sensitivity, chosen)

    def following(self, manifest: Manifest) -> "OperatingPoint":
        """Give the next higher sensitivity, or after it the lowest. A number leads to "normal"."""
        stated = stated_sensitivities(manifest)
        if self.sensitivity not in stated:
            return self.of(manifest)
        return self.of(manifest, stated[(stated.index(self.sensitivity) + 1) % len(stated)])

    def __str__(self) -> str:
        if self.sensitivity is None:
            return f"Threshold {self.threshold:g}"
        return f"{self.sensitivity.capitalize()} sensitivity"
