"""Text files, as people, spreadsheets, R and pandas write them. Expected values are in the text."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.formats import export, import_array, refusal, run_import, stimuli
from tests.support.server import JobError, columns

PAIRS = [0.5, 1.25, 2, 3.5, 4, 5.75]
ABCD = list("abcd")
NUMBERS = list("1234")
ROWS = ["0,0.5,1.25,2", "0.5,0,3.5,4", "1.25,3.5,0,5.75", "2,4,5.75,0"]
BARE = "\n".join(ROWS) + "\n"
LONG = "a,b,0.5\nc,a,1.25\na,d,2\nb,c,3.5\nd,b,4\nc,d,5.75\n"
NUMBERED_LONG = LONG.translate(str.maketrans("abcd", "1234"))


def labelled(header, names):
    rows = [f"{name},{row}" for name, row in zip(names, ROWS, strict=True)]
    return "\n".join([header, *rows]).lstrip("\n") + "\n"


SQUARE = labelled(",a,b,c,d", ABCD)
RDMS = {
    "bare": (BARE, []),
    "labelled": (SQUARE, ABCD),
    "named corner": (labelled("Stimulus,a,b,c,d", ABCD), ABCD),
    "header only": ("a,b,c,d\n" + BARE, ABCD),
    "row names only": (labelled("", ABCD), ABCD),
    "file names": (labelled(",a.png,b.JPG,c.png,d.png", ["a.png", "b.JPG", "c", "d"]), ABCD),
    "numbered": (labelled(",1,2,3,4", NUMBERS), NUMBERS),
    "numbered header": ("1,2,3,4\n" + BARE, NUMBERS),
    "numbered rows": (labelled("", NUMBERS), NUMBERS),
    "pandas index": (labelled(",0,1,2,3", "0123"), []),
    "pandas header": ("0,1,2,3\n" + BARE, []),
    "pandas rows": (labelled(",0,1,2,3", "abcd"), ABCD),
    "pandas rows with a name": (labelled("item,0,1,2,3", "abcd"), ABCD),
    "pandas rows with codes": (
        labelled(",0,1,2,3", ["11", "12", "13", "14"]),
        ["11", "12", "13", "14"],
    ),
    "pandas columns": (labelled(",a,b,c,d", "0123"), ABCD),
    "R write.csv": (labelled('"","V1","V2","V3","V4"', [f'"{n}"' for n in NUMBERS]), []),
    "R write.table": (labelled('"a","b","c","d"', [f'"{n}"' for n in ABCD]), ABCD),
    "R names": (labelled(",X01,X02,X03,X04", ["01", "02", "03", "04"]), ["01", "02", "03", "04"]),
    "savetxt header": ("# a,b,c,d\n" + BARE, ABCD),
    "shuffled": (
        ",d,a,b,c\nb,4,0.5,0,3.5\na,2,0,0.5,1.25\nd,0,2,4,5.75\nc,5.75,1.25,3.5,0\n",
        ABCD,
    ),
    "NA diagonal": ("NA,0.5,1.25,2\n0.5,NA,3.5,4\n1.25,3.5,NA,5.75\n2,4,5.75,NA\n", []),
    "NA corner": ("NA" + BARE[1:], []),
    "header in capitals": (labelled(",A,B,C,D", ABCD), ABCD),
    "lower": ("0\n0.5,0\n1.25,3.5,0\n2,4,5.75,0\n", []),
    "strict lower": ("0.5\n1.25,3.5\n2,4,5.75\n", []),
    "upper": ("0,0.5,1.25,2\n0,3.5,4\n0,5.75\n0\n", []),
    "labelled lower": ("a,0\nb,0.5,0\nc,1.25,3.5,0\nd,2,4,5.75,0\n", ABCD),
    "labelled strict lower": ("a\nb,0.5\nc,1.25,3.5\nd,2,4,5.75\n", ABCD),
    "R dist": (",a,b,c\nb,0.5\nc,1.25,3.5\nd,2,4,5.75\n", ABCD),
    "padded lower": (",a,b,c,d\na,,,,\nb,0.5,,,\nc,1.25,3.5,,\nd,2,4,5.75,\n", ABCD),
    "padded upper": (",a,b,c,d\na,,0.5,1.25,2\nb,,,3.5,4\nc,,,,5.75\nd,,,,\n", ABCD),
    "padded bare upper": (",0.5,1.25,2\n,,3.5,4\n,,,5.75\n,,,\n", []),
    "condensed row": ("0.5,1.25,2,3.5,4,5.75\n", []),
    "condensed column": ("distance\n0.5\n1.25\n2\n3.5\n4\n5.75\n", []),
    "named pairs": ("b-a,a-c,a-d,b-c,b-d,c-d\n0.5,1.25,2,3.5,4,5.75\n", ABCD),
    "long": ("Item1,Item2,Dissimilarity\n" + LONG, ABCD),
    "long without header": (LONG, ABCD),
    "numbered long": ("i,j,d\n" + NUMBERED_LONG, NUMBERS),
    "numbered long without header": (NUMBERED_LONG, NUMBERS),
    "long with both orders": ("a,b,distance\na,a,0\nb,a,0.5\n" + LONG, ABCD),
}
HABITS = {
    "plain": lambda text: text,
    "excel": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r").rstrip("\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "padded": lambda text: text.replace(",", " , ").replace("\n", "\n\n"),
    "european": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")),
    "trailing separators": lambda text: text.replace("\n", ",\n") + ",,,\n",
}


@pytest.mark.parametrize("form", RDMS)
def test_every_form_of_an_rdm_gives_the_same_pairs_however_it_was_saved(server, form):
    text, ids = RDMS[form]
    for habit, change in HABITS.items():
        if (form, habit) == ("condensed column", "european"):
            continue  # Ambiguous; see below.
        got = import_array(server, "rdms", {"x.csv": change(text)})
        assert (got.values.tolist(), got.labels) == (PAIRS, [ids]), habit


@pytest.mark.parametrize("form", ["bare", "labelled", "R write.table", "lower", "long", "R dist"])
def test_spaces_separate_as_well(server, form):
    text, ids = RDMS[form]
    got = import_array(server, "rdms", {"x.txt": text.replace(",", "   ")})
    assert (got.values.tolist(), got.labels) == (PAIRS, [ids])


@pytest.mark.parametrize("form", ["bare", "labelled", "long", "header only"])
@pytest.mark.parametrize("title", ["Study 1\n\n", "Study 1,,,,\n,,,,\n", "# Made, by hand\n"])
def test_titles_are_passed_over(server, form, title):
    text, ids = RDMS[form]
    got = import_array(server, "rdms", {"x.csv": title + text})
    assert (got.values.tolist(), got.labels) == (PAIRS, [ids])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BARE.replace("3.5,4", "3.5,x"), 'line 2, column 4, "x" is not a number'),
        (BARE.replace("0,0.5", "0,O.5", 1), 'line 1, column 2, "O.5" is not a number'),
        (BARE[:-8], "Line 4 has 2 cells"),
        (SQUARE.rsplit("d,", 1)[0], 'Only the columns have "d"'),
        (SQUARE.replace("\nb", "\ne"), 'Only the rows have "e"'),
        (SQUARE.replace("b", "a"), 'both have the id "a"'),
        (SQUARE.replace("3.5", "3", 1), 'row "b", column "c" is 3, but row "c", column "b" is 3.5'),
        ("1\n0.5,1\n0.2,0.3,1\n", "diagonal is not zero"),
        (LONG + "a,b,1\n", 'Lines 1 and 7 both give the pair "a", "b"'),
        (LONG + "b,a,1\n", "not symmetric"),
        ("a,b,similarity\n" + LONG, "--highest-similarity"),
        ("a,b,rating\n" + LONG, "--dissimilarities"),
        ("0,5\n1,25\n2\n3,5\n4\n5,75\n", "decimal commas"),
        ("0;1,250\n1,250;0\n", "--decimal-mark"),
        ('"a,b\n1,2\n', "never closed"),
        (SQUARE.replace("a", "é").encode("latin-1"), "Line 1 is not UTF-8"),
        (SQUARE.encode("utf-16-le"), "CSV UTF-8"),
        (BARE[1:], "--header"),
        ("subject,a-b,a-c,b-c,a-d,b-d,c-d\np1,1,2,3,4,5,6\n", "not in the order"),
        ("a,b,distance\n", "no values"),
        ("\n\n", "no values"),
        ("", "empty"),
    ],
)
def test_bad_or_ambiguous_rdm_text_is_refused_with_its_cause(server, text, words):
    message = refusal(server, "rdms", {"x.csv": text})
    assert message.startswith("x.csv: ") and words in message


def test_options_settle_what_is_ambiguous(server):
    def read(text, **options):
        return import_array(server, "rdms", {"x.csv": text}, **options).values.tolist()

    assert read("0;1,250\n1,250;0\n", decimal_mark="DECIMAL_MARK_COMMA") == [1.25]
    assert read("0;1,250\n1,250;0\n", decimal_mark="DECIMAL_MARK_POINT") == [1250]
    assert read("0,5\n1,25\n2\n3,5\n4\n5,75\n", separator="SEPARATOR_TAB") == PAIRS
    assert read("a,b,rating\n" + LONG, dissimilarities=True) == PAIRS
    assert read("a,b,rating\n" + LONG, highest_similarity=7) == [7 - each for each in PAIRS]


def test_pair_missing_for_one_participant_stays_for_others(server):
    text = "trial,Subject,left,right,distance\n1,10,x,y,1\n2,10,z,y,NA\n1,9,y,x,2\n2,9,y,z,3\n"
    got = import_array(server, "rdms", {"x.csv": text})
    assert got.labels == [["9", "10"], list("xyz")]
    assert_array_equal(got.values, [[2, np.nan, 3], [1, np.nan, np.nan]])
    assert 'left out: "trial"' in got.notes


def test_ids_in_another_letter_case_are_two_stimuli_only_if_they_are_compared(server):
    text = "one,two,distance\na,b,1\nA,c,2\nb,c,3\n"
    assert '"A" and "a" differ only in letter case' in refusal(server, "rdms", {"x.csv": text})
    assert import_array(server, "rdms", {"x.csv": text + "a,A,4\n"}).labels == [list("Aabc")]
    assert "or a full stop" in refusal(server, "rdms", {"x.csv": text.replace("A", "a.")})


def test_mistyped_id_in_a_long_table_is_pointed_out(server):
    got = import_array(server, "rdms", {"x.csv": LONG.replace("c,d", "c,dd")})
    assert '"dd" is in only 1' in got.notes and "Did you mean" in got.notes


def test_files_stack_as_participants_joined_by_id(server):
    files = {"p10.csv": RDMS["shuffled"][0], "p2.txt": LONG.replace("5.75", "9"), "README": "Hi"}
    got = import_array(server, "rdms", files | {".DS_Store": b"\0"})
    assert got.labels == [["p2", "p10"], ABCD]
    assert got.values.tolist() == [[*PAIRS[:5], 9], PAIRS]
    assert "README" in got.notes
    assert "--stimuli" in refusal(server, "rdms", files | {"p3.csv": BARE})
    got = import_array(server, "rdms", files | {"p3.csv": BARE}, stimuli=stimuli(list("dcba")))
    assert got.values[1].tolist() == [5.75, 4, 2, 3.5, 1.25, 0.5]
    files["p3.csv"] = "b,d,7\n"
    assert 'p3.csv lacks the stimuli "a" and "c"' in refusal(server, "rdms", files)
    got = import_array(server, "rdms", files, allow_missing_stimuli=True)
    assert_array_equal(got.values[1], [np.nan] * 4 + [7, np.nan])


def test_given_stimuli_never_override_a_files_own_ids(server):
    file, other = {"x.csv": SQUARE}, stimuli(list("zyxw"))
    assert import_array(server, "rdms", file, stimuli=stimuli(ABCD[::-1])).values.tolist() == PAIRS
    assert 'lack its ids "a"' in refusal(server, "rdms", file, stimuli=other)
    got = import_array(server, "rdms", file, stimuli=other, ignore_ids=True)
    assert got.labels == [list("wxyz")] and got.values[0] == 5.75


FEATURES = [[1.5, -2, 300], [0.25, 5, 6.5], [7.5, 8, 9]]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1.5,-2,3e2\n0.25,+5,6.5\n7.5,8,9\n", []),
        ("x,y,z\n1.5,-2,300\n0.25,5,6.5\n7.5,8,9\n", []),
        (",0,1,2\n0,1.5,-2,300\n1,0.25,5,6.5\n2,7.5,8,9\n", []),
        ("0,1,2\n1.5,-2.0,300.0\n0.25,5,6.5\n7.5,8,9\n", []),
        ("b,0.25,5,6.5\na,1.5,-2,300\nc,7.5,8,9\n", list("abc")),
        ("01,1.5,-2,300\n02,0.25,5,6.5\n10,7.5,8,9\n", ["01", "02", "10"]),
        ("ID,x,y,z\n10,7.5,8,9\n1,1.5,-2,300\n2,0.25,5,6.5\n", ["1", "2", "10"]),
        ("x,y,z\na,1.5,-2,300\nb,0.25,5,6.5\nc,7.5,8,9\n", list("abc")),
        (
            "x,y,z,kind,file\n1.5,-2,300,p,a.png\n0.25,5,6.5,p,b.png\n7.5,8,9,q,c.png\n",
            list("abc"),
        ),
    ],
)
def test_features_with_or_without_header_and_ids(server, text, ids):
    for habit, change in HABITS.items():
        got = import_array(server, "features", {"x.csv": change(text)})
        assert (got.values.tolist(), got.labels[0]) == (FEATURES, ids), habit


def test_numbers_that_may_be_ids_are_not_guessed(server):
    file = {"x.csv": "3,0.5,1.5\n1,2.5,3.5\n2,4.5,5.5\n"}
    assert "--id-column 1 or --id-column none" in refusal(server, "features", file)
    assert import_array(server, "features", file, id_column="1").values[0].tolist() == [2.5, 3.5]
    assert import_array(server, "features", file, id_column="none").values.shape == (3, 3)


def test_missing_feature_is_refused_by_row_and_column(server):
    message = refusal(server, "features", {"x.csv": "id,x,y\nb,1,2\na,,4\n"})
    assert 'row 2 ("a"), column 1 ("x")' in message


def test_numbers_in_another_spelling_do_not_become_an_attribute(server):
    assert '"(1.5)"' in refusal(server, "features", {"x.csv": "id,x,y\na,1,(1.5)\nb,2,(2)\n"})
    got = import_array(server, "features", {"x.csv": "id;x\na;2\u00a0558,1\nTotal;0,5\n"})
    assert got.values.tolist() == [[2558.1], [0.5]] and '"Total"' in got.notes


def test_table_columns_are_typed(server):
    text = ',code,rt,note\n0,01,0.5,"two\nlines, ""quoted"""\n1,2,NA,NA\n2,3,,5" wide\n'
    table = columns(run_import(server, "table", {"x.csv": text}).outputs[0])
    assert_array_equal(table.pop("rt"), [0.5, np.nan, np.nan])
    assert table == {"code": ["01", "2", "3"], "note": ['two\nlines, "quoted"', "", '5" wide']}
    assert "Line 3 has 3 cells" in refusal(server, "table", {"x.csv": "a,b\n1,2\n3,4,5\n6,7\n"})
    assert '"a" occurs twice' in refusal(server, "table", {"x.csv": "a,a\n1,2\n"})


