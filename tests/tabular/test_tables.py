"""`vitric run --input rows.csv`."""

import csv
import io
import os
import subprocess

import numpy as np
import pytest
from harness import BINARY, Refusal, parse, save, vitric
from nodes import single

NAMED = parse("""(float[N, 1] age, double[N, 1] net_income, int64[N] visits, string[N, 1] city)
    => (float[N, 1] a, double[N, 1] b, int64[N] c, string[N, 1] d) {
    a = Identity(age)  b = Identity(net_income)  c = Identity(visits)  d = Identity(city)
}""")
CLEAN = 'age,net_income,visits,city\n41.5,1234.25,3,Köln\n,-0.5,1200,"a, ""b"""\n7,1000,0,\n'
SCORES = '"a","b","c","d"\n41.5,1234.25,3,"Köln"\n,-0.5,1200,"a, ""b"""\n7.0,1000.0,0,""\n'
GERMAN = 'age;net_income;visits;city\n41,5;1.234,25;3;Köln\n;-0,5;1.200;"a, ""b"""\n7;1000;0;\n'
WIDE = parse("(float[N, 3] x) => (float[N, 3] y) { y = Neg(x) }")
NEGATED = '"y_0","y_1","y_2"\n-1.0,-2.5,\n-4.0,-5.0,-6.0\n'


def score(folder, model, table, *flags):
    (folder / "rows.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    vitric("run", save(model, folder), "--input", folder / "rows.csv", "--outputs", folder / "scores.csv", *flags)
    return (folder / "scores.csv").read_bytes().decode()


AS_SAVED = {
    "clean": CLEAN,
    "semicolons": GERMAN,
    "mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last end": CLEAN.strip(),
    "utf-16 tabs": GERMAN.replace(";", "\t").encode("utf-16"),
    "letter case": CLEAN.replace("age,net_income", " AGE ,Net Income"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n") + "\n",
    "title": "Customers, by age\nExported 2026-01-02\n\n" + CLEAN,
    "padded title": "Customers;;;\r\n;;;\r\n" + GERMAN.replace("\n", "\r\n"),
    "separator line": "sep=;\n" + GERMAN,
    "other columns": 'id,city,visits,age,net_income,\n1,Köln,3,41.5,"1,234.25",\n'
    '2,"a, ""b""",1200.0,NA,-.5,\n3,,0,7,1e3,\n',
    "quoted commas": 'age,net_income,visits,city\n"41,5","1234,25",3,Köln\n,"-0,5",1200,"a, ""b"""\n7,1000,0,\n',
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_scores_the_same_however_it_was_saved(tmp_path, form):
    assert score(tmp_path, NAMED, AS_SAVED[form]) == SCORES


@pytest.mark.parametrize(
    "table",
    [
        "1,2.5,\n4,5,6\n",
        "a,b,c\n1,2.5,\n4,5,6\n",
        "Readings\n\na;b;c\n1;2,5;\n4;5;6\n",
        "Readings,,\n1,2.5,\n4,5,6\n",
        ",a,b,c\n0,1,2.5,\n1,4,5,6\n",
        "x_2,note,x_0,x_1\n,a,1,2.5\n6,b,4,5\n",
    ],
)
def test_columns_go_to_a_single_input_in_order(tmp_path, table):
    assert score(tmp_path, WIDE, table) == NEGATED


def test_the_scores_go_to_the_terminal_without_a_file(tmp_path):
    (tmp_path / "rows.csv").write_text("1,2.5,\n4,5,6\n")
    assert vitric("run", save(WIDE, tmp_path), "--input", tmp_path / "rows.csv").stdout == NEGATED


def test_with_one_column_an_empty_cell_is_still_a_row(tmp_path):
    model = parse("(float[N] x) => (float[N] y) { y = Neg(x) }")
    assert score(tmp_path, model, 'x\r\n1\r\n""\r\n\r\n2\r\n') == '"y"\n-1.0\n""\n-2.0\n'


def test_flags_settle_what_a_table_leaves_in_doubt(tmp_path):
    for table, flag, value, first in [
        ("0,1,2\n3,4,5\n", "--header", "yes", "-3.0"),
        ("0,1,2\n3,4,5\n", "--header", "no", "-0.0"),
        ("1.250;1;2\n", "--decimal", "point", "-1.25"),
        ("1.250;1;2\n", "--decimal", "comma", "-1250.0"),
    ]:
        with pytest.raises(Refusal, match=f"row 1.* {flag} {value}"):
            score(tmp_path, WIDE, table)
        assert score(tmp_path, WIDE, table, flag, value).split()[1].startswith(f"{first},")


def test_a_fixed_batch_is_filled_up(tmp_path):
    model = parse("(float[4, 2] x) => (float[4] y) { y = ReduceSum<keepdims = 0>(x, axes) }", axes=[1])
    table = "".join(f"{row},0.5\n" for row in range(6))
    assert score(tmp_path, model, table).split()[1:] == [f"{row}.5" for row in range(6)]


def test_a_map_gives_a_column_for_each_key(tmp_path):
    model = single("ZipMap", np.float32([[0, 0]]), classlabels_strings=["yes", "no"])
    assert score(tmp_path, model, "0.25,0.75\n") == '"y0_no","y0_yes"\n0.75,0.25\n'


def test_text_stays_text(tmp_path):
    model = parse('(string[N] x) => (string[N] "=y") { "=y" = Identity(x) }')
    cells, table = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =A1", "\t=A1", "-5", "a\nb", 'a",=1'], io.StringIO()
    csv.writer(table).writerows([["x"], *([it] for it in cells)])
    written = [cell for [cell] in csv.reader(io.StringIO(score(tmp_path, model, table.getvalue())))]
    assert written == ["'=y", *(f"'{it}" for it in cells[:6]), *cells[6:]]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CLEAN + "\nold,1,1,a\n", r'row 6, column 1 \("age"\): "old" is no number'),
        (CLEAN + "1,1,,a\n", r'row 5, column 3 \("visits"\): the value is missing'),
        (CLEAN + "1,1,1.5,a\n", r'row 5, column 3 .*"1.5" is no i64'),
        (CLEAN + '"1,5",1,1,a\n', "row 5, column 1 .*another decimal mark"),
        (CLEAN + "1,1\n", r"row 5, column 3 .*ends after 2 of 4 cells"),
        (CLEAN + "1,5,1,1,a\n", "row 5, column 5: the table has only 4 columns"),
        (CLEAN + '1,1,1,"a\n2,2,2,b\n', "row 5, column 4: a quote is never closed"),
        (CLEAN.encode("latin-1"), r'row 2, column 4 \("city"\): the text is not UTF-8'),
        (CLEAN.replace("visits", "calls"), r'row 1: there is no column for \["visits"\]'),
        (CLEAN.replace("city", "city,city"), 'row 1: columns 4 and 5 could both be "city"'),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "no rows"),
        (b"PK\3\4\0\0", "save it as CSV"),
        (CLEAN + "1,1,1,a\n" * 50_000 + "x,1,1,a\n", "row 50005, column 1"),
    ],
    ids=lambda it: it[-24:],
)
def test_a_fault_is_named_and_the_old_scores_stay(tmp_path, table, cause):
    (tmp_path / "scores.csv").write_text("old")
    with pytest.raises(Refusal, match=cause):
        score(tmp_path, NAMED, table)
    assert (tmp_path / "scores.csv").read_text() == "old"
    assert sorted(it.name for it in tmp_path.iterdir()) == ["model.onnx", "rows.csv", "scores.csv"]


