"""Small valid requests for every RPC: one for each way of using it that brings other fields in."""

import itertools

import numpy as np
from scipy.spatial.distance import pdist

from examples.simulation.eeg import CONDITIONS
from tests.e2e.test_clip import TinyClip
from tests.e2e.tiny_models import TinyTransformer
from tests.support.eeg_import import npy
from tests.support.embedding import bare_model, model_input, save_photos
from tests.support.faces import add_mtcnn, draw_faces
from tests.support.manual_files import axis
from tests.support.preprocessing import column, put_recording
from tests.support.server import message_class
from tests.support.stylegan import random_generator
from tests.support.synthesis import save_generator

IDS = [f"{kind}{number}" for kind in "ab" for number in range(1, 7)]
KINDS = [each[0] for each in IDS]
PEOPLE = [f"p{number}" for number in range(1, 7)]
FEW = {"permutations": 20, "resamples": 10}
TRAINING = {"steps": 2, "hidden_units": 4, "components": 4}


class Stock:
    """Gives Inputs with their values inline. Each is stored too, so that its chunks are kept."""

    def __init__(self, server, folder):
        self.server, self.folder, self.rng = server, folder, np.random.default_rng(0)
        self.points = self.rng.normal(size=(len(IDS), 5))

    def keep(self, label, value):
        self.server.call("CreateItem", name=label, data={"value": value})
        return message_class("Input")(label=label, value=value)

    def made(self, label, method, **fields):
        return self.keep(label, self.server.run(method, **fields).outputs[0].data)

    def array(self, label, values, *dimensions):
        array = {"dimensions": dimensions, "values": np.ravel(values)}
        return self.keep(label, {"array": array})

    def table(self, label, header, rows):
        named = zip(header.split(), zip(*rows, strict=True), strict=True)
        return self.keep(label, {"table": {"columns": [column(*each) for each in named]}})

    def file(self, path, content):
        file = {"path": path, "chunks": self.server.upload(content)}
        return self.keep(path, {"file": file}).value.file

    def images(self, label, paths, **attributes):
        files = [file for path in paths for file in self.server.upload_path(path)]
        stimuli = {"ids": IDS[: len(paths)], "images": files}
        stimuli["attributes"] = [column(*each) for each in attributes.items()]
        return self.keep(label, {"stimulus_set": stimuli})

    def seen(self):
        return self.points + self.rng.normal(0, 0.5, self.points.shape)

    def rdms(self, label, *leading, ids=IDS):
        shape = [each["size"] for each in leading]
        values = [pdist(self.seen()[: len(ids)]) for _ in np.ndindex(*shape)]
        return self.array(label, values, *leading, axis("pair", ids))

    def features(self, label, rows, units=5):
        values = self.rng.gamma(2, size=(rows["size"], units))
        return self.array(label, values, rows, {"name": "unit", "size": units})


def times(size):
    return {"name": "time", "size": size, "timing": {"rate": 100, "start": -0.02}}


