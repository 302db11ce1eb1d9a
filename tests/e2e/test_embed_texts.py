"""Files of texts as users make them, and what Embed does with the texts."""

import csv
import io
import json

import numpy as np
import openpyxl
import pytest

from tests.support.embedding import save_photos
from tests.support.formats import refusal, run_import, saved
from tests.support.server import JobError, columns

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DOG, CAT, OWL = "A dog barks, loudly; twice.", "The cat sleeps, all day; at home.", "An owl hoots"
AWKWARD = ['She said "go",\n\nand left.', "1,234", "007", "NA", "see a.png", "cafe\u0301", "=1+1"]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def stimuli(server, files, **options):
    return {"digest": run_import(server, "stimuli", files, **options).outputs[0].digest}


def inline(texts):
    column = {"name": "text", "texts": list(texts.values())}
    return {"value": {"stimulus_set": {"ids": list(texts), "attributes": [column]}}}


def embed(server, given, **fields):
    """({id: features}, the notes)"""
    result = server.run("Embed", stimuli=given, model={"name": MODEL}, **fields)
    ids = result.outputs[0].data.array.dimensions[0].labels
    return dict(zip(ids, server.read_array(result.outputs[0]), strict=True)), " ".join(result.notes)


def refused(server, given, **fields):
    with pytest.raises(JobError) as caught:
        embed(server, given, **fields)
    assert caught.value.code.name == "INVALID_ARGUMENT", caught.value
    return str(caught.value)


def assert_embeds(server, given, texts, **fields):
    found, notes = embed(server, given, **fields)
    expected, _ = embed(server, inline(texts))
    assert list(found) == list(texts)
    np.testing.assert_allclose(list(found.values()), list(expected.values()), atol=1e-5)
    return notes


PETS = {"a": DOG, "b": CAT}
NUMBERED = {"1": CAT, "2": DOG, "3": CAT}
FORMS = {
    "commas": ({"x.csv": table([("id", "text"), ("b", CAT), ("a", DOG)])}, PETS),
    "semicolons": ({"x.csv": table([("ID", "Text"), *PETS.items()], delimiter=";")}, PETS),
    "tabs": ({"x.txt": table([("key", "Sentence"), *PETS.items()], delimiter="\t")}, PETS),
    "bare semicolons": ({"x.csv": "id,text\na,x; y\nb,z; w\n"}, {"a": "x; y", "b": "z; w"}),
    "bars": ({"x.txt": table([("key", "text"), *PETS.items()], delimiter="|")}, PETS),
    "any heading": (
        {"x.csv": table([["Satz"], [DOG], [OWL], [CAT]])},
        {text: text for text in [DOG, OWL, CAT]},
    ),
    "title": ({"x.csv": "Sentences\n\n" + table([("id", "text"), *PETS.items()])}, PETS),
    "no header": ({"x.csv": table(PETS.items())}, PETS),
    "no header over words": ({"x.csv": "s1,dog\ns2,cat\n"}, {"s1": "dog", "s2": "cat"}),
    "no header over a series": (
        {"x.csv": table([("sentence1", DOG), ("sentence2", CAT)])},
        {"sentence1": DOG, "sentence2": CAT},
    ),
    "text like a heading": (
        {"x.csv": f"a,A short sentence\nb,{OWL}\n"},
        {"a": "A short sentence", "b": OWL},
    ),
    "line like a header": (
        {"x.txt": "Ann, text me\nNo, not now\n"},
        {text: text for text in ["Ann, text me", "No, not now"]},
    ),
    "repeats": ({"x.csv": table([("id", "Inhalt"), (1, DOG), (2, DOG)])}, {"1": DOG, "2": DOG}),
    "any name": ({"x.csv": table([("item", "n", "Inhalt"), ("a", 1, DOG), ("b", 2, CAT)])}, PETS),
    "ids last": ({"x.csv": table([("text", "id"), (DOG, "a"), (CAT, "b")])}, PETS),
    "words": ({"x.csv": "word,kind\nb,x\na,x\n"}, {"a": "a", "b": "b"}),
    "lone words": ({"x.csv": "Word\nowl\ndog\n"}, {"dog": "dog", "owl": "owl"}),
    "list of words": ({"x.txt": "word\nnull\n1,234\n"}, {t: t for t in ["1,234", "null", "word"]}),
    "lone column": ({"x.csv": table([["sentence"], [CAT], [DOG], [CAT]])}, NUMBERED),
    "lone unquoted column": ({"x.csv": f"text\n{CAT}\n{DOG}\n{CAT}\n"}, NUMBERED),
    "pandas": ({"x.csv": table([("", "text"), *enumerate(NUMBERED.values())])}, NUMBERED),
    "conditions": (
        {"x.csv": table([("condition", "sentence"), ("x", CAT), ("y", DOG), ("x", CAT)])},
        NUMBERED,
    ),
    "lines": ({"x.txt": f"{CAT}\r\n\r\n{DOG}\r\n"}, {DOG: DOG, CAT: CAT}),
    "dialogue": (
        {"x.txt": 'Name it, please\n"Go," he said.\n"No."\n'},
        {text: text for text in ['"Go," he said.', '"No."', "Name it, please"]},
    ),
    "line like a file": ({"x.txt": f"{OWL}\nsee a.png\n"}, {OWL: OWL, "see a": "see a.png"}),
    "folder": ({"b.txt": f"\ufeff{CAT}\r\n", "a.TXT": DOG, "README.txt": "Pets"}, PETS),
}


