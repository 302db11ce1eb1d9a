"""`likeness init`: what it writes runs once the marked lines are filled in, and not before."""

import itertools
import re

import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.distance import squareform
from scipy.stats import spearmanr

from tests.e2e.tiny_text_models import WORDS, Bert
from tests.support.lab_folder import DISTANCES, IDS, POINTS, Lab
from tests.support.report import read_csv

NETWORK = re.compile(r"^ *(DINOv2|ResNet-50|MiniLM):.*\n", re.MULTILINE)


@pytest.fixture
def lab(server, tmp_path):
    return Lab(server, tmp_path / "lab")


def init(lab, *words, **answers):
    """Fills in the marked lines, which must be those of `answers`. The hub's networks go."""
    printed = lab.cli("init", *words).stdout
    path = lab.folder / "study.yaml"
    study = NETWORK.sub("", path.read_text())
    assert set(re.findall(r"(\w+): FILL_IN$", study, re.MULTILINE)) == set(answers), study
    for key, answer in answers.items():
        study = study.replace(f"{key}: FILL_IN", f"{key}: {answer}")
    path.write_text(study)
    return printed


def means(rows):
    return {row["model"]: float(row["mean"]) for row in rows}


def test_ratings_in_a_file_for_each_participant_wait_for_their_direction(lab):
    lab.images("stimuli")
    lab.matrix("truth_model.csv")
    lab.table("items.csv", ["id", "kind"], [(each, "ab"[i % 2]) for i, each in enumerate(IDS)])
    people = [[(a, b, round(9 - far, 2)) for a, b, far in lab.judged()] for _ in range(3)]
    for name, rows in zip(("first", "second", "third"), people, strict=True):
        lab.table(f"raters/{name}.csv", ["a", "b", "rating"], rows)
    (lab.folder / "notes.docx").write_text("notes")
    printed = lab.cli("init").stdout
    assert '"notes.docx": It is not of a type' in printed
    assert printed.endswith("study.yaml --check\n  likeness run study.yaml --out report\n")
    marked = int(re.search(r"FILL_IN on line (\d+),", printed)[1])
    refusal = lab.cli("run", "study.yaml", "--out", "report", status=2).stderr
    assert f'line {marked}: "higher_is" is still to be filled in' in refusal

    init(lab, "--force", higher_is="similar")
    found = means(lab.run())
    assert set(found) == {"Pixels", "kind", "truth_model"}
    rho = [spearmanr([-row[2] for row in rows], squareform(DISTANCES))[0] for rows in people]
    assert found["truth_model"] == pytest.approx(np.mean(rho), abs=0.002)  # rho-a, with few ties.


def rate(lab, name, prefix="", suffix=""):
    rows = [(prefix + a + suffix, prefix + b + suffix, 9 - far) for a, b, far in lab.judged()]
    lab.table(name, ["image1", "image2", "slider.response"], rows)


@pytest.mark.parametrize(
    ("files", "asks"),
    [
        (["sub-01/ratings.csv", "sub-02/ratings.csv", "sub-03/ratings.csv"], False),
        (["exp2_P1_0301.csv", "exp2_P2_0301.csv", "exp2_P3_0302.csv"], False),
        (["subjects/001.csv", "subjects/002.csv", "subjects/003.csv"], False),
        (["sub1_run1.csv", "sub1_run2.csv", "sub2_run1.csv"], True),
        (["subjects/run1.csv", "subjects/run2.csv", "subjects/run3.csv"], True),
        (["data/memory.csv", "data/names.csv", "data/perception.csv"], True),
        (["alice.csv", "bob.csv", "carol.csv"], True),
    ],
)
def test_files_count_as_participants_only_if_their_names_or_the_user_say_so(lab, files, asks):
    lab.images()
    for name in files:
        rate(lab, name)
    assert "by 3 participants" in init(lab, higher_is="similar")
    path = lab.folder / "study.yaml"
    if asks:
        (line, message), *others = lab.mistakes()
        assert not others and "still to be filled in" in message
        lines = path.read_text().splitlines()
        assert lines.pop(line - 1).strip() == "FILL_IN,"
        path.write_text("\n".join(lines))
    assert [row["n_participants"] for row in lab.run()] == ["3"]


