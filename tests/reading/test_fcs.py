"""FCS files, written here byte by byte so that each can be wrong in one way."""

import numpy as np
import pytest

from equiloop.basics.errors import InputError
from equiloop.reading import ReadOptions, read_study, survey

EVENTS = np.array([[1, 100, 10, 20], [2, 200, 30, 50], [3, 300, 70, 110]])
CHANNELS = ["Time", "FSC-A", "FL1-A", "FL2-A"]
MARKERS = {"$P3S": "pErk", "$P4S": "pMek"}


def fcs(
    events=EVENTS,
    *,
    channels=CHANNELS,
    dtype="<f4",
    header=(0, 0),
    text=(0, 0),
    data=None,
    **keywords,
):
    """`header` and `text` are errors in where the two say that the data start and end."""
    data = data or events.astype(dtype).tobytes()
    start, stop = 1024, 1024 + len(data) - 1
    pairs = {
        "$BEGINDATA": start + text[0],
        "$ENDDATA": stop + text[1],
        "$BYTEORD": "1,2,3,4" if dtype[0] == "<" else "4,3,2,1",
        "$DATATYPE": "F" if dtype[1] == "f" else "I",
        "$MODE": "L",
        "$NEXTDATA": 0,
        "$PAR": len(channels),
        "$TOT": len(events),
    }
    for n, name in enumerate(channels, 1):
        pairs |= {f"$P{n}N": name, f"$P{n}B": 8 * int(dtype[2]), f"$P{n}E": "0,0", f"$P{n}R": 1024}
    pairs |= MARKERS | {f"${key}": value for key, value in keywords.items()}
    segment = "|" + "".join(f"{key}|{value}|" for key, value in pairs.items() if value is not None)
    offsets = 58, 57 + len(segment), start + header[0], stop + header[1], 0, 0
    head = "FCS3.1    " + "".join(f"{offset:>8}" for offset in offsets)
    return ((head + segment).ljust(start).encode() + data).ljust(2048)


@pytest.fixture
def read(write):
    return lambda content, **options: read_study(
        write(content, "tube.fcs"), options=ReadOptions(**options)
    )


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<u2", ">u4"])
@pytest.mark.parametrize(("header", "text"), [(0, 0), (1, 1), (1, 0), (0, 1)])
def test_markers_are_read_even_if_the_end_is_off_by_one(read, dtype, header, text):
    study = read(fcs(dtype=dtype, header=(0, header), text=(0, text)))
    assert study.variables == ("pErk", "pMek")
    assert np.array_equal(study.conditions[0].cells, EVENTS[:, 2:])


@pytest.mark.parametrize(
    "fault",
    [
        {"header": (4, 4)},
        {"text": (-16, -16)},
        {"text": (1, 1)},
        {"header": (0, -16), "text": (0, -16)},
        {"header": (-4, 0), "text": (-4, 0)},
        {"TOT": 2},
    ],
)
def test_offsets_that_disagree_are_refused(read, fault):
    with pytest.raises(InputError, match=r"tube\.fcs: its data offsets disagree"):
        read(fcs(**fault))


@pytest.mark.parametrize(
    "content",
    [fcs()[:1050], fcs()[:300], fcs(BYTEORD="3,4,1,2"), fcs(DATATYPE="A"), fcs(NEXTDATA=9999)],
    ids=["cut in the data", "cut in the text", "byte order", "ASCII", "no next data set"],
)
def test_what_cannot_be_read_is_refused(read, tmp_path, content):
    with pytest.raises(InputError, match=r"^tube\.fcs: ") as refusal:
        read(content)
    assert str(tmp_path) not in str(refusal.value)


def test_log_amplification_and_gain(read):
    cells = read(fcs(dtype="<u2", P3E="4,0", P4G="2.5")).conditions[0].cells
    assert cells[:, 0] == pytest.approx(10 ** (4 * EVENTS[:, 2] / 1024))
    assert cells[:, 1] == pytest.approx(EVENTS[:, 3] / 2.5)