@pytest.mark.parametrize(("files", "texts"), FORMS.values(), ids=FORMS)
def test_file_embeds_as_its_texts_do(server, files, texts):
    assert_embeds(server, stimuli(server, files), texts)


@pytest.mark.parametrize("texts", [AWKWARD, AWKWARD[::-1], ["1.50", "2", "1e3"], ["a.png", "b"]])
def test_texts_stay_as_written(server, texts):
    files = {"x.csv": table([("key", "text"), *enumerate(texts)])}
    found = run_import(server, "stimuli", files).outputs[0].data.stimulus_set
    assert list(found.ids) == [str(place) for place in range(len(texts))]
    assert [list(column.texts) for column in found.attributes] == [texts]


def test_unquoted_commas_are_refused(server):
    for text in [
        "id,text\na,Yes, sir\nb,No, sir\n",
        "id,text\na,Yes\nb,No, sir\n",
        "id,content\na,Yes, sir\nb,No, sir\n",
        "id,text,kind\na,Yes, sir,x\nb,No, sir,y\n",
    ]:
        assert "Put quotes around" in refusal(server, "stimuli", {"x.csv": text})
    for text in ["Yes, it is so\nNo, it is not\n", "Yes, sir.\nNo, madam.\n"]:
        assert "within a text" in refusal(server, "stimuli", {"x.csv": text})


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("sentence2\nsentence1\n", ["sentence2", "sentence1"]),
        ("passage_b\npassage_a\n", ["passage_b", "passage_a"]),
        ("text1\nface1\n", ["text1", "face1"]),
        ("text.png\ndog.png\n", ["text", "dog"]),
        ("sentence\n3\n1\n2\n", ["3", "1", "2"]),
        ("Sentence ratings, 2020\nid;size;kind\na;1;x\nb;2;y\nc;3;z\n", ["a", "b", "c"]),
        ('"size","description"\n"b",1,"Yes, sir"\n"a",2,"No"\n', ["b", "a"]),
    ],
)
def test_ids_are_not_mistaken_for_texts_or_their_heading(server, text, ids):
    assert run_import(server, "stimuli", {"x.csv": text}).outputs[0].data.stimulus_set.ids == ids


def test_codes_are_not_embedded_unawares(server):
    assert 'such as "s1"' in embed(server, stimuli(server, {"x.csv": "id\ns1\ns2\n"}))[1]
    repeats = stimuli(server, {"x.csv": table([("id", "content"), ("a", DOG), ("b", DOG)])})
    assert '"content" and "id" could each' in refused(server, repeats)


def test_title_above_a_lone_heading_is_refused(server):
    files = {"x.csv": f"Stimuli of study 2\n\nsentence\n{OWL}\n"}
    assert 'Line 3, "sentence", looks like a header' in refusal(server, "stimuli", files)


def test_workbook_keeps_paragraphs_and_numbers_as_texts(server):
    book = openpyxl.Workbook()
    for row in [("id", "text"), ("a", AWKWARD[0]), ("b", 1984)]:
        book.active.append(row)
    given = stimuli(server, {"x.xlsx": saved(book.save)})
    assert_embeds(server, given, {"a": AWKWARD[0], "b": "1984"})


