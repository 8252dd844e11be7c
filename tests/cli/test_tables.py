"""Tables as people and spreadsheets save them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import tiny
from support.batches import rows

VALUES = np.array([[1.5, -2, 1234.25], [np.nan, 0.125, 7], [3, 4, 5e-3]], "f4")
ROWS = "1.5,-2,1234.25\n,0.125,7\n3,4,5e-3\n"
CLEAN = "age,Body mass,city\n" + ROWS
SEMICOLONS = CLEAN.replace(",", ";")


def each_cell(text, change):
    return "".join(",".join(map(change, line.split(","))) + "\n" for line in text.splitlines())


SAVED = {
    "clean": CLEAN,
    "no last newline": CLEAN.strip(),
    "CRLF and a mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "quoted": each_cell(CLEAN, '"{}"'.format),
    "quoted decimal commas": each_cell(CLEAN, lambda cell: f'"{cell.replace(".", ",")}"'),
    "spaces": each_cell(CLEAN, " {} ".format),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Patients, spring 2024\n\n" + CLEAN,
    "padded titles": "Patients,,\nMarch 2024,,\n,,\n" + CLEAN,
    "title and semicolons": "Patients, spring\n" + SEMICOLONS.replace(".", ","),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "index": ",age,Body mass,city\n0,1.5,-2,1234.25\n1,,0.125,7\n2,3,4,5e-3\n",
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "German thousands": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "NA and a real minus": CLEAN.replace("\n,", "\nN/A,").replace("-2", "\u22122"),
    "totals": CLEAN + "Total,2.125,1241.255\n",
    "means": CLEAN + "Average,0.708,413.75\n",
    "punctuation": CLEAN.replace("Body mass", "Body - (mass)"),
    "numpy.savetxt": "# age Body_mass city\n" + ROWS.replace("\n,", "\nnan,").replace(",", " "),
    "upper case": CLEAN.upper(),
    "joined files": CLEAN.replace("\n3,", "\nage,Body mass,city\n3,"),
}


def save(contents, path="t.csv"):
    Path(path).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path


def by_columns(types):
    nodes = [tiny.node("Identity", [name], [name + "."]) for name in types]
    inputs = {name: (dtype, ["n", 1]) for name, dtype in types.items()}
    return tiny.save("m.onnx", nodes, inputs, {name + ".": None for name in types})


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_result(onnxrun, as_read, form):
    assert_array_equal(as_read(save(SAVED[form]), shape=["n", 3]), VALUES, strict=True)
    onnxrun(by_columns({"city": "f4", "age": "f4", "Body_mass": "f4"}), "-i", "t.csv", "-o", "y.npz")
    assert_array_equal(np.hstack(list(np.load("y.npz").values())), VALUES[:, [2, 0, 1]])


@pytest.mark.parametrize("text", [ROWS, "Patients\n" + ROWS, ROWS.replace(",", ";").replace(".", ",")])
def test_without_a_header(as_read, text):
    assert_array_equal(as_read(save(text), shape=["n", "m"]), VALUES)


def test_text_and_whole_numbers_stay_as_they_are(onnxrun):
    save('id,note,name\n9007199254740993,x,"Doe, ""J""\n007"\n2.0,y,=1\n')
    result = onnxrun(by_columns({"name": object, "id": "i8"}), "-i", "t.csv", "-o", "y.npz")
    assert np.load("y.npz")["name."].ravel().tolist() == ['Doe, "J"\n007', "=1"]
    assert np.load("y.npz")["id."].ravel().tolist() == [2**53 + 1, 2] and '"note"' in result.stderr


@pytest.mark.parametrize(
    ("text", "words", "flags", "expected"),
    [
        ("a;b\n1,234;5\n", 'line 2, column "a"', "--decimal comma", [[1.234, 5]]),
        ("a;b\n1,234;5\n", "--decimal", "--decimal point", [[1234, 5]]),
        ("weight\n1,5\n2,25\n", "one number or two", "--decimal comma", [[1.5], [2.25]]),
        ("0,1\n2.5,3.5\n", "--header", "--header yes", [[2.5, 3.5]]),
        ("0,1\n2.5,3.5\n", "--header", "--header no", [[0, 1], [2.5, 3.5]]),
        ("0,1\n2.5,\n", "--header", "--header yes", [[2.5, np.nan]]),
        ("0,1,2\n5,3,7\n", "--header", "--header yes", [[5, 3, 7]]),
        ("2021,2022,2023\n5,3,7\n", "--header", "--header yes", [[5, 3, 7]]),
        ("id,400,410\n7,1,2\n", "--header", "--columns 410,400", [[2, 1]]),
        ("id,40,41\n7,1,2\n", "--header", "--header yes --columns 2,3", [[1, 2]]),
        ("ann,,\nbo,3,4\n", "--header", "--header no --columns 2,3", [[np.nan, np.nan], [3, 4]]),
        ("ann,NA,NA\nbo,3,4\n", "--header", "--header no --columns 2,3", [[np.nan, np.nan], [3, 4]]),
        ("a;b\n1.234;5\n", "--decimal", "--decimal comma", [[1234, 5]]),
        ("12 255\n3 128\n", "one number or several", "--decimal point", [[12255], [3128]]),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "has 2 names", "--header no", [[1, 5, 2, 5], [3, 5, 4, 5]]),
        ("name,a,b\nann,1,2\n", '"ann" is not a number', "--columns b,2", [[2, 1]]),
    ],
)
def test_what_is_in_doubt_is_asked(onnxrun, as_read, text, words, flags, expected):
    assert words in onnxrun(tiny.identity(), "-i", save(text), expect=4).stderr
    assert_array_equal(as_read("t.csv", *flags.split()), np.array(expected, "f4"))


def test_chunks_of_rows(onnxrun):
    model = tiny.identity(shape=[1, 3])
    assert "--chunk 1" in onnxrun(model, "-i", save(CLEAN), expect=4).stderr
    printed = rows(model, "-i", "t.csv", "--chunk", 1)
    assert [(row["index"], row["outputs"][0]["values"][1]) for row in printed] == [
        (0, -2),
        (1, 0.125),
        (2, 4),
    ]
    onnxrun(tiny.identity(shape=["n", 3]), "-i", "t.csv", "--chunk", 2, "-o", "y.npy")
    assert_array_equal(np.load("y.npy"), VALUES)


@pytest.mark.parametrize("header", ["", "name,a,b\n"])
def test_a_row_that_holds_an_inputs_name_is_a_row(as_read, header):
    found = as_read(save(header + "w,1,2\nx,3,4\ny,5,6\n"), "--columns", "2,3")
    assert found.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_text_that_is_an_inputs_name_takes_no_rows_away(onnxrun, as_read):
    assert "--header" in onnxrun(tiny.identity(object), "-i", save("w\nx\ny\n"), expect=4).stderr
    assert as_read("t.csv", "--header", "no", dtype=object, shape=["n"]).tolist() == ["w", "x", "y"]
    assert as_read(save("Notes\n\nx\ny\n"), dtype=object, shape=["n"]).tolist() == ["y"]


def test_chosen_columns_go_to_several_inputs(onnxrun):
    model = by_columns({"age": "f4", "mass": "f4"})
    onnxrun(model, "-i", save("age,mass,years\n1,2,3\n"), "--columns", "mass,years", "-o", "y.npz")
    assert {name: value.item() for name, value in np.load("y.npz").items()} == {"age.": 3, "mass.": 2}


def test_what_is_guessed_is_told(onnxrun):
    told = onnxrun(tiny.identity(), "-i", save("Patients\nb,a\n1,2\n")).stderr
    assert "above line 2" in told and '("b", "a")' in told
    noted = save("name,a,b\nann,1,2\nSource: survey,,\n")
    assert "line 3 has nothing" in onnxrun(tiny.identity(), "-i", noted, "--columns", "a,b").stderr


def test_an_empty_text_keeps_its_line(onnxrun, as_read):
    onnxrun(tiny.identity(object), "-i", 'x=["a", "", "b"]', "-o", "y.csv")
    assert as_read("y.csv", "--header", "no", dtype=object, shape=["n"]).tolist() == ["a", "", "b"]


def test_a_row_that_is_only_called_average_is_kept(onnxrun, as_read):
    save("rating,year,price\ngood,2024,1\npoor,2024,2\naverage,2024,9\n")
    assert as_read("t.csv", "--columns", "price").tolist() == [[1], [2], [9]]
    assert "line 4 may sum up" in onnxrun(tiny.identity(), "-i", "t.csv", "--columns", "price").stderr


def test_titles_that_hold_numbers_above_a_column_of_text(as_read):
    save("Patients,,,\nYear,2024,,\nname,a,b,c\nann,1,2,3\nbo,4,5,6\n")
    assert as_read("t.csv", "--columns", "2,4").tolist() == [[1, 3], [4, 6]]
