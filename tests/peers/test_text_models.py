"""Features from raw texts, against sentence-transformers, transformers and open_clip."""

import functools
from pathlib import Path

import huggingface_hub
import numpy as np
import open_clip
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers.processors import TemplateProcessing

from tests.support.embedding import relative_error
from tests.support.text_models import declare_modules, embed_texts

ROUNDING = 2e-4  # A cosine of 0.99999998.
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
GPT2, NEO = "openai-community/gpt2", "EleutherAI/gpt-neo-125m"
CLIP = "timm/vit_base_patch32_clip_224.openai"
TOKENIZERS = {"bert": MINILM, "distilbert": MINILM, "mpnet": MPNET, "gpt2": GPT2, "gpt_neo": GPT2}
TOKENIZERS |= {"roberta": "FacebookAI/roberta-base", "clip": CLIP, "clip_text_model": CLIP}

SHORT = [
    "sparkle",
    "A brown dog leaps over a fence, and doesn't look back.",
    "  Gödel's café in São Paulo: naïve, 3.5% ",
    "東京タワーと한국어 🙂👍🏽",
    "Two lines,\nand\ta tab <pad> here.",
]
# Over 256 tokens, which is GPT-Neo's window and MiniLM's context.
LONG = " ".join(f"On day {day} the {day * 37 % 101} sailors sang." for day in range(36))
TEXTS = [*SHORT, LONG]


def pooled(states):
    weights = torch.arange(1.0, len(states) + 1)
    return {
        "mean": states.mean(0),
        "weighted_mean": weights @ states / weights.sum(),
        "max": states.amax(0),
        "cls": states[0],
        "last": states[-1],
    }


@torch.inference_mode()
def transformers_layers(model, tokenizer, texts, most=None):
    """Every layer that does not depend on the model's own pooling."""
    stack = next(
        each for each in model.modules() if isinstance(each, torch.nn.ModuleList) and len(each)
    )
    states = []
    for block in stack:
        block.register_forward_hook(
            lambda _, __, out: states.append((out if torch.is_tensor(out) else out[0])[0])
        )
    one = "cls" if "bert" in model.config.model_type or hasattr(model, "pooler") else "last"
    rows = []
    for text in texts:
        states.clear()
        ids = tokenizer(text, truncation=bool(most), max_length=most, return_tensors="pt").input_ids
        output = model(ids)
        row = pooled(output.last_hidden_state[0])
        for index, state in enumerate(states, 1):
            row |= {f"block{index}_{name}": pooled(state)[name] for name in ("mean", one)}
        if getattr(model, "pooler", None):
            row["pooler"] = output.pooler_output[0]
        rows.append(row)
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}


def assert_layers(server, texts, model, expected):
    ours = embed_texts(server, texts, model, layers=[*expected, "all"], truncate=True)
    errors = {layer: relative_error(ours[layer], expected[layer]) for layer in expected}
    assert max(errors.values()) < ROUNDING, errors


def encode(model, texts):
    """One at a time, since GPT's tokenizers have no token to pad with."""
    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    return model.encode(texts, batch_size=1)


@pytest.mark.parametrize("source", [MINILM, "intfloat/e5-small-v2", MPNET, GPT2, NEO])
def test_real_weights_at_every_layer(server, source):
    model = SentenceTransformer(source)
    read = [("query: " if "/e5-" in source else "") + text for text in TEXTS]
    expected = {"embedding": encode(model, read)}
    expected |= transformers_layers(model[0].model, model.tokenizer, read, model.max_seq_length)
    assert_layers(server, TEXTS, source, expected)


@torch.inference_mode()
def test_real_clip_at_every_layer(server):
    model = open_clip.create_model(f"hf-hub:{CLIP}").eval()
    tokens = open_clip.get_tokenizer("ViT-B-32")(TEXTS)
    states = []
    for block in [*model.transformer.resblocks, model.ln_final]:
        block.register_forward_hook(lambda _, __, out: states.append(out))
    expected = {"embedding": model.encode_text(tokens)}
    for name, state in zip([*(f"block{i}" for i in range(1, 13)), "last"], states, strict=True):
        expected[name] = state[torch.arange(len(TEXTS)), tokens.argmax(1)]
    assert_layers(server, TEXTS, CLIP, expected)


@functools.cache
def tokenizer_for(model_type):
    return transformers.AutoTokenizer.from_pretrained(TOKENIZERS[model_type])


def save_random(name, folder, spread=0.2, **options):
    """Every weight is drawn, since fresh biases and norms would hide a mix-up."""
    kind = getattr(transformers, name)
    tokenizer = tokenizer_for(kind.config_class.model_type)
    torch.manual_seed(1)
    model = kind(kind.config_class(**options)).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(torch.randn_like(weight), alpha=spread)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