def for_rdms(stock):
    people = stock.rdms("people", axis("participant", PEOPLE))
    models = [stock.rdms("first"), stock.rdms("second")]
    layers = stock.rdms("depths", axis("layer", ["low", "middle", "high"]))
    facts = [column("kind", KINDS), column("age", stock.rng.random(len(IDS)))]
    listed = stock.keep("listed", {"stimulus_set": {"ids": IDS, "attributes": facts}})
    vectors = stock.features("vectors", axis("stimulus", IDS, subfolder=KINDS))
    others = stock.features("others", axis("stimulus", IDS, subfolder=KINDS))
    rows = [f"row{number}" for number in range(24)]
    betas = stock.features("betas", axis("stimulus", rows))
    runs = zip(rows, "wxyz" * 6, np.repeat([1, 2, 3], 8), strict=True)
    design = stock.table("design", "id condition run", runs)
    unit = {"name": "unit", "size": 5}
    spread = stock.array("spread", np.eye(5) + 0.1, unit | {"name": "row"}, unit)
    groups = stock.table("groups", "participant group", zip(PEOPLE, "xy" * 3, strict=True))
    couples = [(a, b, int(a[0] == b[0])) for a, b in itertools.combinations(IDS, 2)]
    couples = stock.table("couples", "a b same", couples)
    grouped = {"features": betas, "observations": design, "group_by": "condition"}
    both = {"features": vectors, "against": others}
    fitted = {"data": people, "models": models, "resamples": 10}
    return {
        "ComputeRdm": [
            {"features": vectors, "stimuli": listed},
            {"features": vectors, "pca": 0.9, "fatigue": [0.5, 0.9]},
            {"stimuli": listed, "attribute": "age"},
            grouped | {"distance": "DISTANCE_CROSSNOBIS", "where": ["run<4"]},
            grouped | {"distance": "DISTANCE_POISSON"},
            grouped | {"distance": "DISTANCE_MAHALANOBIS", "residuals": others},
        ],
        "ComputeDistances": [
            both,
            both | {"distance": "DISTANCE_MAHALANOBIS", "covariance": spread},
        ],
        "ComputeSuppressionRdms": [{"features": vectors, "alpha": [0.4], "theta": [0.4]}],
        "Compare": [
            {"rdms": models, **FEW},
            {"rdms": models, "measure": "MEASURE_PEARSON", "covariates": [layers]},
            {"rdms": models[:1], "against": models[1:], "measure": "MEASURE_BURES"},
        ],
        "Evaluate": [
            fitted | FEW | {"stimuli": listed},
            fitted | FEW | {"measure": "MEASURE_WHITENED_COSINE"},
            fitted | {"measure": "MEASURE_PEARSON", "partial": True},
        ],
        "Regress": [fitted | {"covariates": [layers]}],
        "Crossvalidate": [fitted | {"weighted": [layers], "best": [layers], "repeats": 2}],
        "Combine": [
            {"operation": "RDM_OPERATION_SUBSET", "rdms": [people], "keep": ["a*"]},
            {"operation": "RDM_OPERATION_STACK", "rdms": models},
            {"operation": "RDM_OPERATION_MEAN", "rdms": [people], "participants": groups}
            | {"group_by": "group"},
            {"operation": "RDM_OPERATION_BLOCK_AVERAGE", "rdms": [people], "stimuli": listed}
            | {"group_by": "kind"},
        ],
        "Layout": [
            {"rdm": people, "stimuli": listed, "colour_by": "kind", "iterations": 20, "starts": 1},
            {"rdm": models[0], "method": "LAYOUT_METHOD_MDS", "iterations": 20, "starts": 2},
        ],
        "Select": [{"rdms": models, "count": 6, "stimuli": listed, "balance_by": "kind"}],
        "Verify": [
            {"rdms": models, "stimuli": listed, "identity": "kind"},
            {"features": [vectors], "pairs": [couples]},
        ],
        **for_trials(stock, listed, models),
    }


def for_trials(stock, listed, models):
    rng, pairs = stock.rng, list(itertools.combinations(IDS, 2))
    rated = [
        (person, *pair, np.clip(round(distance * 1.3), 1, 7), rng.integers(150, 3000))
        for person in PEOPLE
        for pair, distance in zip(pairs, pdist(stock.seen()), strict=True)
    ]
    everyone = list(itertools.product(PEOPLE, IDS))
    known = stock.table("known", "participant stimulus known", [(*it, 1) for it in everyone])
    placed = [
        (person, 1, name, *point[:2])
        for person in PEOPLE
        for name, point in zip(IDS, stock.seen(), strict=True)
    ]
    chosen = [(person, *rng.choice(IDS, 3, replace=False)) for person in PEOPLE * 40]
    cells = itertools.product(enumerate(PEOPLE), "xyz")
    scores = [(person, model, "gh"[n % 2], rng.random()) for (n, person), model in cells]
    seen = {person: rng.choice(IDS[:8], 4, replace=False) for person in PEOPLE}
    tested = [(who, it, int(it in seen[who]), rng.integers(1, 7)) for who, it in everyone]
    studied = [(who, it) for who in PEOPLE for it in seen[who]]
    answers = [(*it, rng.integers(2)) for it in everyone]
    return {
        "AverageRatings": [
            {"trials": [stock.table("rated", "participant a b rating rt", rated)]}
            | {"higher_is": "HIGHER_IS_DISSIMILAR", "min_rt": "200ms", "familiarity": [known]}
        ],
        "MergeArrangements": [
            {"trials": [stock.table("placed", "participant trial stimulus x y", placed)]}
        ],
        "CountTriplets": [
            {"trials": [stock.table("chosen", "participant head winner loser", chosen)]}
            | {"models": models, **FEW}
        ],
        "Anova": [
            {"tables": [stock.table("fits", "participant model group score", scores)]}
            | {"within": ["model"], "between": ["group"], "contrasts": ["model|group"]}
        ],
        "Memory": [
            {"trials": [stock.table("tested", "participant stimulus old response", tested)]}
            | {"studied": [stock.table("learned", "participant stimulus", studied)]}
            | {"sure_new": 1, "sure_old": 6, "old_from": 4, "models": models[:1]}
            | {"stimuli": listed, "numeric": ["age"]}
        ],
        "Accuracy": [{"trials": [stock.table("named", "participant stimulus correct", answers)]}],
    }


