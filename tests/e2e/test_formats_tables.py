"""Tables of trials, as experiments write them. Expected values are those written into the files."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from tests.support.formats import export, refusal, run_import
from tests.support.server import JobError, Server, columns

NAN = np.nan
TRIALS = "a,b,rating\ncat,dog,3\ncat,Zoë,5.5\n"
READ = {"a": ["cat", "cat"], "b": ["dog", "Zoë"], "rating": [3, 5.5]}


def read(server, files, **options):
    files = files if isinstance(files, dict) else {"x.csv": files}
    return columns(run_import(server, "table", files, **options).outputs[0])


@pytest.mark.parametrize(
    ("saved_as", "encoding"),
    [("cp1252", "windows-1252"), ("mac_roman", "macintosh"), ("utf-8-sig", "windows-1252")],
)
def test_a_named_encoding_is_read_unless_a_byte_order_mark_tells_another(
    server, saved_as, encoding
):
    assert read(server, TRIALS.encode(saved_as), encoding=encoding) == READ


def test_an_encoding_that_is_unknown_or_does_not_fit_is_refused(server):
    files = {"x.csv": TRIALS.encode("cp1252")}
    assert "with its --encoding" in refusal(server, "table", files)
    assert 'no encoding "excel"' in refusal(server, "table", files, encoding="excel")
    assert "in another encoding" in refusal(server, "table", files, encoding="shift_jis")


@pytest.mark.parametrize(
    "text", ["item;rt\n1.1;1,234\n1.2;2,5\n", "item;rt\n1.1;1,234\n1.2;2,500\n"]
)
def test_points_in_another_column_do_not_turn_decimal_commas_into_thousands(server, text):
    assert '"1,234" could mark decimals or thousands' in refusal(server, "table", {"x.csv": text})
    got = read(server, text, decimal_mark="DECIMAL_MARK_COMMA")
    assert got == {"item": ["1.1", "1.2"], "rt": [1.234, 2.5]}


def test_files_that_were_joined_may_each_have_a_byte_order_mark(server):
    joined = TRIALS.encode("utf-8-sig") * 2
    assert read(server, joined) == {name: values * 2 for name, values in READ.items()}


def as_csv(*rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def test_files_are_stacked_by_column_name_with_one_type_and_their_lines(server):
    files = {
        "young/p10.csv": "Pilot\n\nRATING;Code;A\n2,5;x1;cow\n",
        "young/p2.csv.gz": gzip.compress(b"a,code,rating\ncat,7,3\n\ndog,8,\n"),
        "old/p3.tsv": "a\tcode\trating\n",
        "young/p2.log": "not data",
        "young/p2.psydat": b"\x80\4",
    }
    output = run_import(server, "table", files).outputs[0]
    assert_equal(
        columns(output),
        {
            "a": ["cat", "dog", "cow"],
            "code": ["7", "8", "x1"],
            "rating": [3, NAN, 2.5],
            "file": ["young/p2", "young/p2", "young/p10"],
        },
    )
    assert [(each.path, list(each.lines)) for each in output.data.table.sources] == [
        ("old/p3.tsv", []),
        ("young/p2.csv.gz", [2, 4]),
        ("young/p10.csv", [4]),
    ]


def test_the_file_whose_columns_differ_is_named(server):
    files = {"p1.csv": TRIALS.replace("rating", "score"), "p2.csv": TRIALS, "p3.csv": TRIALS}
    message = refusal(server, "table", files)
    assert message.startswith("p1.csv: Its columns differ from those of p2.csv")
    assert 'lacks "rating"' in message and 'also has "score"' in message
    assert "both be the file" in refusal(server, "table", {"p.csv": TRIALS, "p.txt": TRIALS})


def test_own_file_column_stays_beside_the_files_names(server):
    table = read(server, {"p1.csv": "File,x\na.png,1\n", "p2.csv": "File,x\nb.png,2\n"})
    assert (table["File"], table["source_file"]) == (["a.png", "b.png"], ["p1", "p2"])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("code", ["1.1", "1.10", "2"]),
        ("code", ["1.2", "1.10", "2"]),
        ("item_a", ["1.10", "1.11", "2.20"]),
        ("code", ["1e5", "100000", "12E3"]),
        ("code", ["1234567890123456789", "1234567890123456788", "3"]),
        ("code", ["-1234567890123456789", "2", "3"]),
        ("code", ["007", "7", "8"]),
    ],
)
def test_ids_that_look_like_numbers_keep_their_spelling(server, name, cells):
    text = f"{name},y\n" + "".join(f"{cell},word\n" for cell in cells)
    assert read(server, text)[name] == cells


def test_numbers_as_programs_format_them_are_numbers(server):
    text = "participant,rt,tiny,key\n1.0,0.50,1e-05,3\n2.0,1.25,2.5E+10,None\n"
    expected = {"participant": [1, 2], "rt": [0.5, 1.25], "tiny": [1e-5, 2.5e10], "key": [3, NAN]}
    assert_equal(read(server, text), expected)


def test_stray_word_among_decimal_commas_is_the_only_cell_that_is_no_number(server):
    result = run_import(server, "table", {"x.csv": "a;rt\nx;1,5\ny;1.002,25\nz;slow\nw;3\n"})
    assert columns(result.outputs[0])["rt"] == ["1.5", "1002.25", "slow", "3"]
    assert 'line 4 holds "slow"' in result.notes[0]
    assert read(server, "a;rater1\nx;4,50\ny;3,25\nz;?\n")["rater1"] == ["4.50", "3.25", "?"]


def test_headers_that_repeat_are_empty_or_absent(server):
    assert "in columns 1 and 3" in refusal(server, "table", {"x.csv": "a,b,a\n1,2,3\n"})
    assert read(server, "a,,b,\n1,x,3,\n") == {"a": [1], "column2": ["x"], "b": [3]}
    assert read(server, TRIALS + TRIALS) == {name: each * 2 for name, each in READ.items()}
    assert read(server, "p1,cat,dog,3\np1,dog,cow,4\np1,cow,cat,5\n")["column4"] == [3, 4, 5]
    assert list(read(server, "one,two,1,2\ncat,dog,3,4\n")) == ["one", "two", "1", "2"]


def test_group_names_above_and_summaries_below_are_no_rows(server):
    text = "who,left,right\np1,1,2.5\np2,2,3.5\np3,2,4\n"
    expected = read(server, text)
    for changed in [
        "Person,Scores,\n" + text,
        "Person,,Scores\n" + text,
        text + "Total,5,10\n",
        text + "\nMean:,1.67,3.3333\nSD,0.58,0.76\n",
    ]:
        assert read(server, changed) == expected
    assert read(server, text + "mean,2,3\n")["who"] == ["p1", "p2", "p3", "mean"]


@pytest.mark.parametrize(
    "content",
    [
        TRIALS.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + TRIALS).encode("utf-16-be"),
        "sep=;\r\n" + TRIALS.replace(",", ";").replace(".", ","),
        gzip.compress(TRIALS[:15].encode()) + gzip.compress(TRIALS[15:].encode()),
    ],
    ids=["Unicode text", "big-endian", "sep=;", "gzip in two parts"],
)
def test_other_ways_to_save_give_the_same_table(server, content):
    assert read(server, {"x.txt": content}) == READ


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("x.csv", TRIALS.encode("cp1252"), "Line 3 is not UTF-8"),
        ("x.txt", TRIALS.encode("utf-16")[:-1], "UTF-16 text is truncated"),
        ("x.csv.gz", gzip.compress(TRIALS.encode())[:-3], "gzip file is truncated"),
        ("x.npy.gz", gzip.compress(b"\x93NUMPY"), "Unpack it"),
        ("x.json", '[{"rt": 1}]', "Save the trials as CSV"),
        ("x.txt", "*** Header Start ***\r\nLevelName: Session\r\n".encode("utf-16"), "E-DataAid"),
    ],
    ids=range(6),
)
def test_unreadable_files_are_refused_with_the_cause(server, path, content, message):
    assert message in refusal(server, "table", {path: content})


def test_gzip_is_unpacked_to_a_quarter_of_the_budget_at_most(tmp_path):
    with (
        Server(tmp_path, LIKENESS_MEMORY_BUDGET=64 << 20) as small,
        pytest.raises(JobError, match="a quarter of the memory budget"),
    ):
        read(small, {"x.csv.gz": gzip.compress(b"1,2\n" * (5 << 20), 1)})


def test_details_above_the_header_are_a_title(server):
    text = "Study,faces,,\nYear,2020,,\n,,,\nwho,a,b,rating\nann,cat,dog,3\nann,cat,cow,5\n"
    assert_equal(read(server, text + "bob,cat,cow,4\n")["rating"], [3, 5, 4])


def test_accent_stored_in_two_ways_is_one_text(server):
    assert read(server, "who,n\nZo\u00eb,1\nZoe\u0308,2\n")["who"] == ["Zo\u00eb"] * 2


def test_table_too_large_for_one_message_is_refused(server):
    """Each row holds its file's path."""
    files = {f"{'folder/' * 140}p{person}.csv": "rating\n" + "1\n" * 130_000 for person in (1, 2)}
    with pytest.raises(JobError, match="The table takes .* at most"):
        read(server, files)


