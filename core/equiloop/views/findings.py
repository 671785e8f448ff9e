"""What a result says, in a few sentences."""

from collections.abc import Iterator
from typing import Any

from equiloop.basics.names import counted, listed
from equiloop.data.outcome import Outcome
from equiloop.views import contrasts, forecasts, regulators, shifts
from equiloop.views.methods import NOISES, is_full
from equiloop.views.network import Network, expected_false


def title(result: Outcome) -> str:
    return _KINDS[result.kind][0] if result.kind in _KINDS else result.kind


def findings(result: Outcome, network: Network | None) -> list[str]:
    sentences = list(_network(network)) if network else []
    if result.kind in _KINDS:
        sentences += _KINDS[result.kind][1](result)
    return sentences


def _network(network: Network) -> Iterator[str]:
    looped, rare = int(network.edges.in_loop.sum()), network.on_rare_loops
    edges = len(network.edges)
    among = network.focus or counted(len(network.variables), "variable")
    reach = f"a probability of {network.threshold:g} or more"
    if not edges:
        yield f"No edge among {network.focus or f'the {among}'} has {reach}."
        return
    loops = [f"{looped} {'lies' if looped == 1 else 'lie'} on feedback loops"] * bool(looped)
    if rare:
        loops.append(
            f"{rare} {'closes' if rare == 1 else 'close'} a loop in the picture that is whole in "
            f"fewer than {network.threshold:.0%} of the subsamples"
        )
    eligible = len(network.eligible)
    part = f". The picture has the strongest {edges:,}" * (edges < eligible)
    yield (
        f"{counted(eligible, 'edge')} among {among} {'has' if eligible == 1 else 'have'} {reach}"
        f"{part}; {', and '.join(loops) or 'no feedback loop through them is that probable'}."
    )
    false = expected_false(network.edges.probability)
    yield f"Of these edges, {false:.1f} are expected to be false."
    if "rests_on" in network.edges:
        alone = int((network.edges.rests_on == "covariation").sum())
        yield (
            f"A reagent moved {edges - alone:,} of them; for {alone:,} there is only how the "
            "variables covary."
            if alone
            else "All rest on what the reagents moved."
        )


def _confounded(result: Outcome) -> Iterator[str]:
    if pairs := result.summary.get("confounded_pairs"):
        names = listed(" ↔ ".join(pair) for pair in pairs)
        yield f"Something unmeasured may drive {counted(len(pairs), 'pair')}: {names}."


def _search(result: Outcome) -> Iterator[str]:
    yield (
        f"The best single graph has {counted(len(result.best_graph), 'edge')} and a negative log "
        f"evidence of {result.neg_log_evidence:,.1f}."
    )
    yield from regulators.findings(result)
    yield from shifts.findings(result)
    if "terms" in result.summary and (needed := list(_needed(result.terms))):
        yield f"Beside the edges, the data needed: {'; '.join(needed)}."


def _needed(terms: dict[str, Any]) -> Iterator[str]:
    """The full model's terms that are large enough to matter."""
    if terms["well_spread"] > 0.05:
        yield f"wells that differ by {terms['well_spread']:.2f} standard deviations"
    if (terms["batch_spread"] or 0) > 0.05:
        yield f"batches that differ by {terms['batch_spread']:.2f} standard deviations"
    if factors := terms["hidden_factors"]:
        share = terms["hidden_share"]
        yield f"{counted(factors, 'hidden factor')}, with {share:.0%} of the variance"
    if terms["measurement_share"] > 0.01:
        yield f"measurement noise, with {terms['measurement_share']:.0%} of the variance"
    if terms["censored_share"] > 0.005:
        yield f"detection limits, for {terms['censored_share']:.0%} of the values"
    if terms["stray_cells"]:
        yield f"{counted(terms['stray_cells'], 'stray cell')} left out"
    if 0 < terms["cells_count_as"] < 0.7:
        yield f"misfit, so that the cells count as {terms['cells_count_as']:.0%} of their number"


def _llc(result: Outcome) -> Iterator[str]:
    counts = result.summary["identification"]
    pairs = counts["ordered_pairs"]
    yield f"{pairs - counts['effects_unidentified']:,} of {pairs:,} direct effects are identified."
    yield from _confounded(result)


def _check(result: Outcome) -> Iterator[str]:
    yield (
        f"{counted(result.summary['cells'], 'cell')} in "
        f"{counted(len(result.tables['conditions']), 'condition')}, with "
        f"{counted(len(result.variables), 'variable')}."
    )
    found = len(result.data_check)
    yield f"The check has {counted(found, 'finding')}." if found else "Nothing stands out."


def _curve(result: Outcome) -> Iterator[str]:
    if result.bend is None:
        yield "The curve has no bend in this range of limits."
    else:
        yield f"The curve bends at {counted(result.bend, 'edge')}."


def _compare(result: Outcome) -> Iterator[str]:
    scored = result.scores.dropna(subset="neg_log_evidence")
    for (prior, noise), scores in scored.groupby(["prior", "noise"], sort=False):
        ranked = scores.sort_values("neg_log_evidence", kind="stable")
        best, model = ranked.iloc[0], f"With the {prior} prior and {NOISES[noise]} noise"
        model = "Under the full model" if is_full(result.options) else model
        if len(ranked) == 1:
            yield f"{model}, “{best.graph}” scores {best.neg_log_evidence:,.1f}."
        else:
            lead = ranked.neg_log_evidence.iloc[1] - best.neg_log_evidence
            yield f"{model}, “{best.graph}” scores best, by {lead:,.1f} in log evidence."


def _design(result: Outcome) -> Iterator[str]:
    if result.plan.empty:
        yield "No further experiment would identify anything."
        return
    last = result.plan.iloc[-1]
    yield (
        f"The plan has {counted(len(result.plan), 'experiment')}, and leaves "
        f"{counted(last.open_effects, 'direct effect')} and "
        f"{counted(last.open_covariances, 'noise covariance')} unidentified."
    )
    yield f"Start with {listed(result.experiments[0]) or 'a control'}."


_KINDS = {
    "search": ("Structure search", _search),
    "llc": ("Direct effects and hidden confounders", _llc),
    "check": ("Data check", _check),
    "curve": ("Evidence against the edge limit", _curve),
    "compare": ("Graphs compared", _compare),
    "predict": ("Prediction", forecasts.predicted),
    "validate": ("Validation", forecasts.validated),
    "contrast": ("Groups compared", contrasts.findings),
    "design": ("Experiments to run next", _design),
}
