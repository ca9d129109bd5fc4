"""How much accuracy a lower precision may cost. Export and `build` apply the same gates."""

from edgegastro.bundle import precision_of
from edgegastro.evaluation.scoring import AnyScores

MAX_DICE_LOSS = {"fp32": 0.002, "fp16": 0.002, "bf16": 0.002, "int8": 0.01}
MAX_EXTRA_MARKED = 0.01  # as a share of the lesion-free images
MAX_ACCURACY_LOSS = 0.005
ROUNDING = 1e-9


def gate_failure(scores: AnyScores, baseline: AnyScores, variant: str) -> str | None:
    """Why `scores` are too far below the full-precision `baseline`, or None."""
    own, before = scores.figures(), baseline.figures()

    def loss(figure: str) -> float:
        return (before.get(figure) or 0) - (own.get(figure) or 0)

    limit = MAX_DICE_LOSS[precision_of(variant)]
    if loss("dice") > limit + ROUNDING:
        return f"loses {loss('dice'):.4f} Dice (limit {limit})"
    if (extra := -loss("lesion_free_marked")) > MAX_EXTRA_MARKED + ROUNDING:
        return (
            f"marks {100 * extra:.1f} points more of the lesion-free images "
            f"(limit {100 * MAX_EXTRA_MARKED:.0f})"
        )
    if loss("accuracy") > MAX_ACCURACY_LOSS + ROUNDING:
        return f"loses {100 * loss('accuracy'):.1f} points (limit {100 * MAX_ACCURACY_LOSS})"
    return None
