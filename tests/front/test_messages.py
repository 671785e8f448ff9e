"""A refusal names every fault, and each option as its reader writes it."""

import pytest

import equiloop
from equiloop.basics.spelling import with_fields, with_flags


def test_python_names_fields_and_the_command_line_flags(files, refusal):
    with pytest.raises(equiloop.InputError, match="`intervention_type`") as raised:
        equiloop.search(files.data)
    assert "--" not in str(raised.value)
    assert "--intervention-type" in refusal("run", files.data, "--out", "out")


def test_names_in_quotes_are_not_respelt():
    message = "The paper's 'x --low `y`' is odd (--data-set 2): use --no-compensate, or --exclude."
    fields = "The paper's 'x --low `y`' is odd (`data_set` 2): use `compensate` off, or `exclude`."
    assert with_fields("Name it with --intervene.") == "Name it with `interventions`."
    assert with_fields(message) == fields
    assert with_flags(fields) == message


def test_every_wrong_option_is_named(files, refusal):
    message = refusal("run", files.data, "--cofactor", 0, "--seed", -1, "--out", "out")
    assert "--cofactor" in message and "--seed" in message


def test_every_wrong_row_of_a_design_is_named_up_to_a_limit(files, tmp_path):
    def faults(*rows):
        (design := tmp_path / "mine.csv").write_text(
            "\n".join(["condition,target,type,dose", *rows])
        )
        with pytest.raises(equiloop.InputError) as raised:
            equiloop.read_study(files.data, design)
        return str(raised.value).splitlines()

    rows = ["a abundance,a,drug,", "control,,,", ",b,perfect,", "b abundance,b,perfect,some"]
    lines = faults(*rows, "absent,,,", "c abundance,x,perfect,")
    assert [line.split(":")[0][-5:] for line in lines] == [f"row {n}" for n in (2, 4, 5, 6, 7)]
    assert faults("control,,,", *(f"c{i},,," for i in range(900)))[20:] == ["There may be more."]


@pytest.mark.parametrize(
    ("kind", "field", "value", "others"),
    [
        ("search", "forbid", [("a", "typo")], {}),
        ("curve", "require", [("typo", "a")], {}),
        ("llc", "where", ["typo=1"], {}),
        ("check", "baseline", "typo", {}),
        ("design", "untargetable", ["typo"], {}),
        ("compare", "reference", "typo", {"graphs": {"none": []}}),
        ("contrast", "by", "typo", {}),
        ("predict", "reagents", [{"name": "typo"}], {}),
        ("predict", "interventions", [{"target": "typo", "type": "perfect", "strength": 0}], {}),
    ],
)
def test_a_name_that_the_study_lacks_is_traced_to_its_field(files, kind, field, value, others):
    with pytest.raises(equiloop.InputError, match=f"^`{field}`: 'typo' is not"):
        getattr(equiloop, kind)(files.data, files.design, **{field: value}, **others)


def test_every_wrong_edge_of_a_graph_is_named(files):
    with pytest.raises(equiloop.InputError, match=r"'x' is not.*edge b → b.*'y' is not"):
        equiloop.search(files.data, files.design, forbid=[("x", "a"), ("b", "b"), ("a", "y")])
