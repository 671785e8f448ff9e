"""Which columns are variables, which name conditions, and how a name finds its column."""

import anndata
import numpy as np
import pandas as pd
import pytest

from equiloop import InputError, read_study
from equiloop.reading import survey
from tests.reading.test_fcs import fcs


def noise(columns, rows=120):
    return pd.DataFrame(
        np.random.default_rng(0).normal(9, 1, (rows, len(columns))), columns=columns
    )


def inhibiting(target):
    rows = [("data", target, "activity")]
    return pd.DataFrame(rows, columns=["condition", "target", "type"])


@pytest.mark.parametrize(
    ("markers", "others"),
    [
        (["pS6", "Clusterin"], ["Time (s)", "File Number", "Event #", "tSNE1", "umap.y", "leiden"]),
        (["TIMELESS", "ID2", "SSC5D"], ["seurat_clusters", "RNA_snn_res.0.8", "nCount_RNA"]),
        (["PC1", "PC3", "Width"], ["metacluster20", "opt-SNE_2"]),
        (["CD4"], ["PC_1", "PC_2", "PC_3"]),
        (["Nd142Di"], ["Width", "Center", "beadDist"]),
        (["pS6-A", "pERK.A", "CD3-H"], ["pS6-H", "pS6-W", "pERK.H", "CD3-W"]),
        (["HLA-A", "HLA-H", "Cyclin A", "Cyclin H", "v-a", "v-b", "v-h"], []),
        (["Cyclin_A", "Cyclin_H", "pS6_A"], ["pS6_H", "pS6_W", "FSC-A", "OmiqFileIndex", "Row"]),
        (["FL1 A", "FL2-Area"], ["FSC A", "FL1 H", "FL2-Height", "Original_ID", "cluster_label"]),
        (["PE-A (CD4)", "BL1-A : S6"], ["PE-H (CD4)", "BL1-W : S6", "FS Lin", "Elapsed Time"]),
        (["MDS1", "SOM"], ["harmony_1", "S.Score", "log1p_total_counts", "ObjectNumber"]),
        (["Comp-PE-A :: CD4"], ["PE-A :: CD4", "Comp-PE-H :: CD4", "FSC-A :: size"]),
    ],
)
def test_bookkeeping_is_no_variable_unless_asked_for(markers, others):
    cells = noise(others + markers)
    assert set(read_study(cells).variables) == set(markers)
    assert set(read_study(cells, variables=list(cells)).variables) == set(cells)


def test_a_marked_height_stays_beside_an_unmarked_area(write):
    content = fcs(channels=["Time", "FL2-A", "FL1-H", "FL2-H"])
    assert read_study(write(content, "tube.fcs")).variables == ("pErk", "pMek")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "fcs"])
def test_a_counter_is_known_by_its_values(suffix, tmp_path):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame({"Nr.": np.arange(40) % 20, "X": rng.permutation(900)[:40]})
    cells = cells.assign(pErk=rng.poisson(9, 40), pMek=np.sort(rng.poisson(50, 40)))
    path = tmp_path / f"cells.{suffix}"
    if suffix == "fcs":
        path.write_bytes(fcs(cells.to_numpy(), channels=list(cells)))
    else:
        getattr(cells, f"to_{suffix}")(path, index=False)
    assert read_study(path).variables == ("pErk", "pMek")
    assert read_study(noise(["X", "Y"])).variables == ("X", "Y")


@pytest.mark.parametrize(
    ("column", "groups", "shift"),
    [
        ("Gen", ["Mek", "Erk_2", "leer"], 0),
        ("feature_call", ["a1", "non-targeting", "b2"], 0),
        ("arm", ["unstim", "IL2", "IL6"], 0),
        ("Konz.", ["10 µM", "0 µM", "1 µM"], 0),
        ("Behandlung", ["Kontrolle", "U0126", "LY"], 1.5),
        ("处理", ["甲", "乙", "丙"], 1.5),
        ("flag", [True, False, False], 1.5),
    ],
)
@pytest.mark.parametrize("form", ["column", "obs", "folders"])
def test_conditions_are_not_pooled_whatever_their_column_is_called(
    column, groups, shift, form, tmp_path
):
    cells, labels = noise(["Mek", "Erk"]), np.tile(groups, 40)
    cells.loc[::3, "Erk"] += shift
    data = cells.assign(**{column: labels})
    if form == "folders":
        data.to_parquet(data := tmp_path / "screen", partition_cols=[column])
    elif form == "obs":
        data = anndata.AnnData(cells.set_axis(cells.index.astype(str)))
        data.obs[column] = pd.Categorical(labels)
    with pytest.raises(InputError, match=f"'{column}' seems to name conditions"):
        read_study(data)
    assert "seems to name conditions" in " ".join(survey(data).notes)
    assert len(survey(data).cells) == len(read_study(data, exclude=[column]).conditions) == 1
    assert read_study(data, batch_column=[column]).conditions[0].wells.max() == len(set(groups)) - 1


