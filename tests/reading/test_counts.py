"""Counts: their depth, the choice of genes, and Cell Ranger's files."""

import gzip
import shutil
import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from equiloop.basics.errors import InputError
from equiloop.reading import Limits, ReadOptions, read_study

TARGETS = ["ZT1", "AT2", "MT3"]
RESPONDERS = ["UP1", "DOWN1"]


def simulated(seed=0, cells=600, genes=60, *, acts=True, guides=(*TARGETS, "ABSENT1", "NT")):
    """Overdispersed, at uneven depths. Targets and responders are not among the most abundant."""
    rng = np.random.default_rng(seed)
    names = [*TARGETS, *RESPONDERS, *(f"GENE{j}" for j in range(genes - 5))]
    means = np.r_[0.3, 0.3, 0.3, 0.5, 2, rng.lognormal(-1, 2, genes - 5)]
    hit = rng.choice(guides, cells)
    rates = rng.lognormal(0, 0.5, (cells, 1)) * means * rng.gamma(4, 1 / 4, (cells, genes))
    if acts:
        rates[hit == "ZT1", 3] *= 6
        rates[hit == "ABSENT1", 4] /= 8
    counts = pd.DataFrame(rng.poisson(rates), columns=names)
    counts.index = [f"BARCODE{i}-1" for i in range(cells)]
    labels = pd.Series([f"{gene}_g{rng.integers(2)}" for gene in hit], counts.index)
    return counts.iloc[:, rng.permutation(genes)], labels.rename("condition")


def annotated(counts, labels, form=sparse.csr_matrix):
    return anndata.AnnData(form(counts.to_numpy()), labels.to_frame(), counts.iloc[:0].T)


def depths(study):
    return {c.name: c.covariates["total_counts"].tolist() for c in study.conditions}


@pytest.fixture(scope="module")
def screen():
    return simulated()


def test_targets_come_first_then_genes_that_respond_then_the_abundant(screen):
    counts, labels = screen
    study = read_study(counts.join(labels), None, ReadOptions(genes=6))
    assert set(study.variables) == {*TARGETS, *RESPONDERS, counts.sum().idxmax()}
    assert "Genes that respond (2): " in " ".join(study.notes)
    assert depths(study) == counts.sum(axis=1).groupby(labels).agg(list).to_dict()
    first = study.conditions[0]
    assert np.array_equal(first.cells, counts.loc[labels == first.name, list(study.variables)])


def test_of_too_many_targets_those_that_move_something_are_taken(screen):
    study = read_study(annotated(*screen), None, ReadOptions(genes=1))
    assert study.variables == ("ZT1",)
    assert [r.name for r in study.reagents] == ["ABSENT1", "AT2", "MT3", "ZT1 (activity)"]


@pytest.mark.parametrize("seed", range(4))
def test_where_nothing_acts_the_choice_does_not_depend_on_the_guides(seed):
    """Then chosen genes have no larger shifts than any others, so choosing adds no edge."""
    guides = [*TARGETS, "NT", *(f"ABSENT{k}" for k in range(60))]
    counts, labels = simulated(seed, 800, 1500, acts=False, guides=guides)
    shuffled = labels.sample(frac=1, random_state=seed).set_axis(labels.index)
    one, other = (
        read_study(annotated(counts, own), None, ReadOptions(genes=30))
        for own in (labels, shuffled)
    )
    assert one.variables == other.variables
    assert " 0 respond beyond chance" in " ".join(one.notes)


