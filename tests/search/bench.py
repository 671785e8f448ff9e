"""Studies as a bench gives them: a known system, measured with nuisances."""

import numpy as np
import pandas as pd

from equiloop.simulate import System, Treatment

PATHWAY = System.from_edges(
    {
        ("Ras", "Raf"): 0.8,
        ("Raf", "Mek"): 0.7,
        ("Mek", "Erk"): 0.8,
        ("Erk", "Raf"): -0.5,
        ("Ras", "Pi3k"): 0.5,
        ("Pi3k", "Akt"): 0.9,
        ("Akt", "S6"): 0.55,
        ("Erk", "S6"): 0.4,
    },
    variables=["p38"],
    intercept=2.0,
)
DRUGS = {
    f"anti-{t}": [Treatment(t, "activity", 0.15)] for t in ("Ras", "Mek", "Erk", "Pi3k", "Akt")
}


def measured(
    system=PATHWAY, reagents=DRUGS, *, given=None, stated=None, donors=2, cells=300, seed=0, **sizes
):
    """Cells and their design. Each condition has the reagents of one entry of `given`, and the
    design knows the first `stated[reagent]` of a reagent's treatments, or else all.

    `sizes` are those of a `factor`, `blur`, `well` and `donor`, and the share at a `floor`.
    """
    rng, d = np.random.default_rng(seed), len(system.variables)
    factor, blur, well, donor, floor = (
        sizes.get(k, 0) for k in ["factor", "blur", "well", "donor", "floor"]
    )
    loadings, offsets = factor * rng.uniform(0.7, 1.3, d), donor * rng.normal(size=(donors, d))
    tables, design = [], []
    for names in given or [(), *((name,) for name in reagents)]:
        label = " and ".join(names) or "vehicle"
        treated = system.under(t for name in names for t in reagents[name])
        for name in names:
            known = reagents[name][: (stated or {}).get(name)]
            design += [(label, name, t.target, t.type) for t in known] or [
                (label, name, "", "unknown")
            ]
        design += [] if names else [(label, "", "", "")]
        for k in range(donors):
            x = treated.sample(cells, rng) + rng.normal(size=(cells, 1)) * loadings + offsets[k]
            x += blur * rng.normal(size=x.shape) + well * rng.standard_t(5, d)
            table = pd.DataFrame(x, columns=list(system.variables))
            tables.append(table.assign(condition=label, donor=f"D{9 + k}"))
    data = pd.concat(tables, ignore_index=True).sample(frac=1, random_state=seed)
    for name in system.variables:
        data[name] = data[name].clip(lower=data[name].quantile(floor))
    columns = ["condition", "reagent", "target", "type"]
    return data[data.columns[::-1]], pd.DataFrame(design, columns=columns)


def dose_series(strength, doses, seed=0, **sizes):
    """An inhibitor of Mek and a growth factor, alone and in pairs, beside the usual drugs."""
    series = {f"drug {x}": [Treatment("Mek", "activity", 1 - 0.9 * strength(x))] for x in doses}
    series |= {f"serum {x}": [Treatment("Pi3k", "mechanism", 3 * strength(x / 3))] for x in doses}
    pairs = [(f"drug {x}", f"serum {y}") for x, y in zip(doses, doses[::-1], strict=True)]
    given = [(), *zip(DRUGS | series), *pairs]
    stated = {name: 0 for name in series if "serum" in name}
    data, design = measured(
        reagents=DRUGS | series, given=given, stated=stated, donors=1, seed=seed, **sizes
    )
    parts = design.reagent.str.split(" ", expand=True)
    return data, design.assign(reagent=parts[0], dose=parts[1].fillna(""))
