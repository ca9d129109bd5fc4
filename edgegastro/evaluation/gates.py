"""How much accuracy a lower precision may cost. Export and `build` apply the same gates."""

from edgegastro.bundle import precision_of
from edgegastro.evaluation.scores import Scores

MAX_DICE_LOSS = {"fp32": 0.002, "fp16": 0.002, "int8": 0.01}
MAX_EXTRA_MARKED = 0.01  # as a share of the lesion-free images
ROUNDING = 1e-9


def gate_failure(scores: Scores, baseline: Scores, variant: str) -> str | None:
    """Why `scores` are too far below the full-precision `baseline`, or None."""
    precision = precision_of(variant)
    loss = (baseline.dice or 0) - (scores.dice or 0)
    if loss > MAX_DICE_LOSS[precision] + ROUNDING:
        return f"loses {loss:.4f} Dice (limit {MAX_DICE_LOSS[precision]})"
    extra = (scores.lesion_free_marked or 0) - (baseline.lesion_free_marked or 0)
    if extra > MAX_EXTRA_MARKED + ROUNDING:
        return (
            f"marks {100 * extra:.1f} points more of the lesion-free images "
            f"(limit {100 * MAX_EXTRA_MARKED:.0f})"
        )
    return None
