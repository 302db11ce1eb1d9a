"""Networks for texts, against the NumPy passes of tiny_text_models.py and against real ratings."""

import csv
import itertools
import json

import grpc
import numpy as np
import pytest

from tests.e2e.tiny_models import safetensors_bytes
from tests.e2e.tiny_text_models import (
    MODELS,
    POOLINGS,
    POSITIONS,
    WIDTH,
    Bert,
    Clip,
    Gpt2,
    GptNeo,
    Mpnet,
    OpenClip,
    PooledBert,
    Roberta,
    draw_sentences,
)
from tests.support.embedding import relative_error
from tests.support.refusals import refused
from tests.support.server import Server
from tests.support.text_models import declare_modules, embed_texts, run_on_texts, write_json

ROUNDING = 2e-5
# Either side of a vector's width and of the window, and more than one batch.
LENGTHS = [1, 2, 13, 14, 15, 16, 17, 20, 21, 22, 31, 146, 140, 145, 99, 130, 5, 47, 3]
TEXTS = draw_sentences(np.random.default_rng(1), LENGTHS)
FEW = TEXTS[:4]
MEAN = {"pooling_mode_mean_tokens": True}


def refusal(server, folder, texts=FEW, code=grpc.StatusCode.INVALID_ARGUMENT):
    return refused(run_on_texts, server, texts, folder, code=code)


@pytest.mark.parametrize("kind", MODELS)
def test_every_layer_matches_numpy(server, tmp_path, kind):
    model = kind()
    expected = model.features(TEXTS)
    ours = embed_texts(server, TEXTS, model.save(tmp_path), layers=list(expected))
    assert list(ours) == list(expected)
    for layer in expected:
        assert relative_error(ours[layer], expected[layer]) < ROUNDING, layer


def test_portable_operations_match_numpy(tmp_path):
    with Server(tmp_path / "home", LIKENESS_DEVICE="cpu-portable") as portable:
        for kind in (Mpnet, GptNeo, OpenClip):
            model = kind()
            ours = embed_texts(portable, TEXTS, model.save(tmp_path / kind.__name__))[""]
            assert relative_error(ours, model.features(TEXTS)["embedding"]) < ROUNDING


@pytest.mark.parametrize("kind", [Mpnet, Gpt2, OpenClip])
def test_untrained_features_follow_the_seed_and_not_the_weights(server, tmp_path, kind):
    model = kind()
    folder = model.save(tmp_path / "first")
    model.tensors = {name: -values for name, values in model.tensors.items()}
    first, again, other = (
        embed_texts(server, FEW, each, untrained=True, seed=seed)[""]
        for each, seed in [(folder, 1), (model.save(tmp_path / "second"), 1), (folder, 2)]
    )
    np.testing.assert_array_equal(first, again)
    assert relative_error(first, other) > 0.5


def test_threads_neighbours_and_other_layers_change_no_bit(tmp_path):
    with (
        Server(tmp_path / "one", LIKENESS_THREADS=1) as one,
        Server(tmp_path / "three", LIKENESS_THREADS=3) as three,
    ):
        for kind in (PooledBert, GptNeo, Clip):
            folder = kind().save(tmp_path / kind.__name__)
            if kind is GptNeo:
                declare_modules(folder, {"pooling_mode": "weightedmean"}, ("Normalize", None))
            layers = ["all", "pooler"] if kind is PooledBert else ["all"]
            for layer, features in embed_texts(one, TEXTS, folder, layers=layers).items():
                alone = embed_texts(three, TEXTS[3:4], folder, layers=[layer])[""]
                others = embed_texts(three, TEXTS[:3:-1], folder, layers=[layer])[""]
                np.testing.assert_array_equal(np.vstack([alone, others[::-1]]), features[3:], layer)


def test_all_is_each_block_and_the_embedding(server, tmp_path):
    layers = embed_texts(server, FEW, Bert().save(tmp_path), layers=["all"])
    assert list(layers) == ["block1", "block2", "embedding"]


