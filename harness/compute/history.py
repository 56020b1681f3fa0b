"""What training records of itself."""

import statistics
from dataclasses import dataclass, field

VALIDATION = "validation"
Curves = dict[str, list[tuple[int, float]]]


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0
    losses: Curves = field(default_factory=dict)
    scores: Curves = field(default_factory=dict)
    kept_step: int | None = None
    """Of the best validation score so far."""
    compiled: bool = False

    def add_losses(self, micro_batches: list[dict[str, float]]) -> float:
        """One point on each curve. Gives the total loss."""
        for name in dict.fromkeys(name for terms in micro_batches for name in terms):
            mean = statistics.fmean(terms[name] for terms in micro_batches if name in terms)
            self.losses.setdefault(name, []).append((self.step, mean))
        return self.losses["loss"][-1][1]

    def add_score(self, split: str, score: float) -> bool:
        """Tells whether the weights of this step are now the ones to keep."""
        earlier = self.scores.setdefault(split, [])
        if best := split == VALIDATION and all(score >= each for _, each in earlier):
            self.kept_step = self.step
        earlier.append((self.step, score))
        return best