def test_several_plausible_columns_are_named_and_one_can_be_chosen(server):
    given = stimuli(server, {"x.csv": table([("id", "caption", "definition"), ("a", DOG, CAT)])})
    assert '"caption" and "definition" could each' in refused(server, given)
    assert_embeds(server, given, {"a": CAT}, text_column="Definition")
    assert_embeds(server, given, {"a": "a"}, text_column="id")
    assert 'Did you mean "caption"?' in refused(server, given, text_column="capton")
    words = stimuli(server, {"x.csv": "english,french\ndog,chien\ncat,chat\n"})
    assert '"french" and "id" could each' in refused(server, words)


def test_empty_texts_are_refused_by_id(server):
    given = stimuli(server, {"x.csv": 'id,text\na,\nb,dog\nc," \u200b"\n'})
    assert 'no text for "a" and "c"' in refused(server, given, prefix="query: ")


def test_prefix_goes_before_each_text(server):
    assert_embeds(server, inline({"a": DOG}), {"a": "query: " + DOG}, prefix="query: ")


def test_long_text_is_refused_or_cut_and_reported(server):
    # Each word is one token, and [CLS] and [SEP] make two more.
    given = inline({"fits": "dog " * 254, "long": "dog " * 254 + "cat"})
    message = refused(server, given)
    assert "at most 256" in message and '"long" (257)' in message and "fits" not in message
    found, notes = embed(server, given, truncate=True)
    np.testing.assert_allclose(found["long"], found["fits"], atol=1e-5)
    assert '"long" (257)' in notes and "fits" not in notes


def test_notes_tell_of_unknown_tokens_missing_values_and_order(server):
    assert embed(server, inline(PETS))[1] == ""
    _, notes = embed(server, inline({"c": "🦉 and 🦉", "b": "NA", "a": DOG}))
    assert 'cannot tell apart: "c" (2).' in notes and '"b" look like missing' in notes
    assert "natural order" in notes


def test_text_model_reads_the_texts_of_images(server, tmp_path):
    paths = save_photos(tmp_path, [(8, 8)] * 2, np.random.default_rng(0))
    images = {f"{id}.png": path.read_bytes() for id, path in zip(PETS, paths, strict=True)}
    assert "takes texts" in refused(server, stimuli(server, images))
    assert_embeds(server, stimuli(server, images | {"a.txt": DOG, "b.txt": CAT}), PETS)
    unread = run_import(server, "stimuli", images | {"a.txt": b"caf\xe9 noir", "b.txt": CAT})
    assert "given no texts. a.txt" in " ".join(unread.notes)
    captions = stimuli(
        server, {"x.csv": table([("caption", "file"), (DOG, "a.png"), (CAT, "b.png")])}
    )
    given = stimuli(server, images, attributes=captions)
    assert_embeds(server, given, PETS)
    with pytest.raises(JobError, match="takes images"):
        server.run("Embed", stimuli=given, model={"name": "pixels"}, text_column="caption")


def test_words_that_label_ratings_are_embedded_by_command_and_in_a_study(server, tmp_path):
    words = ["bark", "glow", "howl", "shine"]
    pairs = [(a, b) for a in words for b in words if a < b]
    rows = [(who, *pair, (at * who) % 7) for who in (1, 2) for at, pair in enumerate(pairs)]
    (tmp_path / "r.csv").write_text(table([("participant", "a", "b", "rating"), *rows]))
    server.cli("ratings", "r.csv", "--higher-is", "similar", "--out", "r.npy", cwd=tmp_path)
    server.cli("embed", "r.npy", "--model", MODEL, "--out", "x.npy", cwd=tmp_path)
    expected, _ = embed(server, inline({word: word for word in words}))
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), list(expected.values()), atol=1e-5)
    steps = {
        "people": {"ratings": {"trials": "r.csv", "higher_is": "similar"}},
        "words": {"embed": {"stimuli": "people", "model": MODEL, "name": "rated-words"}},
    }
    (tmp_path / "study.yaml").write_text(json.dumps({"steps": steps}))
    server.cli("run", "study.yaml", "--out", "report", cwd=tmp_path)
    server.cli("export", "rated-words", "--out", "y.npy", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), list(expected.values()), atol=1e-5)


