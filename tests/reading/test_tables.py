"""Tables as people save them give the clean table's study, or a message with the cause."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from equiloop.basics.errors import InputError
from equiloop.data.gaps import complete_rows
from equiloop.reading import ReadOptions, read_study

CLEAN = "Raf,Mek,Erk\n1.5,1234.5,-3\n2.25,12.125,4\n0.5,2000,7\n3.5,20,8\n"
VALUES = [[-3, 1234.5, 1.5], [4, 12.125, 2.25], [7, 2000, 0.5], [8, 20, 3.5]]
HEADER, *ROWS = CLEAN.splitlines()
BODY = "\n".join(ROWS) + "\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def numbered(separator):
    return "".join(f'"{i}"{separator}{row.replace(",", separator)}\n' for i, row in enumerate(ROWS))


SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234").replace("2000", "2.000"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("2000", '"2,000"'),
    "minus sign": CLEAN.replace("-", "−"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Experiment 7, repeat\n\n" + CLEAN,
    "padded title": "Experiment 7,,\n,,\n" + CLEAN,
    "export details": "Operator,AB\nCells,4\n\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "units": f"{HEADER}\nnM,nM,a.u.\n{BODY}",
    "units in brackets": f"{HEADER}\n(nM),(mg),(s)\n{BODY}",
    "group names": "Kinases,,Output\n" + CLEAN,
    "empty rows": CLEAN.replace("4\n", "4\n\n  \n,,\n") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,3266.625,16\n",
    "R's write.csv": f'"",{HEADER}\n' + numbered(","),
    "R's write.table": '"Raf" "Mek" "Erk"\n' + numbered(" "),
    "pandas' index, saved twice": f"Unnamed: 0,{HEADER}\n" + numbered(","),
    "cell numbers": f"Cell ID,{HEADER}\n" + numbered(","),
    "barcodes": f"barcode,{HEADER}\n" + "".join(f"AAC-{i},{r}\n" for i, r in enumerate(ROWS)),
    "cytometer export": f"FSC-A,Time,{HEADER}\n" + "".join(f"9,1,{row}\n" for row in ROWS),
}

REFUSED = {
    "": "it is empty",
    HEADER: "no rows of numbers",
    BODY: "no row names the columns",
    CLEAN.replace("2.25", "about 2"): "'about 2' in column 'Raf', row 3",
    "Title\n\n" + CLEAN.replace("-3", "(3)"): "'(3)' in column 'Erk', row 4",
    "a,b\n5%,1\n7%,2\n": "'5%' in column 'a'",
    CLEAN + "1,2\n": "row 6 has 2 fields, but others have 3",
    CLEAN + "7.75,3266.625,16\n": "row 6 is the total",
    CLEAN.replace("Erk", "Raf"): "several columns are named 'Raf'",
    CLEAN.replace("Mek", ""): "column 2 has numbers but no name",
    "a,b\n1,5,2,5\n3,5,4,5\n": "column 3 has numbers but no name",
    f"{HEADER}\nnM,mg,s\n{BODY}": "rows 1 to 2 could each be the header",
    "a;b\n1,234;5\n2,500;6\n": "'1,234' could stand for decimals or thousands",
    "a;b\n1.234;5\n987;6\n": "'1.234' could stand for decimals or thousands",
    "a;b\n1,5;2,5\n2.5;6\n": "'2.5' in column 'a', row 3",
    "condition,target,type\n1,,\n2,a,perfect\n": "this is a design",
}


@pytest.mark.parametrize("form", SAME)
def test_a_resaved_table_gives_the_clean_values(write, form):
    study = read_study(write(SAME[form]))
    assert study.variables == ("Erk", "Mek", "Raf")
    assert study.conditions[0].cells.tolist() == VALUES


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_a_doubtful_table_is_refused_with_the_cause(write, text):
    with pytest.raises(InputError, match="^cells.csv: .*" + re.escape(REFUSED[text])):
        read_study(write(text))


@pytest.mark.parametrize(("decimal", "value"), [("comma", 1.234), ("point", 1234)])
def test_the_decimal_option_settles_a_doubt(write, decimal, value):
    study = read_study(write("a;b\n1,234;5\n"), options=ReadOptions(decimal=decimal))
    assert study.conditions[0].cells.tolist() == [[value, 5]]


@pytest.mark.parametrize("rows_before", [0, 5000])
def test_another_encoding_is_named_wherever_it_shows(write, rows_before):
    text = "a,b,note\n" + "1,2,x\n" * rows_before + "1,2,5 µM\n"
    with pytest.raises(InputError, match="not UTF-8"):
        read_study(write(text.encode("cp1252")))


def test_gzip_whole_and_cut_short(write):
    packed = gzip.compress(CLEAN.replace(",", "\t").encode())
    (condition,) = read_study(write(packed, "day 1.TSV.GZ")).conditions
    assert (condition.name, condition.cells.tolist()) == ("day 1", VALUES)
    with pytest.raises(InputError, match=r"cut\.csv\.gz: cannot be read"):
        read_study(write(packed[:-12], "cut.csv.gz"))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    values=st.lists(
        st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=3
    ),
    style=st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
)
def test_every_float_survives_text(tmp_path_factory, values, style):
    path = tmp_path_factory.mktemp("floats") / "cells.csv"
    frame = pd.DataFrame([*values, (0.5, 0.25)], columns=["a", "b"])
    frame.to_csv(path, sep=style[0], decimal=style[1], index=False)
    assert np.array_equal(read_study(path).conditions[0].cells, frame)


def test_damaged_text_is_read_or_refused_but_never_crashes(write):
    rng, outcomes = np.random.default_rng(1), set()
    for _ in range(300):
        text = list(rng.choice(list(SAME.values())))
        for _ in range(rng.integers(1, 5)):
            text[rng.integers(len(text))] = rng.choice(list(',;\t\n\r" .-e0x\0'))
        try:
            outcomes.add(type(read_study(write("".join(text)))))
        except InputError as error:
            assert "cannot be read" not in str(error), repr("".join(text))
            outcomes.add(InputError)
    assert len(outcomes) == 2


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "#N/A", "#DIV/0!"])
def test_missing_values_are_counted_and_their_cells_can_be_left_out(write, marker):
    study = read_study(write(f"{HEADER}\n{marker},1,2\n{BODY * 3}"))
    assert study.notes == ("Missing: 1 of 39 values ('Raf' in 1).",)
    study = complete_rows(study)
    assert study.conditions[0].cells.tolist() == VALUES * 3
    assert study.notes[1:] == ("1 of 13 cells lack a value ('Raf' in 1) and are left out.",)


def test_too_many_missing_values_are_refused(cells, design):
    cells.loc[::3, "Erk"] = np.nan
    with pytest.raises(InputError, match=r"12 of 36 cells lack a value \('Erk' in 12\).*20%"):
        complete_rows(read_study(cells, design))
    study = complete_rows(read_study(cells, design, ReadOptions(max_missing=0.4)))
    assert [len(c.cells) for c in study.conditions] == [8, 8, 8]
    cells.loc[1::3, "Erk"] = np.nan
    with pytest.raises(InputError, match=r"more than 50% lack a value \('Erk' in 24\)"):
        read_study(cells, design)


def test_losing_most_of_one_condition_is_refused(cells, design):
    cells.loc[:6, "Erk"] = np.nan
    with pytest.raises(InputError, match="only 5 of 12 would remain in condition 'control'"):
        complete_rows(read_study(cells, design))


def test_a_condition_written_only_on_its_first_row_is_refused(cells, design):
    cells.loc[cells.condition.duplicated(), "condition"] = None
    with pytest.raises(InputError, match="the condition in 33"):
        read_study(cells, design)


def test_infinite_values_are_refused(write):
    with pytest.raises(InputError, match="infinite values in 'Erk'"):
        read_study(write(CLEAN.replace("-3", "-Inf")))


def test_a_condition_named_like_a_summary_or_a_gap_is_kept(write):
    path = write("condition,a,b\nnone,1,2\nnone,2,1\ntotal,5,1\ntotal,7,3\n")
    design = write("condition,target,type\nnone,,\ntotal,a,activity\n", "design.csv")
    assert [len(c.cells) for c in read_study(path, design).conditions] == [2, 2]


def test_numbers_may_name_genes_beside_a_condition_column(write):
    study = read_study(write("condition,5594,673\nc,1,2\nc,3,5\n"))
    assert study.variables == ("673", "5594")
    assert study.conditions[0].cells.tolist() == [[2, 1], [5, 3]]