TINY = {"hidden_size": 40, "num_attention_heads": 4, "num_hidden_layers": 3}
NEO_BLOCKS = {"attention_types": [[["local"], 1], [["global", "local"], 1]], "window_size": 7}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("BertModel", {"intermediate_size": 50, "hidden_act": "relu"}),
        ("BertForPreTraining", {"intermediate_size": 50}),
        ("RobertaForSequenceClassification", {"intermediate_size": 50, "type_vocab_size": 1}),
        ("DistilBertForMaskedLM", {"hidden_dim": 50}),
        ("DistilBertForQuestionAnswering", {"hidden_dim": 50, "sinusoidal_pos_embds": True}),
        ("MPNetForMaskedLM", {"intermediate_size": 50}),
        ("GPT2Model", {"n_inner": 50, "scale_attn_weights": False}),
        ("GPT2LMHeadModel", {"tie_word_embeddings": False}),
        ("GPTNeoForCausalLM", NEO_BLOCKS),
        ("GPTNeoForSequenceClassification", NEO_BLOCKS | {"activation_function": "gelu"}),
    ],
)
def test_random_weights_at_every_layer(server, tmp_path, name, options):
    model, tokenizer = save_random(name, tmp_path, **TINY, **options)
    expected = transformers_layers(model.base_model, tokenizer, TEXTS)
    expected["embedding"] = encode(SentenceTransformer(str(tmp_path)), TEXTS)
    assert_layers(server, TEXTS, tmp_path, expected)


@pytest.mark.parametrize("name", ["CLIPModel", "CLIPTextModelWithProjection", "CLIPTextModel"])
@torch.inference_mode()
def test_clip_as_transformers_saves_it(server, tmp_path, name):
    options = TINY | {"intermediate_size": 50}
    if name == "CLIPModel":
        options = {"text_config": options | {"eos_token_id": 2}, "vision_config": options}
    model, tokenizer = save_random(name, tmp_path, **options, projection_dim=12)
    tower = getattr(model, "text_model", model)
    texts = [*TEXTS, "cut <|endoftext|> short"]
    tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    embedding = getattr(model, "text_projection", lambda x: x)(tower(**tokens).pooler_output)
    expected = transformers_layers(tower, tokenizer, texts, 77) | {"embedding": embedding}
    assert_layers(server, texts, tmp_path, expected)


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("name", ["BertModel", "GPT2Model"])
def test_modules_as_sentence_transformers_saves_them(server, tmp_path, name, include_prompt):
    save_random(name, tmp_path / "base", **TINY)
    model = SentenceTransformer(
        modules=[
            modules.Transformer(str(tmp_path / "base"), max_seq_length=33, do_lower_case=True),
            modules.Pooling(40, modules.Pooling.POOLING_MODES[::-1], include_prompt),
            modules.Dense(240, 30),
            modules.Dropout(),
            modules.Dense(30, 20, bias=False, activation_function=torch.nn.Identity()),
            modules.Normalize(),
        ],
        prompts={"describe": "A description of: "},
        default_prompt_name="describe",
        truncate_dim=15,
    )
    model.save(str(tmp_path / "saved"), create_model_card=False)
    # Not as loaded again: transformers rebuilds GPT-2's tokenizer without the saved lower-casing.
    expected = encode(model, TEXTS)
    assert_layers(server, TEXTS, tmp_path / "saved", {"embedding": expected})


def as_sgpt(folder, width):
    """With the modules that SGPT's model cards list."""
    pooling = {"word_embedding_dimension": width, "pooling_mode_weightedmean_tokens": True}
    return declare_modules(folder, pooling, max_seq_length=300, do_lower_case=False)


def test_sgpt_on_the_real_weights_of_gpt_neo_with_and_without_brackets(server, tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(Path(huggingface_hub.hf_hub_download(NEO, name)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(NEO)
    tokenizer.save_pretrained(tmp_path)
    assert len(tokenizer(LONG).input_ids) > 280
    model = SentenceTransformer(str(as_sgpt(tmp_path, 768)))
    assert_layers(server, TEXTS, tmp_path, {"embedding": encode(model, TEXTS)})

    # SGPT's "specb" models add the ids of the brackets to those of the text.
    (left,), (right,) = tokenizer(["{", "}"]).input_ids
    with torch.inference_mode():
        framed = (torch.tensor([[left, *ids, right]]) for ids in tokenizer(SHORT).input_ids)
        states = [model[0].model(ids).last_hidden_state[0] for ids in framed]
    # The recipe of docs/text-models.md.
    tokens = tokenizer.backend_tokenizer
    tokens.post_processor = TemplateProcessing("{ $A }", None, [("{", 90), ("}", 92)])
    tokens.save(str(tmp_path / "tokenizer.json"))
    expected = np.stack([pooled(each)["weighted_mean"] for each in states])
    assert_layers(server, SHORT, tmp_path, {"embedding": expected})


def test_sgpt_in_the_shapes_of_its_largest_size(server, tmp_path):
    blocks = {"num_layers": 2, "attention_types": [[["global", "local"], 1]]}
    model, tokenizer = save_random("GPTNeoModel", tmp_path, spread=0.005, **blocks)
    assert (model.config.hidden_size, model.config.num_heads) == (2048, 16)
    expected = transformers_layers(model, tokenizer, TEXTS, 300)
    expected["embedding"] = encode(SentenceTransformer(str(as_sgpt(tmp_path, 2048))), TEXTS)
    assert_layers(server, TEXTS, tmp_path, expected)
