"""The paragraph for a paper's methods section, written from the options that were used."""

from collections.abc import Iterator
from typing import Any

from equiloop.basics.names import counted

_SEARCH_PAPER = (
    "Mooij and Heskes (2013), “Cyclic Causal Discovery from Continuous Equilibrium Data”"
)
_LLC_PAPER = (
    "Hyttinen, Eberhardt and Hoyer, "
    "“Causal Discovery for Linear Cyclic Models with Latent Variables”"
)
_PURPOSES = {
    "llc": "Direct effects and the noise covariance were estimated by the LLC method of "
    f"{_LLC_PAPER}, which assumes a linear system at equilibrium and allows hidden confounders.",
    "check": "Each variable's distribution in each condition was compared with a reference by the "
    "two-sample Kolmogorov–Smirnov test, with no correction for multiple testing.",
    "design": f"Experiments were chosen to meet the conditions for identification of {_LLC_PAPER}.",
    "curve": "The search was repeated over a range of limits on the number of edges.",
    "compare": "The given graphs were scored under each model.",
    "predict": "The shifts under the intervention were computed from the equilibrium of the "
    "fitted systems, with {level:.0%} intervals over their parameters and the graphs of "
    "{subsamples:,} {draws}.",
    "validate": "Conditions were held out in turn and predicted from {subsamples:,} "
    "subsamples of the rest. The errors were compared with those of no change, of the other "
    "conditions' mean and, for combinations, of the sum of the single reagents' shifts.",
    "contrast": "The network of all cells was fitted to each group of “{by}”, with any term that a "
    "group needed. Each edge's probability of differing is its posterior under a hierarchical "
    "prior on the groups' slopes, from {subsamples:,} draws of a Gibbs sampler.",
}
_TRANSFORMS = {
    "log": "the natural logarithm",
    "log1p": "log(1 + x)",
    "counts": "log(1 + count at the median depth), less its regression on log depth within wells",
    "arcsinh": "arcsinh(x / {cofactor:g})",
}
_PRIORS = {
    "linear": "linear (slopes with a Gaussian prior of standard deviation {slope_scale:g})",
    "nonlinear": "nonlinear (a Gaussian-process prior with σ_in = {sigma_in:g}, "
    "σ_out = {sigma_out:g} and jitter {jitter:g})",
}
NOISES = {"gaussian": "Gaussian", "sech": "hyperbolic secant"}


def planned(options: dict[str, Any]) -> str:
    """The reagents and interventions of a prediction."""
    wordings = {"activity": "{target} at {strength:g} times its activity"}
    other = "{target} set to {strength:g}"
    doses = ((r["name"], r["dose"]) for r in options.get("reagents", ()))
    parts = [f"{name} at {dose:g}" if dose else name for name, dose in doses]
    parts += [wordings.get(i["type"], other).format(**i) for i in options["interventions"]]
    return " and ".join(parts)


def is_full(options: dict[str, Any]) -> bool:
    """A result that names no model is of the paper's."""
    return options.get("model") == "full"


def _draws(options: dict[str, Any]) -> str:
    redraws = "redraws of the cells' and the wells' errors"
    return redraws if is_full(options) else "random halves of the cells"


def methods(summary: dict[str, Any]) -> str:
    kind, options = summary["kind"], summary["options"]
    seed = "" if summary.get("seed") is None else f", with seed {summary['seed']}"
    sentences = [f"The analysis used Equiloop {summary['version']}{seed}."]
    if kind != "design":
        sentences += _values(options)
    if "covariance_counts" in summary:
        return " ".join([*sentences, *_screen(options, summary["covariance_counts"])])
    if "slope_scale" in options:
        sentences += _model(options)
    if "acyclic" in options:
        sentences += _search(options)
    if kind in _PURPOSES:
        sentences.append(_PURPOSES[kind].format(**options, draws=_draws(options)))
    if options.get("faithfulness"):
        sentences.append("Faithfulness was assumed where the experiments left an effect open.")
    if kind in ("search", "llc"):
        sentences.append(_probabilities(kind, options))
    return " ".join(sentences)


def _values(options: dict[str, Any]) -> Iterator[str]:
    if transform := _TRANSFORMS.get(options.get("transform", "none")):
        yield f"Values were transformed by {transform.format(**options)}."
    if options.get("standardize"):
        yield "Each variable was centred and divided by its standard deviation within conditions."


def _model(options: dict[str, Any]) -> Iterator[str]:
    if is_full(options):
        yield (
            f"Graphs were scored by the evidence of a linear system at equilibrium, after "
            f"{_SEARCH_PAPER}, with terms for wells, batches, hidden factors, measurement noise, "
            "detection limits, unstated targets and misfit where the data called for them."
        )
        return
    yield (
        f"Graphs were scored by the Laplace approximation of the evidence of {_SEARCH_PAPER}, "
        "which assumes cells at equilibrium and no hidden confounders."
    )
    priors = (_PRIORS[name] for name in options.get("priors") or [options["prior"]])
    noises = (NOISES[name] for name in options.get("noises") or [options["noise"]])
    mechanisms = " or ".join(priors).format(**options)
    yield f"Mechanisms were {mechanisms}, and the noise was {' or '.join(noises)}."


def _screen(options: dict[str, Any], with_covariance: bool) -> Iterator[str]:
    covariance = "and to the covariance between cells, less its counting noise and hidden factors"
    yield (
        "A sparse linear system at equilibrium was fitted to each condition's mean shifts "
        f"{covariance if with_covariance else 'alone'}, with terms for wells, batches, the guides' "
        "efficiencies, unstated targets and misfit."
    )
    yield (
        "Edge probabilities are posterior probabilities from independent chains of a Gibbs "
        f"sampler, {_limits(options)}."
    )


def _limits(options: dict[str, Any]) -> str:
    limits = ["forbidding feedback loops" if options["acyclic"] else "allowing feedback loops"]
    if options.get("max_edges") is not None:
        limits.append(f"with at most {counted(options['max_edges'], 'edge')}")
    for name, word in (("require", "required"), ("forbid", "forbidden")):
        if options.get(name):
            limits.append(f"with {counted(len(options[name]), f'{word} edge')}")
    return ", ".join(limits)


def _search(options: dict[str, Any]) -> Iterator[str]:
    where = {"restarts": "on all cells", "subsample_restarts": "on each random half"}
    if is_full(options):
        del where["subsample_restarts"]
    starts = (f"{counted(options[k], 'start')} {text}" for k, text in where.items() if k in options)
    effort = f" ({text})" if (text := "; ".join(starts)) else ""
    yield f"Graphs were found by greedy search{effort}, {_limits(options)}."


def _probabilities(kind: str, options: dict[str, Any]) -> str:
    if not options.get("subsamples"):
        return "No subsamples were drawn, so the edge probabilities rest on one fit of all cells."
    halves = f"{options['subsamples']:,} {_draws(options)}"
    if kind == "llc":
        return f"An edge's probability is the mean of its posterior probability over {halves}."
    return (
        f"Edge probabilities come from stability selection over {halves}; within each, graphs "
        "that the data cannot tell apart share the weight."
    )