AWKWARD = ["=1+1", "-a", "a,b", "a;b", 'q"', "01", "1", "Zoë", " pad", "NA", "x y", "#1f", "0.5"]


@pytest.mark.parametrize("format", ["csv", "tsv", "npy"])
@pytest.mark.parametrize("seed", range(12))
def test_exported_arrays_import_to_the_same_values(server, format, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 9))
    ids = rng.choice(AWKWARD, count, replace=False).tolist() if seed % 4 else []
    leading = [[], [3], [2, 3]][seed % 3]
    pairs = rng.random([*leading, count * (count - 1) // 2]) * 10.0 ** rng.integers(-9, 9)
    pairs[rng.random(pairs.shape) < 0.1] = np.nan
    features = rng.normal(size=(count, rng.integers(1, 5))).astype(["f4", "f8"][seed % 2])
    for content, values, names in [
        ("rdms", pairs, [*["participant", "session"][: len(leading)], "pair"]),
        ("features", features, ["stimulus", "unit"]),
    ]:
        source = server.put_array(values, names, {"pair": ids, "stimulus": ids})
        files = export(server, source, format)
        assert b",=" not in files[""] and b"\n=" not in files[""] or format == "npy"
        files = {f"x.{format}{suffix}": data for suffix, data in files.items()}
        got = import_array(server, content, files)
        assert got.names == names
        labels = got.labels[-1 if content == "rdms" else 0]
        back = [labels.index(id) for id in ids] or list(range(count))
        if content == "features":
            assert_array_equal(got.values[back], values)
        else:
            square = np.zeros([*leading, count, count])
            a, b = np.triu_indices(count, 1)
            square[..., a, b] = square[..., b, a] = got.values
            assert_array_equal(square[..., back, :][..., back][..., a, b], values)


@pytest.mark.parametrize("content", ["rdms", "features", "table", "stimuli"])
def test_mangled_text_is_read_or_refused_by_name(server, content):
    rng = np.random.default_rng(7)
    forms = [text for text, _ in RDMS.values()]
    for _ in range(100):
        text = list(forms[rng.integers(len(forms))])
        for _ in range(rng.integers(1, 5)):
            start = rng.integers(len(text) + 1)
            text[start : start + rng.integers(12)] = rng.choice(
                list(',;\t "\n#0a'), rng.integers(4)
            )
        try:
            run_import(server, content, {"x.txt": "".join(text)})
        except JobError as error:
            assert error.code.name == "INVALID_ARGUMENT" and str(error).startswith("x.txt"), text


def test_real_ratings_give_their_published_mean(server, shared_data):
    """The authors' matrix is the mean of the kept participants, to two decimals (SOURCE.md)."""
    folder = shared_data / "rocks30-likert"

    def read(*paths):
        files = {path.name: path.read_bytes() for path in paths}
        return import_array(server, "rdms", files, highest_similarity=9)

    published = read(folder / "mean_similarity_ratings_rocks30.txt")
    kept = read(*folder.glob("subjects/rocks_*"))
    assert kept.labels[1] == published.labels[0]
    np.testing.assert_allclose(kept.values.mean(0), published.values, atol=0.005)
    everyone = read(folder / "ratings_long.csv")
    rows = [everyone.labels[0].index(name.removeprefix("rocks_mds")) for name in kept.labels[0]]
    assert_array_equal(everyone.values[rows], kept.values)