def for_eeg(stock):
    rng, people = stock.rng, axis("participant", PEOPLE)
    signals = rng.laplace(0, 1e-5, (4, 1500)) + rng.laplace(0, 1e-5, 1500)
    events = [(100 + 50 * trial, "ab"[trial % 2]) for trial in range(24)]
    continuous = put_recording(stock.server, signals, 100, events, types={"E4": "eog"})
    continuous = stock.keep("continuous", continuous["value"])
    facts = {"participant": np.repeat(PEOPLE[:2], 24), "condition": "xyz" * 16, "run": "12" * 24}
    trials = {"name": "trial", "size": 48, "attributes": [column(*it) for it in facts.items()]}
    channels = axis("channel", ["E1", "E2", "E3"], type=["eeg"] * 3, unit="VVV")
    cut = stock.array("cut", rng.normal(0, 1e-5, (48, 3, 6)), trials, channels, times(6))
    decoded = stock.made("decoded", "Decode", epochs=[cut], iterations=2)
    courses = stock.array("courses", rng.normal(0.55, 0.05, (6, 8)), people, times(8))
    squares = [times(4) | {"name": name} for name in ("train", "test")]
    squares = [stock.array(it, rng.normal(size=(6, 4, 4)), people, *squares) for it in ("m1", "m2")]
    conditions = sorted(CONDITIONS)
    neural = stock.rdms("neural", people, times(4), ids=conditions)
    mechanisms = ["fatigue", "sharpening", "none"]
    settings = [axis("setting", mechanisms, mechanism=mechanisms), axis("layer", ["low", "high"])]
    taught, fresh = (stock.rdms(it, *settings, ids=conditions) for it in ("taught", "fresh"))
    window = {"recordings": [continuous], "tmin": -0.1, "tmax": 0.2}
    return {
        "Preprocess": [
            window
            | {"high_pass": 1, "low_pass": 30, "notch": [25], "resample": 80, "events": ["x=a"]}
            | {"reference": ["average"], "baseline": "-0.1,0", "reject": ["900uV"]},
            {"recordings": [continuous], "ica": True, "remove_components": ["p1:1"]},
            {"epochs": [cut], "baseline": "start,0", "reject_flat": ["1nV"]},
        ],
        "Decode": [
            {"epochs": [cut], "iterations": 2, "contrasts": ["x vs y"]},
            {"epochs": [cut], "iterations": 2, "folds": 2, "cross_temporal": True}
            | {"classifier": "CLASSIFIER_KIND_LDA"},
        ],
        "ComputeNeuralRdms": [{"epochs": [cut]}, {"accuracies": decoded}],
        "Correlate": [{"data": neural, "models": [stock.rdms("guess", ids=conditions)]}],
        "TestSuppression": [
            {"data": neural, "trained": taught, "untrained": fresh, "permutations": 20}
        ],
        "ClusterTest": [
            {"maps": [courses], "chance": 0.5},
            {"maps": squares[:1], "against": squares[1:], "method": "CLUSTER_METHOD_TFCE"},
        ],
    }


