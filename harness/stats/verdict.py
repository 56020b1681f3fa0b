"""From the differences between rows to a verdict on a claim, with its reason in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.errors import some
from harness.stats.claims import Claim
from harness.stats.estimate import Interval

HOLDS, TOO_CLOSE, CONTRADICTED, NOT_TESTED = (
    "holds",
    "too close to call",
    "contradicted",
    "not tested under this protocol",
)
LOWER_IS_BETTER = ("params", "trainable_params", "gflops", "gflops_full")
EXACT, TIMING = "an exact count", "the quartiles of timing"
_EVIDENCE = {HOLDS: "for", TOO_CLOSE: TOO_CLOSE, CONTRADICTED: "against"}
_LEANING = {HOLDS: "is for the claim", TOO_CLOSE: "is too close to call", CONTRADICTED: "is against the claim"}


def _lead(claim: Claim, metric: str, gap: Interval) -> Interval:
    """Above zero where the claim is true."""
    way = -1 if metric in LOWER_IS_BETTER else 1
    low, high = sorted(way * end + claim.within for end in (gap.low, gap.high))
    return Interval(way * gap.value + claim.within, low, high, gap.covers)


def _side(lead: Interval) -> int:
    """Exact counts leave no doubt, so a tie is against the claim."""
    return lead.sign or -(lead.covers == EXACT)


def _describe(claim: Claim, metric: str, rival: str, gap: Interval, rivals: int) -> str:
    form = "{:+,.0f}" if "params" in metric else "{:+.2f}"
    value, low, high = (form.format(each) for each in (gap.value, gap.low, gap.high))
    ranges = {EXACT: EXACT, TIMING: f"{low} to {high} between {TIMING}"}
    noise = ranges.get(gap.covers, f"95% interval {low} to {high}, over {gap.covers}")
    among = f", the least favourable of {rivals} comparisons" if rivals > 1 else ""
    slack = f" The claim allows it to fall behind by {claim.within:g}." if claim.within else ""
    return f"{claim.row} minus {rival} is {value} {metric} ({noise}){among}.{slack}"


def not_tested(reason: str) -> dict[str, Any]:
    return {"verdict": NOT_TESTED, "evidence": None, "reason": reason}


def judge(claim: Claim, metric: str, gaps: Mapping[str, Interval], departures: Sequence[str]) -> dict[str, Any]:
    """`gaps` are the claim's row minus each rival that was measured. `departures` say how the protocol differs.

    A claim holds if it holds against every rival, and one rival can contradict it.
    """
    leads = {rival: _lead(claim, metric, gap) for rival, gap in gaps.items()}
    signs = set(map(_side, leads.values()))
    missing = [rival for rival in claim.beats if rival not in gaps]
    if not gaps:
        return not_tested(f"There is no comparable {metric} for {some(missing)}.")
    rival = min(leads, key=lambda name: (_side(leads[name]), leads[name].value))
    finding = _describe(claim, metric, rival, gaps[rival], len(gaps))
    other = f"The protocol differs: {'; '.join(departures)}. " if departures else ""
    if missing and -1 not in signs:
        return not_tested(f"{other}There is no comparable {metric} for {some(missing)}. So far, {finding}")
    verdict = CONTRADICTED if -1 in signs else TOO_CLOSE if 0 in signs else HOLDS
    if departures:
        reason = f"{other}Under that protocol alone, the evidence {_LEANING[verdict]}: {finding}"
        return {**not_tested(reason), "evidence": _EVIDENCE[verdict]}
    return {"verdict": verdict, "evidence": None, "reason": finding}