def choose(server, rows, **fields):
    captions = {"digest": run_import(server, "table", {"x.csv": table(rows)}).outputs[0].digest}
    return server.run("ChooseCaptions", captions=captions, model={"name": MODEL}, **fields)


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_medoids_are_those_of_brute_force(server, layout):
    rng = np.random.default_rng(3)
    words = ["dog", "cat", "red", "old", "runs", "sleeps", "grass", "road", "near", "under"]
    sizes = {"s1": 1, "s2": 12, "s3": 3, "s10": 7}
    drawn = {id: [" ".join(rng.choice(words, 4)) for _ in range(n)] for id, n in sizes.items()}
    if layout == "long":
        rows = [(at, id + ".jpg", text) for id in drawn for at, text in enumerate(drawn[id])]
        rows = [("participant", "image", "caption"), *sorted(rows)]
    else:
        rows = [(id, *drawn[id], *[""] * (12 - sizes[id])) for id in reversed(drawn)]
        rows = [("stimulus", *(f"rater{at}" for at in range(12))), *rows]
    # This layer is not of unit length, so the cosine must do the scaling.
    features, chosen = choose(server, rows, layer="block3").outputs
    assert list(features.data.array.dimensions[0].labels) == list(sizes)
    listed = columns(chosen)
    assert listed["n"] == list(sizes.values())
    for row, texts in enumerate(drawn.values()):
        given = inline({str(at): text for at, text in enumerate(texts)})
        vectors = np.array(list(embed(server, given, layers=["block3"])[0].values()), float)
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        sums = [sum(1 - a @ b for b in unit) for a in unit]
        best = int(np.argmin(sums))
        assert (listed["text"][row], listed["number"][row]) == (texts[best], best + 1)
        np.testing.assert_allclose(server.read_array(features)[row], vectors[best], atol=1e-4)
        mean = sums[best] / (len(texts) - 1) if len(texts) > 1 else np.nan
        np.testing.assert_allclose(listed["mean_distance"][row], mean, atol=1e-5)


def test_tie_goes_to_the_first_caption_and_repeats_count(server):
    rows = [("id", "text"), ("a", DOG), ("a", CAT), ("b", CAT), ("b", DOG)]
    result = choose(server, [*rows, ("c", OWL), ("c", CAT), ("c", CAT)])
    assert columns(result.outputs[1])["text"] == [DOG, CAT, CAT]
    assert 'For "a" and "b", captions tied' in " ".join(result.notes)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([("id", "caption"), ("a", DOG), ("b", "")], 'no caption for "b"'),
        ([("id", "caption"), ("a", DOG), ("", CAT)], "Row 2 below the header"),
        ([("id", "image", "caption"), (1, "a", DOG)], '"id" and "image" could each'),
        ([("id", "caption", "description"), ("a", DOG, CAT)], "--caption-columns"),
        ([("id", "caption"), ("a", DOG), ("a", "dog " * 300)], '"a, caption 2" (302)'),
    ],
)
def test_table_of_captions_is_refused_with_the_reason(server, rows, words):
    with pytest.raises(JobError) as caught:
        choose(server, rows)
    assert words in str(caught.value)


@pytest.mark.parametrize(("usual", "slip"), [("owl", "Owl"), ("owl", "owl.")])
def test_stimulus_spelled_in_two_ways_is_not_split(server, usual, slip):
    rows = [["stimulus", "caption"], [usual, "an owl"], [usual, "a bird"], [slip, "a brown owl"]]
    with pytest.raises(JobError, match="Spell them alike"):
        choose(server, [*rows, ["tram", "a tram"]])


def test_columns_of_captions_can_be_named(server):
    rows = [("id", "image", "c_x", "c_y", "text"), (1, "a", CAT, DOG, OWL)]
    chosen = choose(server, rows, stimulus_column="image", caption_columns=["c_*,text"]).outputs[1]
    assert (columns(chosen)["stimulus"], columns(chosen)["n"]) == (["a"], [3])


def test_the_column_of_file_names_names_the_captioned_stimuli(server):
    rows = [("WorkerId", "Input.image", "caption"), ("w1", "a.jpg", DOG), ("w1", "b.jpg", CAT)]
    assert columns(choose(server, rows).outputs[1])["stimulus"] == ["a", "b"]