def for_networks(stock):
    server, folder = stock.server, stock.folder
    paths = save_photos(folder / "squares", [(16, 16)] * 6, stock.rng)
    squares = stock.images("squares", paths, subfolder="xy" * 3)
    for number in range(2):
        draw_faces(stock.rng, 64, 64, [(32, 32, 48, 0)]).save(folder / f"{number}.png")
    portraits = stock.images("portraits", [folder / "0.png", folder / "1.png"])
    add_mtcnn(server)
    found = stock.made("found", "DetectFaces", stimuli=portraits)
    clip = stock.keep("both", model_input(server, TinyClip().save(folder / "clip"))["value"])
    vit = stock.keep("vit", model_input(server, TinyTransformer().save(folder / "vit"))["value"])
    words = {"ids": IDS[:3], "attributes": [column("text", ["a cat", "a dog", "an owl"])]}
    words = stock.keep("words", {"stimulus_set": words})
    said = stock.table("said", "image caption", itertools.product(IDS[:2], ["cat", "dog", "owl"]))
    pixels, shown = {"name": "pixels"}, {"stimuli": squares, "model": vit}
    return {
        "Embed": [
            {"stimuli": squares, "model": pixels},
            {"stimuli": words, "model": clip, "prefix": "so "},
            {"stimuli": portraits, "model": vit, "align": "ALIGNMENT_BOX", "layers": ["cls"]},
        ],
        "MakeThumbnails": [{"stimuli": squares, "size": 8}],
        "Scramble": [{"stimuli": squares, "mask": stock.images("stencil", paths[:1])}],
        "DetectFaces": [{"stimuli": portraits, "thresholds": [0.6, 0.7, 0.7]}],
        "AlignFaces": [
            {"stimuli": portraits, "face_size": 16},
            {"stimuli": portraits, "face_size": 16, "landmarks": found, "align": "ALIGNMENT_FFHQ"},
        ],
        "ChooseCaptions": [{"captions": said, "model": clip}],
        "ScreenFamiliarity": [{"stimuli": squares, "model": clip, "distractors": ["owl"]}],
        "FineTune": [shown | {"epochs": 1, "keep_epochs": [1], "train_from": "block3"}],
        "PullModel": [{"model": pixels}],
        "AddModel": [
            {"name": "added", "model": vit, "size": 32, "mean": [0.5], "deviation": [0.2]}
        ],
        "ListLayers": [{"model": vit}],
        "ComputeLayerRdms": [shown | {"layers": ["cls", "block1"]}],
        "ComputeLayerSuppressionRdms": [shown | {"layers": ["block1"]}],
        **for_faces(stock, squares, portraits),
    }


def for_faces(stock, squares, portraits):
    path = stock.folder / "painter.pt"
    save_generator(path, random_generator(side=16, units=8, depth=1, channels=(8, 8, 8)))
    painter = bare_model(stock.server, path, "stylegan2")
    drawing = {"generator": stock.made("painter", "AddModel", model=painter)}
    codes = stock.made("codes", "SampleLatents", **drawing, samples=30)
    few = stock.made("few", "SampleLatents", **drawing, samples=3)
    drawn = stock.made("drawn", "SynthesiseFaces", **drawing, latents=codes)
    seeing = {"model": {"name": "pixels"}, "size": 4}
    looks = stock.made("looks", "Embed", stimuli=drawn, **seeing)
    pairs = {"features": looks, "latents": codes}
    mapping = {"mapper": stock.made("fitted", "FitMapper", **pairs, **TRAINING)}
    return {
        "SampleLatents": [drawing | {"samples": 3}],
        "SynthesiseFaces": [drawing | {"latents": few}],
        "ProjectFaces": [drawing | {"stimuli": squares, "steps": 1}],
        "InvertFaces": [drawing | {"stimuli": portraits, "steps": 1, "face_size": 16}],
        "FitMapper": [pairs | TRAINING],
        "MapFeatures": [mapping | {"features": looks, "temperature": 0.5}],
        "ScoreLatents": [mapping | pairs],
        "TrainMapper": [drawing | seeing | TRAINING | {"samples": 20}],
        "GenerateFaces": [mapping | {"stimuli": squares}, drawing | {"latents": few}],
        "CheckMapper": [mapping | {"samples": 5, "permutations": 100}],
    }


