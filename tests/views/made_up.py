"""Results written by hand, so that what the views should show is known."""

from itertools import pairwise

import numpy as np
import pandas as pd

from equiloop.result import Result

AWKWARD_NAMES = [
    "=1+1",
    "@SUM(A1)",
    "-CD4",
    "+IL2",
    "a;=b",
    "NA",
    "1",
    "p44/42",
    "IFNγ 細胞",
    "<img src=x onerror=alert(1)>",
    "<b>bold</b> &amp;",
    r"$\frac{$ 5$",
    'say "x" \\',
    "cause",
    "__proto__",
]


def network_result(variables, edges, *, unidentified=(), **summary):
    """`edges` maps (cause, effect) to (probability, sign)."""
    matrix = pd.DataFrame(0.0, pd.Index(variables, name="cause"), variables)
    for pair, (probability, _) in edges.items():
        matrix.loc[pair] = probability
    for pair in unidentified:
        matrix.loc[pair] = np.nan
    rows = [(*pair, p, 0.01, -0.7 if sign < 0 else 0.7, sign) for pair, (p, sign) in edges.items()]
    columns = ["cause", "effect", "probability", "standard_error", "effect_size", "sign"]
    listing = pd.DataFrame(rows, columns=columns).sort_values(
        "probability", ascending=False, ignore_index=True
    )
    provenance = {"kind": "made up", "version": "0", "options": {}, "seed": 0, "data_hash": "0"}
    return Result(
        provenance | {"variables": list(variables), "notes": []} | summary,
        {"edge_probabilities": matrix, "edges": listing},
    )


def pathway(**summary):
    """Mek and Erk form a loop, Raf stands above it, and Akt is nearly alone."""
    edges = {
        ("Raf", "Mek"): (1.0, 1),
        ("Mek", "Erk"): (0.9, 1),
        ("Erk", "Mek"): (0.6, -1),
        ("Erk", "Jnk"): (0.5, 0),
        ("Akt", "Raf"): (0.2, -1),
    }
    return network_result(["Akt", "Erk", "Jnk", "Mek", "Raf"], edges, **summary)


def dosed_pathway():
    """With an inhibitor of Mek that also hits Akt, and one of Raf that does only that."""
    rows = [("U0126", "Mek", 1.0, True), ("U0126", "Akt", 0.8, False), ("PLX", "Raf", 0.95, True)]
    result = pathway()
    columns = ["reagent", "target", "probability", "stated"]
    result.tables["targets"] = pd.DataFrame(rows, columns=columns)
    return result


def rare_loop():
    """Each edge of a → b → c ⊣ a is probable, but the three are seldom there together."""
    edges = {("a", "b"): (0.7, 1), ("b", "c"): (0.6, 1), ("c", "a"): (0.55, -1)}
    edges["d", "a"] = 0.4985, 1
    return network_result(list("abcd"), edges, loops=[{"variables": list("abc"), "share": 0.1}])


TWINS = [f"Phosphorylated kinase substrate, {site}, in the cytoplasm" for site in ("S21", "T308")]


def hub():
    """Twelve causes of one variable, of every sign. Two have long names with the same ends."""
    causes = [*TWINS, *(f"kinase {i}" for i in range(10))]
    edges = {(name, "hub"): (1 - i / 40, i % 3 - 1) for i, name in enumerate(causes)}
    edges |= {(f"kinase {i}", f"kinase {i + 1}"): (0.9, 1) for i in range(6)}
    return network_result([*causes, "hub"], edges)


def awkward_chain():
    edges = dict.fromkeys(pairwise(AWKWARD_NAMES), (0.9, -1))
    finding = {"kind": "x", "message": "<script>1</script>", "variables": [], "conditions": []}
    return network_result(AWKWARD_NAMES, edges, notes=AWKWARD_NAMES, data_check=[finding])


def random_network(size, seed):
    rng = np.random.default_rng(seed)
    names = [f"{'G' * rng.integers(1, 12)}{i}" for i in range(size)]
    pairs = {tuple(rng.choice(names, 2, replace=False).tolist()) for _ in range(size * 3 // 2)}
    edges = {pair: (rng.uniform(0.3, 1), int(rng.integers(-1, 2))) for pair in sorted(pairs)}
    return network_result(names, edges)