def test_psychopy_rows_of_other_routines_and_trailing_commas(server):
    text = (
        "\ufeffleft,right,trials.thisN,slider.response,slider.rt,welcome.keys,participant,date,\n"
        ",,,,,space,07,2024-03-01_10h15.02.113,\n"
        "img/a.png,img/b.png,0,4,1.25,,07,2024-03-01_10h15.02.113,\n"
        "img/a.png,img/c.png,1,None,None,,07,2024-03-01_10h15.02.113,\n"
    )
    table = read(server, text)
    assert (len(table), table["participant"]) == (8, ["07"] * 3)
    assert_equal([table["slider.response"], table["slider.rt"]], [[NAN, 4, NAN], [NAN, 1.25, NAN]])


def test_jspsych_cells_of_json_and_html(server):
    html, answer = '<p style="a: b; c: d">One,\n\ttwo; three</p>', json.dumps({"Q0": "1,5"})
    rows = [["rt", "stimulus", "response"], [512.5, html, answer], ["null", html, "null"]]
    table = read(server, as_csv(*rows, quoting=csv.QUOTE_ALL))
    assert_equal(table, {"rt": [512.5, NAN], "stimulus": [html] * 2, "response": [answer, ""]})


@pytest.mark.parametrize("header_rows", [2, 3])
def test_qualtrics_questions_and_import_ids_are_no_responses(server, header_rows):
    names = ["StartDate", "ResponseId", "Q1"]
    headers = [
        names,
        ["Start Date", "Response ID", "How alike,\nfrom 1 to 7?"],
        [json.dumps({"ImportId": name}, separators=",:") for name in names],
    ]
    rows = [["2024-03-01 10:15:02", f"R_{i}", i] for i in (3, 7)]
    assert read(server, as_csv(*headers[:header_rows], *rows))["Q1"] == [3, 7]