def test_a_faulty_file_is_left_to_the_check_and_drops_no_participant(lab):
    lab.images()
    for person in range(4):
        rate(lab, f"data/s{person}.csv")
    with (lab.folder / "data/s0.csv").open("a") as file:
        file.write("item1,item2,seven\n")
    init(lab, higher_is="similar")
    ((_, message),) = lab.mistakes()
    assert "s0.csv" in message and "seven" in message


@pytest.mark.parametrize("folder", ["stimuli/", "img/"])
def test_trials_that_name_images_by_their_paths_find_them(lab, folder):
    lab.images("stimuli")
    for person in range(3):
        rate(lab, f"data/s{person}.csv", folder, ".png")
    init(lab, higher_is="similar")
    assert set(means(lab.run())) == {"Pixels"}


def test_the_folder_that_trials_name_goes_before_another_with_the_same_names(lab):
    lab.images("a/houses")
    lab.images("b/faces")
    for person in range(3):
        rate(lab, f"data/s{person}.csv", "faces/", ".png")
    assert '"a/houses/": These images are not' in init(lab, higher_is="similar")


def test_a_text_about_each_image_is_given_to_a_language_model(lab):
    lab.images()
    lab.people()
    lab.table("about.csv", ["id", "paragraph"], [(each, f"This is {each}.") for each in IDS])
    lab.cli("init")
    expected = "MiniLM: {model: minilm, stimuli: about.csv, text_column: paragraph}"
    assert expected in (lab.folder / "study.yaml").read_text()


def test_a_table_with_the_same_paths_does_not_hide_the_images(lab):
    lab.images("stimuli")
    rows = [(f"stimuli/{each}.png", "ab"[i % 2]) for i, each in enumerate(IDS)]
    lab.table("conditions.csv", ["image", "category"], rows)
    for person in range(3):
        rate(lab, f"data/s{person}.csv", "stimuli/", ".png")
    init(lab, higher_is="similar")
    assert len(means(lab.run())) == 2