@pytest.mark.parametrize(
    ("config", "names"),
    [
        ({"pooling_mode_weightedmean_tokens": True}, "weighted_mean"),
        ({"pooling_mode_lasttoken": True, **MEAN, "pooling_mode_cls_token": True}, "cls mean last"),
        ({"pooling_mode": "max", **MEAN}, "max"),
        ({"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}, "root cls"),
        ({}, "mean"),
    ],
)
def test_pooling_is_the_one_that_the_files_declare(server, tmp_path, config, names):
    model = GptNeo()
    poolings = POOLINGS | {"root": lambda x: x.sum(0) / np.sqrt(len(x))}
    folder = declare_modules(model.save(tmp_path), config)
    ours = embed_texts(server, FEW, folder, layers=["block1", "embedding"])
    for layer, stage in {"block1": 1, "embedding": -1}.items():
        states = [model.states(text)[stage] for text in FEW]
        expected = [np.hstack([poolings[name](x) for name in names.split()]) for x in states]
        assert relative_error(ours[layer], expected) < ROUNDING


def test_dense_normalize_and_truncation_follow_in_turn(server, tmp_path):
    model = Bert()
    rng = np.random.default_rng(2)
    first = {"linear.weight": rng.normal(0, 0.2, (20, WIDTH)), "linear.bias": rng.normal(size=20)}
    second = {"linear.weight": rng.normal(size=(9, 20))}
    identity = {"activation_function": "torch.nn.modules.linear.Identity", "bias": False}
    declare_modules(
        model.save(tmp_path),
        MEAN,
        ("Dense", {"in_features": WIDTH, "out_features": 20}),
        ("Dense", {"in_features": 20, "out_features": 9} | identity),
        ("Normalize", None),
    )
    for index, tensors in enumerate([first, second], 2):
        (tmp_path / f"{index}_Dense/model.safetensors").write_bytes(safetensors_bytes(tensors))
    write_json(tmp_path / "config_sentence_transformers.json", {"truncate_dim": 6})
    x = np.tanh(model.features(FEW)["mean"] @ first["linear.weight"].T + first["linear.bias"])
    x = x @ second["linear.weight"].T
    result = run_on_texts(server, FEW, tmp_path)
    expected = x[:, :6] / np.linalg.norm(x, axis=1, keepdims=True)
    assert relative_error(server.read_array(result.outputs[0]), expected) < ROUNDING
    assert "unit length, cut to its first 6 units, as the model's own files" in result.methods


@pytest.mark.parametrize(("include_prompt", "first"), [(True, 0), (False, 3)])
def test_default_prompt_and_lower_case_come_before_the_tokenizer(
    server, tmp_path, include_prompt, first
):
    model = Bert()
    pooling = {"pooling_mode": "weightedmean", "include_prompt": include_prompt}
    declare_modules(model.save(tmp_path), pooling, do_lower_case=True)
    defaults = {"prompts": {"query": "w7 w8 ", "other": "w9 "}, "default_prompt_name": "query"}
    write_json(tmp_path / "config_sentence_transformers.json", defaults)
    states = [model.states("w7 w8 " + text)[-1][first:] for text in FEW]
    expected = [np.average(x, 0, first + 1 + np.arange(len(x))) for x in states]
    result = run_on_texts(server, [text.upper() for text in FEW], tmp_path)
    assert relative_error(server.read_array(result.outputs[0]), expected) < ROUNDING
    assert 'default prompt, "w7 w8 "' in result.methods


@pytest.mark.parametrize(("kind", "words"), [(Gpt2, "the mean token"), (GptNeo, "the last token")])
def test_methods_say_how_a_model_that_declares_nothing_was_pooled(server, tmp_path, kind, words):
    methods = run_on_texts(server, FEW, kind().save(tmp_path)).methods
    assert words in methods
    assert "declares no pooling" in methods


def test_context_is_the_least_that_files_and_positions_allow(server, tmp_path):
    model, texts = Roberta(), ["w1 w2 " * POSITIONS]
    model.save(tmp_path)
    write_json(tmp_path / "tokenizer_config.json", {"model_max_length": 10**30})
    assert f"at most {POSITIONS - 2} tokens" in refusal(server, tmp_path, texts)
    full = embed_texts(server, texts, tmp_path, truncate=True)[""]
    expected = model.features(["w1 w2 " * (POSITIONS // 2 - 2)])["embedding"]
    assert relative_error(full, expected) < ROUNDING
    write_json(tmp_path / "tokenizer_config.json", {"model_max_length": 40})
    assert "at most 40 tokens" in refusal(server, tmp_path, texts)
    declare_modules(tmp_path, MEAN, max_seq_length=60)
    assert "at most 60 tokens" in refusal(server, tmp_path, texts)


def test_clip_reads_a_text_at_its_first_end_token(server, tmp_path):
    ours = embed_texts(server, ["w1 w2 end w3", "w1 w2"], Clip().save(tmp_path))[""]
    np.testing.assert_array_equal(ours[0], ours[1])


def test_old_names_task_heads_and_stored_buffers_change_nothing(server, tmp_path):
    model = PooledBert()
    expected = embed_texts(server, FEW, model.save(tmp_path / "plain"))[""]
    model.tensors = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): values
        for name, values in model.tensors.items()
    }
    for name in ("cls.predictions.bias", "classifier.weight", "bert.embeddings.position_ids"):
        model.tensors[name] = np.ones(3)
    np.testing.assert_array_equal(embed_texts(server, FEW, model.save(tmp_path))[""], expected)


def edit(name, **options):
    def change(folder):
        path = folder / name
        write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | options)

    return change


def modules(pooling, *later, **transformer):
    return lambda folder: declare_modules(folder, pooling, *later, **transformer)


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        (Bert, edit("config.json", position_embedding_type="alibi"), '"alibi"'),
        (Bert, edit("config.json", is_decoder=True), "is_decoder"),
        (Bert, edit("config.json", hidden_act="silu"), '"silu"'),
        (Bert, edit("config.json", num_attention_heads=5), "must divide"),
        (Bert, edit("config.json", num_hidden_layers=1), "encoder.layer.1."),
        (Bert, edit("config.json", num_hidden_layers=3), "is missing"),
        (Roberta, edit("config.json", pad_token_id=POSITIONS), "max_position_embeddings"),
        (GptNeo, edit("config.json", attention_layers=["local"]), "each block"),
        (Bert, lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer.json"),
        (Bert, lambda folder: (folder / "modules.json").write_text('[{"pa'), "modules.json"),
        (Bert, modules(MEAN, ("LSTM", None)), 'Module 3 is "LSTM"'),
        (Bert, modules({"pooling_mode": "median"}), '"median"'),
        (Bert, modules(MEAN | {"pooling_mode_attention": True}), "pooling_mode_attention"),
        (Bert, modules(None), "1_Pooling/config.json"),
        (Bert, modules(MEAN, ("Dense", {"in_features": 5})), "in_features"),
        (Bert, modules(MEAN, ("Dense", {})), "2_Dense"),
        (Bert, modules(MEAN, transformer_task="fill-mask"), '"fill-mask"'),
    ],
)
def test_what_is_not_implemented_or_does_not_fit_is_named(server, tmp_path, kind, change, words):
    change(kind().save(tmp_path))
    assert words in refusal(server, tmp_path)


def test_token_that_the_network_lacks_is_refused(server, tmp_path):
    model = Gpt2()
    model.config = model.config | {"vocab_size": 10}
    model.tensors["wte.weight"] = model.tensors["wte.weight"][:10]
    assert "token 10, and its network has only 10" in refusal(
        server, model.save(tmp_path), ["w7", "w8"]
    )


def test_model_over_the_budget_is_refused_with_its_whole_size(tmp_path):
    folder = GptNeo().save(tmp_path / "model")
    write_json(folder / "config.json", {"model_type": "gpt_neo"})  # The defaults are the 1.3B's.
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="4GB") as small:
        assert "needs 5.26 GB" in refusal(small, folder, code=grpc.StatusCode.RESOURCE_EXHAUSTED)