def test_500_genes_are_taken_unasked_and_the_others_stay_sparse(tmp_path):
    matrix = sparse.random_array((4000, 2500), density=0.01, format="csr", rng=0).ceil()
    anndata.AnnData(matrix).write_h5ad(path := tmp_path / "cells.h5ad")
    tracemalloc.start()
    study = read_study(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(study.variables) == 500
    assert peak < 4000 * 2500 * 8 / 2
    assert len(read_study(path, None, ReadOptions(genes=700)).variables) == 700
    with pytest.raises(InputError, match="700 variables exceed the limit of 600"):
        read_study(path, None, ReadOptions(genes=700), Limits(variables=600))


@pytest.mark.parametrize("choice", [{"genes": 110}, {"variables": ["UP1", "ZT1"]}])
def test_every_form_of_counts_gives_the_same_study(tmp_path, monkeypatch, choice):
    monkeypatch.setattr("equiloop.reading.h5ad.BLOCK", 2000)
    monkeypatch.setattr("equiloop.reading.transposed.BLOCK", 2000)
    counts, labels = simulated(cells=60, genes=120)
    table = counts.join(labels)
    table.assign(row=range(60), nCount_RNA=9).to_csv(tmp_path / "cells.csv")
    table.iloc[:, ::-1].to_parquet(tmp_path / "cells.parquet")
    table.T.to_csv(tmp_path / "turned.csv")
    annotated(counts, labels, sparse.csc_matrix).write_h5ad(tmp_path / "cells.h5ad")
    expected = read_study(annotated(counts, labels, np.asarray), None, ReadOptions(**choice))
    assert depths(expected) == counts.sum(axis=1).groupby(labels).agg(list).to_dict()
    for path in tmp_path.iterdir():
        options = ReadOptions(**choice, transpose=path.stem == "turned")
        limits = Limits(variables=115)
        assert read_study(path, None, options, limits).fingerprint == expected.fingerprint, path


def test_the_depth_is_added_only_where_it_is_wanted_and_lacking(screen):
    table = screen[0].join(screen[1])
    assert {*depths(read_study(table.assign(total_counts=7)))["NT_g0"]} == {7}
    assert (
        not read_study(table, None, ReadOptions(exclude=["total_counts"])).conditions[0].covariates
    )
    assert not read_study(table[[*TARGETS, "condition"]]).conditions[0].covariates


def test_a_gene_with_no_counts_is_left_out_and_its_guides_stay(screen):
    study = read_study(screen[0].assign(AT2=0).join(screen[1]))
    assert "AT2" not in study.variables
    assert "AT2" in [r.name for r in study.reagents]
    assert "Genes left out, with no counts: 'AT2'" in " ".join(study.notes)


def test_genes_are_chosen_only_among_counts(screen):
    with pytest.raises(InputError, match="--genes chooses among counts"):
        read_study(annotated(np.log1p(screen[0]), screen[1]), None, ReadOptions(genes=9))


def test_genes_named_by_identifiers_get_advice_that_works(screen):
    data = annotated(*screen)
    data.var["symbol"], data.var_names = data.var_names, [f"ENSG{j:011}" for j in range(60)]
    with pytest.raises(InputError, match="add --gene-column 'symbol'"):
        read_study(data)
    assert "ZT1" in read_study(data, None, ReadOptions(gene_column="symbol")).variables


H5, CALLS = "filtered_feature_bc_matrix.h5", "crispr_analysis/protospacer_calls_per_cell.csv"


def write_outs(folder, counts, labels):
    """With an antibody named like a gene, a guide's counts, and no call for the first 200 cells."""
    names = [*counts, "UP1", "ZT1_g0"]
    types = ["Gene Expression"] * counts.shape[1] + ["Antibody Capture", "CRISPR Guide Capture"]
    features = pd.DataFrame({"id": [f"ID{j}" for j in range(len(names))], "name": names})
    features["feature_type"] = types
    matrix = sparse.csc_matrix(np.c_[counts, np.full((len(counts), 2), 40)].T)
    (market := folder / "filtered_feature_bc_matrix").mkdir(parents=True)
    with gzip.open(market / "matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, matrix)
    features.to_csv(market / "features.tsv.gz", sep="\t", header=False, index=False)
    counts.iloc[:, :0].to_csv(market / "barcodes.tsv.gz", header=False)
    with h5py.File(folder / H5, "w") as root:
        for name in ("data", "indices", "indptr", "shape"):
            root[f"matrix/{name}"] = getattr(matrix, name)
        root["matrix/barcodes"] = np.array(counts.index, "S")
        for name, column in features.items():
            root[f"matrix/features/{name}"] = np.array(column, "S")
    (folder / "raw_feature_bc_matrix.h5").write_text("not read")
    (folder / "metrics_summary.csv").write_text("Cells,Reads\n600,9000\n")
    (folder / CALLS).parent.mkdir()
    calls = pd.DataFrame({"num_features": 1, "feature_call": labels, "num_umis": 40})
    calls[:199:-1].to_csv(folder / CALLS, index_label="cell_barcode")
    return folder


def test_cell_ranger_s_outputs_however_they_are_given(tmp_path, screen):
    counts, labels = screen[0], screen[1].copy()
    labels.iloc[[300, 301]] = "ZT1_g0|AT2_g1", "AT2_g1|ZT1_g0"
    outs = write_outs(tmp_path / "run/outs", counts, labels)
    study = read_study(outs)
    labels.iloc[300] = labels.iloc[301]
    assert depths(study) == counts[200:].sum(axis=1).groupby(labels).agg(list).to_dict()
    assert set(study.variables) == {*counts.columns[counts[200:].any()], "UP1 (ID60)"}
    first = study.conditions[0]
    expected = counts.UP1[200:][labels == first.name]
    assert first.cells[:, study.index("UP1")].tolist() == expected.tolist()
    market = outs / "filtered_feature_bc_matrix"
    for data in [
        [outs / H5, outs / CALLS],
        [market, outs / CALLS],
        {f"GSM1_{path.name}": path for path in [*market.iterdir(), outs / CALLS]},
        shutil.make_archive(tmp_path / "run", "zip", tmp_path / "run"),
    ]:
        options = ReadOptions(condition_column="guide")
        assert read_study(data, None, options).fingerprint == study.fingerprint


def test_cell_ranger_s_samples_are_lanes_with_their_own_calls(tmp_path, screen):
    other = simulated(1)
    study = read_study(
        [write_outs(tmp_path / "a/outs", *screen), write_outs(tmp_path / "b/outs", *other)],
        options=ReadOptions(genes=5),
    )
    first = study.conditions[0]
    sizes = [(labels[200:] == first.name).sum() for _, labels in (screen, other)]
    assert first.labels["lane"].tolist() == ["a"] * sizes[0] + ["b"] * sizes[1]


@pytest.mark.parametrize("form", [{"sep": "\t", "quoting": 1}, {"sep": ";"}, {"sep": ","}])
def test_cell_ranger_s_lists_as_r_and_spreadsheets_save_them(tmp_path, screen, form):
    outs = write_outs(tmp_path, *screen)
    (outs / H5).unlink()
    expected = read_study(outs).fingerprint
    for path in outs.glob("*/*.tsv.gz"):
        pd.read_csv(path, sep="\t", header=None).to_csv(path, header=False, index=False, **form)
    assert read_study(outs).fingerprint == expected


def test_cell_ranger_s_files_that_do_not_fit_are_refused(tmp_path, screen):
    outs = write_outs(tmp_path, *screen)
    market = outs / "filtered_feature_bc_matrix"
    (outs / CALLS).write_text((outs / CALLS).read_text().replace("-1,", "-2,"))
    (market / "barcodes.tsv.gz").write_bytes(gzip.compress(b"AAAC-1\n"))
    h5py.File(tmp_path / "other.h5", "w").close()
    for data, message in [
        (outs / H5, "does not say which cell has which"),
        (outs, "only 0 of its 400 barcodes"),
        (market, "600 cells, but its lists have 62 and 1"),
        (market / "matrix.mtx.gz", "Give its whole folder"),
        (tmp_path / "other.h5", "not a feature-barcode matrix"),
    ]:
        with pytest.raises(InputError, match=message):
            read_study(data)


def test_a_guide_s_gene_is_the_one_that_cell_ranger_states(tmp_path, screen):
    outs = write_outs(tmp_path, screen[0], screen[1].replace("ZT1_g0", "ID61"))
    with h5py.File(outs / H5, "a") as root:
        root["matrix/features/target_gene_name"] = np.array([""] * 61 + ["MT3"], "S")
    (guide,) = (c for c in read_study(outs).conditions if c.name == "ID61")
    assert [i.target for i in guide.interventions] == ["MT3"]


def test_text_among_counts_is_named(screen):
    table = screen[0].join(screen[1]).astype({"UP1": object})
    table.loc[table.index[3], "UP1"] = "n.d."
    with pytest.raises(InputError, match=r"'n\.d\.' in column 'UP1'"):
        read_study(table, None, ReadOptions(genes=9))