@pytest.mark.parametrize("names", ["FL2-A,FL1-A", "4,3"])
def test_spillover_is_undone_with_all_channels_whichever_are_chosen(read, monkeypatch, names):
    monkeypatch.setattr("equiloop.reading.fcs._BLOCK", 2)
    seen = EVENTS.astype(float)
    seen[:, 2] += 0.5 * EVENTS[:, 3]
    seen[:, 3] += 0.25 * EVENTS[:, 2]
    content = fcs(seen, SPILLOVER=f"2,{names},1,0.5,0.25,1")
    assert read(content).conditions[0].cells == pytest.approx(EVENTS[:, 2:])
    assert read(content, variables=["pMek"]).conditions[0].cells == pytest.approx(EVENTS[:, 3:])
    assert read(content, compensate=False).conditions[0].cells == pytest.approx(seen[:, 2:])


@pytest.mark.parametrize("matrix", ["2,FL1-A,FL9-A,1,0,0,1", "2,FL1-A,FL2-A,1,1,1,1", "2,3,4,1,0"])
def test_a_faulty_spillover_matrix_is_refused(read, matrix):
    with pytest.raises(InputError, match=r"spillover matrix.*--no-compensate"):
        read(fcs(SPILLOVER=matrix))


def test_an_export_that_is_already_compensated_is_left_alone(read):
    channels = ["Time", "FSC-A", "FJComp-FL1-A", "FJComp-FL2-A"]
    study = read(fcs(channels=channels, SPILL="2,FL1-A,FL2-A,1,0.5,0.25,1"))
    assert np.array_equal(study.conditions[0].cells, EVENTS[:, 2:])


def test_channels_can_be_asked_for_by_either_name(read):
    assert read(fcs(), variables=["time", "FSC-A", "FL1-A"]).variables == ("FSC-A", "pErk", "Time")
    assert read(fcs(P4S="pErk")).variables == ("pErk (FL1-A)", "pErk (FL2-A)")


def test_data_sets_with_the_same_channels_are_conditions(read, write):
    content = fcs(NEXTDATA=2048) + fcs(EVENTS[:2] + 1)
    assert survey(write(content, "plate.fcs")).cells == {"plate 1": 3, "plate 2": 2}
    assert np.array_equal(read(content, data_set=2).conditions[0].cells, EVENTS[:2, 2:] + 1)
    with pytest.raises(InputError, match="no data set 3"):
        read(content, data_set=3)


def test_of_data_sets_with_other_channels_the_first_is_read(read):
    study = read(fcs(NEXTDATA=2048) + fcs(EVENTS + 1, channels=["TIME", "FS", "FL1", "FL2"]))
    assert np.array_equal(study.conditions[0].cells, EVENTS[:, 2:])
    assert "first of 2 data sets" in " ".join(study.notes)


SEEN = EVENTS @ np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0.25], [0, 0, 0.5, 1]])
MATRIX = "2,FL1-A,FL2-A,1,0.25,0.5,1"


def integers(size, order, bits, junk=0):
    data = b"".join(int(value + junk).to_bytes(size, order) for value in EVENTS.flat)
    widths = {f"P{n}B": bits for n in range(1, 5)}
    return fcs(dtype="<u2" if order == "little" else ">u2", data=data, **widths)


def mixed_types():
    rows = np.array([tuple(row) for row in EVENTS], ">u4,>f4,>u2,>f8").tobytes()
    types = {"P1DATATYPE": "I", "P3DATATYPE": "I", "P3B": 16, "P4DATATYPE": "D", "P4B": 64}
    return fcs(dtype=">f4", data=rows, MODE=None, **types)


def supplemented():
    text = f"|$SPILLOVER|{MATRIX}|".encode()
    return fcs(SEEN, BEGINSTEXT=2048, ENDSTEXT=2047 + len(text)) + text