def for_store(stock):
    server, rng = stock.server, stock.rng
    sheet = stock.file("sheet.csv", b"id,age\na1,1\na2,3\na3,4\n")
    matrix = stock.file("matrix.csv", b",a1,a2,a3\na1,0,1,2\na2,1,0,3\na3,2,3,0\n")
    cube = stock.file("cube.npy", npy(rng.normal(size=(4, 3, 5))))
    strip = stock.file("strip.npy", npy(rng.normal(size=(3, 50))))
    block = stock.features("block", axis("stimulus", IDS))
    stock.rdms("doomed")
    eeg = {"rate": 100, "unit": "uV"}
    onsets = stock.table("onsets", "onset name", [(0.1, "a"), (0.2, "b")])
    study = "data: people\nmodels: {A: {rdm: first}, B: {attribute: age, stimuli: ages.csv}}\n"
    study += "evaluate: {resamples: 10, permutations: 20}"
    ages = "id,age\n" + "".join(f"{name},{rng.random()}\n" for name in IDS)
    uploads = [{"path": "ages.csv", "files": [stock.file("ages.csv", ages.encode())]}]
    job = {"name": server.call("ComputeRdm", features=block).name}
    token = {"holder": "someone", "grants": [{"project": "other", "role": "ROLE_READER"}]}
    held = {"project": "default", "digests": bytes.fromhex(sheet.chunks[0].digest)}
    quota = {"project": "other", "storage_bytes": {"most": 10**9}, "jobs": {"none": True}}
    without_fields = """GetServer GetCaller GetProject CollectGarbage RemoveUnnamed CheckStore
        StopServer ListItems ListModels ListTokens ListProjects ListOperations"""
    return {name: [{}] for name in without_fields.split()} | {
        "Import": [
            {"content": "CONTENT_TABLE", "files": [sheet]},
            {"content": "CONTENT_RDMS", "files": [matrix]},
            {"content": "CONTENT_FEATURES", "files": [strip]},
            {"content": "CONTENT_EPOCHS", "files": [cube], "axes": "trial,channel,time", "tmin": 0}
            | eeg,
            {"content": "CONTENT_RECORDING", "files": [strip], "axes": "channel,time"}
            | {"events": onsets, **eeg},
        ],
        "Export": [{"data": block, "format": each} for each in ("csv", "npy")]
        + [{"data": {"name": "people"}, "format": "xlsx"}, {"data": onsets, "format": "tsv"}],
        "ReadArray": [{"array": block, "slices": [{"dimension": "unit", "start": 1, "stop": 3}]}],
        "CreateItem": [{"name": "created", "data": block}],
        "GetItem": [{"name": "block@1"}],
        "DeleteItem": [{"name": "doomed"}],
        "FindMissingChunks": [{"chunks": sheet.chunks}],
        "UploadChunks": [[{"content": b"bytes"}]],
        "CheckStudy": [{"study": study}],
        "RunStudy": [{"study": study, "uploads": uploads}],
        "GetOperation": [job],
        "WaitOperation": [job | {"timeout": {"seconds": 1}}],
        "CancelOperation": [job],
        "CreateToken": [token | {"ttl": {"seconds": 60}}],
        "RevokeToken": [{"id": server.call("CreateToken", **token).token.id}],
        "ListAuditEvents": [{"start_time": {"seconds": 1}}],
        "SetQuota": [quota],
        "BackUpStore": [{"held": [held]}],
    }


def restore_stream(server):
    """A backup of a store that holds one file."""
    file = {"path": "one", "chunks": server.upload(b"one")}
    server.call("CreateItem", name="one", data={"value": {"file": file}})
    parts = list(server.call("BackUpStore"))
    (chunk,) = (part.chunk for part in parts if part.HasField("chunk"))
    database = b"".join(part.database for part in parts)
    return [{"header": {}}, {"database": database}, {"chunk": chunk}]


def valid_requests(server, folder):
    """{RPC: [its fields]}, for a server that is still empty. A stream is a list of fields."""
    requests = {"RestoreStore": [restore_stream(server)]}
    stock = Stock(server, folder)
    for family in (for_rdms, for_eeg, for_networks, for_store):
        requests |= family(stock)
    return requests
