"""Rows of measurements, and their Markdown."""

from dataclasses import dataclass, field
from statistics import geometric_mean, median

from tests.benchmarks.peers.bench import PEER

HEADER = """\
| Work | Setting | Ours | Peer | Ratio (least to most) | Rounds | Target | Share of peak | Checked |
|---|---|---|---|---|---|---|---|---|"""


@dataclass
class Row:
    work: str
    setting: str = ""
    ours: list[float] = field(default_factory=list)
    """Seconds in each round, as are `theirs`."""
    theirs: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)
    target: str = ""
    macs: float | None = None
    """Of the published layers and attention. A training step counts as three forward passes."""
    checked: str = ""
    """What showed that the work is the same on both sides, and not trivial."""
    mean_of: str = ""
    """The geometric mean that it counts in."""
    failed: bool = False

    def share(self, peaks):
        return self.macs and self.macs / median(self.ours) / peaks["bf16" if "bf16" in self.setting else "fp32"]

    def markdown(self, peaks):
        ratios, share = self.ratios, self.share(peaks)
        ratio = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})" if ratios else ""
        times = [_seconds(median(side)) if side else "" for side in (self.ours, self.theirs)]
        rest = [len(self.ours) or "", self.target, f"{share:.0%} ({self.macs / 1e9:,.1f} GMACs)" if share else ""]
        return f"| {' | '.join(map(str, [self.work, self.setting, *times, ratio, *rest, self.checked]))} |"


def _seconds(value):
    return f"{1000 * value:.0f} ms" if value < 1 else f"{value:.2f} s"


def rows_of(work, times, **facts):
    """One for each of our settings in what `Bench.turns` gives."""
    theirs = times.get(PEER, [])
    return [
        Row(work, setting, ours, theirs, [b / a for a, b in zip(ours, theirs, strict=False)], **facts)
        for setting, ours in times.items()
        if setting != PEER
    ]


def means(rows):
    """The spread is that of the means of each row's least and of each row's most."""
    for name, setting in dict.fromkeys((row.mean_of, row.setting) for row in rows if row.mean_of):
        own = [row.ratios for row in rows if (row.mean_of, row.setting) == (name, setting)]
        if len(own) > 1:
            ratios = [geometric_mean(map(pick, own)) for pick in (min, median, max)]
            yield Row(f"{name}, geometric mean of {len(own)}", setting, ratios=ratios, target="2.5")