def test_text_that_changes_nothing_is_pooled():
    rng = np.random.default_rng(0)
    for _ in range(20):
        cells = pd.DataFrame(rng.lognormal(0, 2, (400, 4)), columns=list("pqrs")).assign(
            barcode=[f"cell{i}" for i in range(400)],
            phase=rng.choice(["G1", "S1", "G2M"], 400),
            clone=[f"clone{i}" for i in rng.integers(100, size=400)],
            donor=np.repeat(["D1", "D2"], 200),
        )
        cells.loc[200:, "p"] += 50
        assert read_study(cells).variables == tuple("pqrs")


@pytest.mark.parametrize(
    "column", ["150Nd_pMEK", "Comp-PE-A :: pMEK", "pMEK-A", "PMEK (S217)", "pMEK;PE;586/15"]
)
def test_a_marker_finds_the_one_column_that_names_it(column):
    cells = noise([column, "ppMEK", "pMEK1", "pMEK-AS1"])
    study = read_study(cells, inhibiting("pMEK"))
    assert study.conditions[0].interventions[0].target == column
    assert read_study(cells, variables=["pMEK"]).variables == (column,)
    with pytest.raises(InputError, match=r"'pMEK' fits .*Give one in full"):
        read_study(cells.assign(Er168_pMEK=cells.ppMEK**2), inhibiting("pMEK"))


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "frame"])
def test_genes_as_rows_are_refused_with_a_way_to_read_them(form, tmp_path):
    rng = np.random.default_rng(0)
    barcodes = ["".join(rng.choice(list("ACGT"), 16)) + "-1" for _ in range(9)]
    data = counts = pd.DataFrame(rng.poisson(9, (3, 9)), ["STAT1", "B2M", "JAK2"], barcodes)
    if form != "frame":
        data = tmp_path / f"counts.{form}"
        getattr(counts, {"xlsx": "to_excel"}.get(form, f"to_{form}"))(data)
    with pytest.raises(InputError, match="`transpose`"):
        read_study(data)
    study = read_study(data, transpose=True)
    assert study.variables == ("B2M", "JAK2", "STAT1")
    assert np.array_equal(study.conditions[0].cells, counts.sort_index().T)


def test_a_transposed_table_may_have_a_row_of_conditions(write, cells, design):
    path = write(cells.rename("s{}".format).iloc[:, ::-1].T.assign(about="text").to_csv())
    assert (
        read_study(path, design, transpose=True).fingerprint
        == read_study(cells, design).fingerprint
    )
    with pytest.raises(InputError, match="`transpose`"):
        read_study(write("gene,a,b\nRaf,1,2\nMek,3,5\n"), variables=["Raf"])


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_advice_on_genes_works():
    var = pd.DataFrame({"symbol": ["MATR3", "B2M", "MATR3"]}, ["E1", "E2", "E3"])
    data = anndata.AnnData(noise(var.index).to_numpy(), var=var)
    with pytest.raises(InputError, match="add `gene_column` 'symbol'"):
        read_study(data, variables=["B2M"])
    with pytest.raises(InputError, match="add `gene_column` 'symbol'"):
        read_study(data, inhibiting("B2M"))
    with pytest.raises(InputError, match=r"fits 'MATR3 \(E1\)' and 'MATR3 \(E3\)'"):
        read_study(data, variables=["MATR3"], gene_column="symbol")
    study = read_study(data, variables=["MATR3 (E3)"], gene_column="symbol")
    assert np.array_equal(study.conditions[0].cells, data.X[:, 2:])
    with pytest.raises(InputError, match="'counts' is not a layer"):
        read_study(data, layer="counts")


@pytest.mark.parametrize("keys", [None, ["condition"], ["donor"], ["donor", "condition"]])
def test_parquet_with_binary_strings_or_in_partitions(keys, cells, design, tmp_path):
    cells = cells.assign(donor=np.repeat(["A/1", "B=2"] * 3, 6))
    stored = cells if keys else cells.assign(**cells[["condition", "donor"]].map(str.encode))
    stored.to_parquet(path := tmp_path / "cells.parquet", partition_cols=keys)
    assert read_study(path, design).fingerprint == read_study(cells, design).fingerprint


def test_the_parts_of_one_parquet_table_are_one_condition(cells, tmp_path):
    (folder := tmp_path / "tube.parquet").mkdir()
    for number in range(3):
        cells.iloc[number::3, :3].to_parquet(folder / f"part-{number}.parquet")
    assert survey(folder).cells == {"tube": 36}