def test_the_table_itself_is_not_overwritten(tmp_path):
    (tmp_path / "rows.csv").write_text(CLEAN)
    with pytest.raises(Refusal, match="rows.csv"):
        vitric("run", save(NAMED, tmp_path), "--input", tmp_path / "rows.csv", "--outputs", tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text() == CLEAN


def test_an_output_without_rows_is_refused(tmp_path):
    with pytest.raises(Refusal, match="no row for each of 2 rows"):
        score(tmp_path, parse("(float[N, 3] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }"), "1,2,3\n4,5,6\n")


def test_memory_does_not_grow_with_the_table(tmp_path):
    """The peak is read while the process waits for its last rows."""
    os.mkfifo(tmp_path / "rows.csv")
    command = [BINARY, "run", save(NAMED, tmp_path), "--input", "rows.csv", "--outputs", "scores.csv"]
    with subprocess.Popen(command, cwd=tmp_path) as process, open(tmp_path / "rows.csv", "w") as table:

        def peak_kib(rows):
            table.writelines(f"1,2,3,city number {row:030}\n" for row in rows)
            table.flush()
            with open(f"/proc/{process.pid}/status") as status:
                return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

        table.write(CLEAN)
        early, late = peak_kib(range(50_000)), peak_kib(range(50_000, 400_000))
    assert process.returncode == 0
    assert late - early < 3000
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 400_004