def test_a_folder_before_all_ids_is_dropped_but_two_folders_are_not(lab):
    lab.images("faces")
    lab.matrix("bare.csv")
    for folder in ("faces", "houses"):
        paths = [f"{folder}/{each}" for each in IDS]
        lab.matrix(f"{folder}.csv", paths[::-1], DISTANCES[::-1, ::-1])
    done = lab.cli("compare", "bare.csv", "faces.csv", "--measure", "pearson", "--out", "r.csv")
    assert 'without the "faces/" before each' in done.stdout + done.stderr
    assert float(read_csv(lab.folder / "r.csv")[0]["value"]) == pytest.approx(1)
    assert "differ" in lab.cli("compare", "bare.csv", "faces.csv", "houses.csv", status=2).stderr

    rows = [(f"faces/{each}.png", "ab"[i // 4]) for i, each in enumerate(IDS)][::-1]
    lab.table("kinds.csv", ["image", "kind"], rows)
    done = lab.cli("import", "stimuli", "faces", "--attributes", "kinds.csv", "--name", "set")
    assert 'without the "faces/" before each' in done.stdout + done.stderr
    lab.cli("export", "set", "--out", "set.csv")
    assert [row["kind"] for row in read_csv(lab.folder / "set.csv")] == list("aaaabbbb")


def test_categories_and_captions_that_name_images_by_path_become_models(lab):
    lab.images("Stimuli")
    lab.people()
    paths = [f"Stimuli/{each}.png" for each in IDS]
    lab.table("kinds.csv", ["image", "kind"], [(each, "ab"[i % 2]) for i, each in enumerate(paths)])
    rows = [
        (f"w{n}", each, " ".join(lab.rng.choice(list(WORDS)[-10:], 4)))
        for i, each in enumerate(paths)
        for n in range(3)
    ]
    lab.table("described.csv", ["WorkerId", "Input.image", "Answer.description"], rows)
    assert "Not used" not in init(lab)
    Bert().save(lab.folder / "tiny")
    study = lab.folder / "study.yaml"
    assert "stimuli: Stimuli\n" in study.read_text()
    study.write_text(study.read_text().replace("model: minilm", "model: tiny"))
    assert set(means(lab.run())) == {"Pixels", "kind", "Captions"}


def test_the_columns_of_psychopys_old_new_files_are_found(lab):
    lab.images()
    header = ["intro.keys", "studyImage", "testImage", "oldNew", "conf.keys", "conf.rt"]
    for person in range(3):
        rows = [("space", "", "", "", "", "")]
        rows += [("", f"images/{each}.png", "", "", "", "") for each in IDS[:4]]
        for i, (each, key) in enumerate(zip(IDS, (6, 5, 4, 2, 1, 2, 5, 4), strict=True)):
            rows.append(("", "", f"images/{each}.png", "old" if i < 4 else "new", key, 0.5))
        lab.table(f"memory/sub{person}.csv", header, rows)
    init(lab, sure_new=1, sure_old=6, old_from=4)
    study = (lab.folder / "study.yaml").read_text()
    assert "studied: memory\n" in study and re.search(r"studied_where: .?studyImage!=", study)
    (lab.folder / "study.yaml").write_text(study.replace("      features:\n", ""))
    found = lab.run("recognition-in-memory-participants")
    assert [(float(row["hit_rate"]), float(row["false_alarm_rate"])) for row in found] == [
        (0.75, 0.5)
    ] * 3


@pytest.mark.parametrize("each_their_own", [False, True])
def test_the_studied_stimuli_are_found_in_one_list_or_in_one_for_each(lab, each_their_own):
    lab.images()
    rows = [
        (f"p{person}", each, int(i < 4), "old" if i % 3 else "new")
        for person in range(3)
        for i, each in enumerate(IDS)
    ]
    lab.table("test.csv", ["participant", "stimulus", "old", "response"], rows)
    for person in range(3 * each_their_own):
        own = [(f"p{person}", each) for each in IDS[:4]]
        lab.table(f"study_{person}.csv", ["participant", "stimulus"], own)
    if not each_their_own:
        lab.table("studied.csv", ["stimulus"], [(each,) for each in IDS[:4]])
    assert "Not used" not in lab.cli("init").stdout
    study = (lab.folder / "study.yaml").read_text()
    listed = re.findall(r"stud\w+\.csv", study.split("studied:")[1])
    assert len(listed) == (3 if each_their_own else 1)


def test_a_sheet_of_unknown_items_is_offered_as_familiarity(lab):
    lab.images()
    for person in range(3):
        rows = [(f"p{person}", a, b, 9 - far) for a, b, far in lab.judged()]
        lab.table(f"data/p{person}.csv", ["participant", "a", "b", "rating"], rows)
    lab.table(
        "debrief.csv",
        ["Subject", "Unknown faces"],
        [("p0", "item1, item2"), ("p1", "item3"), ("p2", "")],
    )
    assert '"debrief.csv": It says who knows' in init(lab, higher_is="similar")
    study = (lab.folder / "study.yaml").read_text()
    assert "# familiarity: debrief.csv\n" in study
    assert lab.check(study.replace("# familiarity", "familiarity"))


def test_ratings_in_two_folders_named_by_initials_are_one_data_set(lab):
    lab.images()
    for initials in ("AK", "BM"):
        rate(lab, f"{initials}/ratings.csv")
    assert "ratings of 8 stimuli by 2 participants" in lab.cli("init").stdout


def test_files_with_the_same_fault_share_their_reason(lab):
    for person in range(3):
        rows = [(person, each, "old", 3) for each in IDS] * 2
        lab.table(f"data/{person}_test.csv", ["participant", "shown", "oldNew", "said"], rows)
    assert lab.cli("init", status=2).stdout.count("Which column") == 1


def test_files_of_layers_are_models_and_similarities_wait_for_their_highest(lab):
    for layer in (1, 2):
        lab.matrix(f"net/layer{layer}.csv", values=DISTANCES**layer)
    alike = np.stack([np.exp(-DISTANCES * scale) for scale in (1, 2, 3)], -1)
    savemat(lab.folder / "fmri.mat", {"rsm": alike, "names": np.array(IDS, dtype=object)})
    init(lab, highest_similarity=1)
    assert list(means(lab.run()).values()) == pytest.approx([1, 1])


def test_no_file_is_replaced_without_force(lab):
    lab.images()
    (lab.folder / "study.yaml").write_text("mine")
    (lab.folder / "link.yaml").symlink_to("nowhere.yaml")
    for out in ((), ("--out", "link.yaml")):
        assert "exists" in lab.cli("init", *out, status=2).stderr
    assert (lab.folder / "study.yaml").read_text() == "mine"
    assert not (lab.folder / "nowhere.yaml").exists()


def test_any_name_of_a_model_s_file_stays_text(lab):
    """Seeded names from the characters and the words that YAML or a study gives a meaning."""
    pieces = [*"#&*!|>'\"%@`{}[],:-?~ \t\n\\é\u2028\x85\ufeff", "<<", ": ", " #", "null", "FILL_IN"]
    names = {"".join(lab.rng.choice(pieces, lab.rng.integers(1, 4))) for _ in range(40)}
    names = {name for name in names | {"<<", "FILL_IN", "label", "rdm"} if name[:2] != "~$"}
    lab.people()
    for name in names:
        lab.matrix(f"{name}.csv")
    init(lab)
    assert len(lab.run()) == len(names)


def test_the_order_of_an_unlabelled_matrix_is_asked_for(lab):
    lab.images()
    people = np.stack([squareform([far for *_, far in lab.judged()]) for _ in range(3)])
    savemat(lab.folder / "rdms.mat", {"judged": people, "model": DISTANCES})
    np.save(lab.folder / "net.npy", lab.rng.normal(size=(len(IDS), 10)))  # Or 8 RDMs of 5 stimuli.
    init(lab, stimuli="images")
    found = means(lab.run())
    assert set(found) == {"Pixels", "net", "rdms model"} and found["rdms model"] > 0.5


@pytest.mark.parametrize("name", ['a: "b" #c\\', "null", "evaluate", "é [1], {x}\t*&!", "-x.v2:y"])
def test_odd_names_stay_names(lab, name):
    lab.images(name)
    lab.people(f"{name}.csv")
    init(lab)
    assert set(means(lab.run())) == {"Pixels"}


def test_images_among_the_data_are_listed_so_that_no_later_picture_joins_them(lab):
    lab.images(".")
    rate(lab, "ratings.csv")
    init(lab, higher_is="similar")
    lab.images("figures", ["later"])
    assert "later" not in str(lab.check())
    assert set(means(lab.run())) == {"Pixels"}


def test_category_folders_beside_arrangements_and_triplets(lab):
    ids = [f"{'cats' if i < 4 else 'dogs'}/{each}" for i, each in enumerate(IDS)]
    lab.images(".", ids)
    triplets = []
    for person in range(3):
        places = POINTS + lab.rng.normal(0, 0.2, POINTS.shape)
        rows = [(1, each, *place) for each, place in zip(ids, places, strict=True)]
        lab.table(f"sub-{person}/arranged.csv", ["trial", "stimulus", "x", "y"], rows)
        for target, a, b in itertools.permutations(range(len(ids)), 3):
            nearer = a if DISTANCES[target, a] < DISTANCES[target, b] else b
            triplets.append((f"p{person}", ids[target], ids[a], ids[b], ids[nearer]))
    lab.table("choices.csv", ["participant", "target", "left", "right", "choice"], triplets)
    printed = init(lab)
    assert "arrangements of 8 stimuli by 3 participants" in printed
    assert "triplets of 8 stimuli by 3 participants" in printed
    assert printed.endswith("lab-report\n")  # A report among the images would be taken for some.
    assert set(means(lab.run())) == {"Pixels"}


def test_old_new_responses_and_epochs_are_asked_about(lab):
    lab.bids()
    rows = [
        (f"p{person}", each, i % 2, lab.rng.integers(1, 4) + 3 * (i % 2))
        for person in range(3)
        for i, each in enumerate(IDS)
    ]
    lab.table("test.csv", ["participant", "stimulus", "old", "response"], rows)
    window = {"events": "[familiar_new, familiar_immediate]", "tmin": 0, "tmax": 0.1}
    assert "Not used" not in init(lab, sure_new=1, sure_old=6, old_from=4, **window)
    assert lab.run("recognition-in-test")
    assert list(lab.folder.parent.glob("report/figures/clusters-in-bids*.svg"))


def recordings(lab, *folders):
    """Two runs in each folder."""
    lab.bids("../bids")
    run = next(lab.folder.parent.glob("bids/**/*.vhdr"))
    for folder, part in itertools.product(folders, ("early", "late")):
        (lab.folder / folder).mkdir(parents=True, exist_ok=True)
        for suffix in (".vhdr", ".eeg"):
            content = run.with_suffix(suffix).read_bytes().replace(run.stem.encode(), part.encode())
            (lab.folder / folder / (part + suffix)).write_bytes(content)
        events = run.with_name(run.stem.removesuffix("eeg") + "events.tsv")
        (lab.folder / folder / f"{part}_events.tsv").write_bytes(events.read_bytes())


@pytest.mark.parametrize("pattern", ["raw/0{0}_{1}", "{1}/eeg"])
def test_folders_named_after_people_are_one_data_set(lab, pattern):
    recordings(lab, *(pattern.format(*each) for each in enumerate(["ak", "bm", "cs"])))
    lab.images()
    printed = init(lab, events="[familiar_new, familiar_immediate]", tmin=0, tmax=0.1)
    study = (lab.folder / "study.yaml").read_text()
    assert "recording of 3 participants" in printed and study.count("preprocess:") == 1
    assert "Pixels" not in study
    assert ("FILL_IN,\n" in study) == ("0" not in pattern)  # Names alone may be those of tasks.
    assert lab.check(re.sub(r" *FILL_IN,\n", "", study))


@pytest.mark.parametrize(("folders", "analyses"), [(("AK", "BM"), 1), (("EO", "EC"), 2)])
def test_two_folders_are_one_data_set_if_named_by_initials(lab, folders, analyses):
    recordings(lab, *(f"raw/{each}" for each in folders))
    lab.cli("init")
    assert (lab.folder / "study.yaml").read_text().count("preprocess:") == analyses


def test_a_folder_without_data_gets_reasons_and_no_file(lab):
    (lab.folder / "loop").symlink_to(".")
    (lab.folder / "cut.npy").write_bytes(b"\x93NUMPY")
    (lab.folder / "/".join("d" * 20)).mkdir(parents=True)
    printed = lab.cli("init", status=2).stdout
    assert all(words in printed for words in ('"loop": It is a link', '"cut.npy": ', "too deep"))
    assert not (lab.folder / "study.yaml").exists()


def test_real_ratings_name_their_images_through_a_table(lab, shared_data):
    """SOURCE.md has the numbers of raters and rocks. The files of 11 are named apart."""
    data = shared_data / "rocks30-likert"
    for name in ("images", "stimuli.csv", "subjects"):
        (lab.folder / name).symlink_to(data / name)
    printed = init(lab, higher_is="similar")
    assert all(f"ratings of 30 stimuli by {count} participants" in printed for count in (71, 11))
    assert "stimulus_key: rock" in (lab.folder / "study.yaml").read_text()
    assert "mistake" not in {row["status"] for row in lab.check()}