def scores_by_peers(rows, words):
    """Each rater's rho-a on the pairs that they rated, with the network in float64."""
    from rsatoolbox.rdm.compare import compare_rho_a
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").double()
    vectors = dict(zip(words, model.encode(words, convert_to_tensor=True).numpy(), strict=True))
    distances = np.array([1 - vectors[row["V1"]] @ vectors[row["V2"]] for row in rows])
    raters = (name for name in rows[0] if name.startswith(("S_", "CB_")))
    ratings = (np.array([float(row[name] or "nan") for row in rows]) for name in raters)
    scores = [
        compare_rho_a(-rated[rated > 0], distances[rated > 0]).item()
        for rated in ratings
        if (rated > 0).any()
    ]
    return {"mean": np.mean(scores), "sem": np.std(scores, ddof=1) / np.sqrt(len(scores))}


@pytest.mark.parametrize("category", ["Emission", "Motion", "Perception"])
def test_minilm_is_scored_against_real_ratings_of_verbs(
    server, shared_data, peer, tmp_path, category
):
    ratings = shared_data / "bedny-verbs/datalong_CBSAMT.csv"
    with ratings.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["Category"] == category]
    words = sorted(set(itertools.chain(*((row["V1"], row["V2"]) for row in rows))))
    expected = peer(lambda: scores_by_peers(rows, words))

    (tmp_path / "verbs.csv").write_text("id,text\n" + "".join(f"{w},{w}\n" for w in words))
    for command in (
        "embed verbs.csv --model minilm --out features.npy",
        "rdm features.npy --distance cosine --out minilm.npy",
        f"ratings {ratings} --higher-is similar --where Category={category} --out people.npy",
        "evaluate --data people.npy --model minilm.npy --bootstrap none --out scores.csv",
    ):
        server.cli(*command.split(), cwd=tmp_path)
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as file:
        scores = next(csv.DictReader(file))
    for name, value in expected.items():
        assert float(scores[name]) == pytest.approx(value, abs=1e-4)