def test_eprime_export_under_its_files_name(server):
    text = (
        "C:\\My Experiments\\faces, merged.emrg2\r\n"
        "ExperimentName\tSubject\tProcedure[Trial]\tRate.RESP\tRate.RT\r\n"
        "faces\t1\tTrialProc\t4\t812\r\nfaces\t1\tTrialProc\t\t0\r\nfaces\t2\tRest\tNULL\tNULL\r\n"
    )
    table = read(server, {"x.txt": text.encode("utf-16")})
    assert_equal([table["Subject"], table["Rate.RT"]], [[1, 1, 2], [812, 0, NAN]])


FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "\n=1", "'=x"]


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_no_exported_cell_begins_like_a_formula(server, format, separator):
    count = len(FORMULAS)
    column = {"name": "=name", "texts": FORMULAS}
    table = {"value": {"table": {"columns": [column]}}}
    labels = dict.fromkeys(["pair", "stimulus", "unit", "=who"], FORMULAS)
    for data in [
        table,
        {"value": {"stimulus_set": {"ids": FORMULAS, "attributes": [column]}}},
        server.put_array(np.ones((count, count)), ["stimulus", "unit"], labels),
        server.put_array(np.ones(21), ["pair"], labels),
        server.put_array(np.ones((count, 21)), ["=who", "pair"], labels),
    ]:
        text = export(server, data, format)[""].decode()
        cells = {cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row}
        assert cells >= {"'" + each for each in FORMULAS}
        assert not any(cell.startswith(tuple("=+-@\t\r\n")) for cell in cells)
    assert read(server, {f"x.{format}": export(server, table, format)[""]}) == {"=name": FORMULAS}


def test_real_files_of_raters_hold_the_rows_of_their_long_table(server, shared_data):
    folder = shared_data / "rocks30-likert"
    table = columns(server.import_path("table", folder / "subjects"))
    long = np.loadtxt(folder / "ratings_long.csv", delimiter=",", skiprows=1)[:, :4]
    who = [int(name.split("mds")[1]) for name in table["file"]]
    stacked = np.transpose([who, table["Rock1Type"], table["Rock2Type"], table["Rating"]])
    assert_array_equal(stacked[np.lexsort(stacked.T)], long[np.lexsort(long.T)])


def test_real_gzipped_triplets_have_the_counts_of_their_source(server, shared_data):
    table = columns(server.import_path("table", shared_data / "triplets-faces36/triplets.csv.gz"))
    assert (len(table["rt"]), table["sampleSet"].count("test")) == (39468, 7577)