ORDINARY = {
    "10 bits": integers(2, "big", 10),
    "24 bits": integers(3, "little", 24),
    "24 bits, high byte first": integers(3, "big", 24),
    "flags above the range": integers(2, "little", 16, junk=0b101 << 12),
    "a type for each channel": mixed_types(),
    "floats with decades": fcs(P3E="4,1"),
    "padding": fcs(TOT=" 3  ", DATATYPE="F ").replace(
        b"$MODE|L|$NEXTDATA|0|$PAR", b"$MODE|L|            $PAR"
    ),
    "stale offsets in the text": fcs(text=(-900, -900)),
    "no offsets in the text": fcs(BEGINDATA=0, ENDDATA=0),
    "no offsets in the header": fcs(header=(-1024, -1071)),
    "a wrong end in the header": fcs(header=(0, 40)),
    "no count of events": fcs(TOT=None),
    "an empty value": fcs(SEEN, COM="", SPILL=MATRIX),
    "delimiters in a value": fcs(SEEN, FIL="||a||b||", SPILL=MATRIX),
    "a matrix in the supplement": supplemented(),
    "a matrix by marker": fcs(SEEN, SPILLOVER="2,pErk,pMek,1,0.25,0.5,1"),
    "a matrix without numbers": fcs(SPILLOVER="2,FL1-A,FL2-A"),
    "a matrix of zeros": fcs(SPILLOVER="2,FL1-A,FL2-A,0,0.000,0,0"),
    "a matrix of respelt channels": fcs(SEEN, SPILLOVER=MATRIX.replace("FL1-", "fl1_")),
    "gains as R or a German locale write them": fcs(
        EVENTS * [1, 1, 1, 2.5], P3G="NA", P4G="2,5", TIMESTEP="NA"
    ),
    "a matrix that was applied": fcs(
        channels=["Time", "FSC-A", "Comp-FL1-A", "Comp-FL2-A"],
        SPILL=MATRIX.replace("FL", "Comp-FL"),
    ),
    "a histogram first": fcs(channels=list("abcd"), MODE="U", NEXTDATA=2048) + fcs(),
    "a histogram second": fcs(NEXTDATA=2048) + fcs(channels=list("abcd"), MODE="U"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_files_as_instruments_write_them(read, name):
    study = read(ORDINARY[name])
    assert study.variables == ("pErk", "pMek")
    assert study.conditions[0].cells == pytest.approx(EVENTS[:, 2:])


def test_an_unreadable_sample_is_refused_but_hides_no_other(read):
    content = fcs(DATATYPE="A", NEXTDATA=2048) + fcs()
    with pytest.raises(InputError, match=r"data set 1 .*--data-set"):
        read(content)
    assert np.array_equal(read(content, data_set=2).conditions[0].cells, EVENTS[:, 2:])


def test_a_channel_joins_files_that_mark_it_differently(write, design):
    tubes = [write(fcs(), "control.fcs"), write(fcs(P3S=None, P4S="MEK1"), "Mek inhibitor.fcs")]
    design = design[:2].replace("Mek", "pMek")
    with pytest.raises(InputError, match="with --variables"):
        read_study(tubes, design)
    study = read_study(tubes, design, ReadOptions(variables=["FL1-A", "FL2-A"]))
    assert study.variables == ("FL1-A", "FL2-A")
    assert study.targets("activity").tolist() == [[False, False], [False, True]]


def test_damaged_bytes_are_read_or_refused(read):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        content = bytearray(fcs(SEEN, SPILL=MATRIX))
        for at in rng.integers(0, 450, 2):
            content[at] = rng.choice(list(b"0123456789|, -\xff"))
        try:
            assert len(read(bytes(content)).conditions[0].cells) <= len(EVENTS)
        except InputError:
            refused += 1
    assert 50 < refused < 250
