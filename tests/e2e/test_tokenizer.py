"""Tokenizers made here, against plain references and figures from Hugging Face's tokenizers."""

import hashlib
import itertools
import json
import random

import pytest

from tests.support.tokens import draw_texts, peer_ids, run_tokenize, tokenize

BYTES = [chr(point) for point in [*range(33, 127), *range(161, 173), *range(174, 324)]]
MERGES = [("t", "h"), ("Ġ", "th"), ("Ġ", "Ġ"), ("o", "g"), ("d", "og"), ("a", "a"), ("aa", "aa")]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
CLIP_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"


def numbered(tokens):
    return {token: place for place, token in enumerate(dict.fromkeys(tokens))}


def added(content, lstrip=False, normalized=False):
    flags = {"single_word": False, "rstrip": False, "special": True}
    return {"id": 0, "content": content, "lstrip": lstrip, "normalized": normalized} | flags


def bpe(characters, merges, **options):
    vocabulary = numbered([*characters, *map("".join, merges)])
    return {"type": "BPE", "vocab": vocabulary, "merges": merges} | options


def bert():
    letters = [chr(point) for point in [*range(33, 0x460), *range(0x1100, 0x1200)]]
    pieces = ["[UNK]", "[CLS]", "[SEP]", "the", "dog", "##ffable", "你", *letters]
    flags = {"clean_text": True, "handle_chinese_chars": True, "lowercase": True}
    return {
        "added_tokens": [added("[CLS]"), added("[MASK]"), added("<UNK>", normalized=True)],
        "normalizer": {"type": "BertNormalizer", "strip_accents": None} | flags,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "vocab": numbered(pieces + ["##" + letter for letter in letters]),
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def gpt2():
    return {
        "added_tokens": [added("<|endoftext|>"), added("<mask>", lstrip=True)],
        "pre_tokenizer": BYTE_LEVEL,
        "model": bpe(BYTES, MERGES) | {"merges": [" ".join(pair) for pair in MERGES]},
    }


def clip():
    spaces = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}
    words = {"type": "Split", "pattern": {"Regex": CLIP_WORDS}, "behavior": "Removed"}
    characters = BYTES + [byte + "</w>" for byte in BYTES]
    return {
        "added_tokens": [added("<|startoftext|>", normalized=True)],
        "normalizer": {
            "type": "Sequence",
            "normalizers": [{"type": "NFC"}, spaces, {"type": "Lowercase"}],
        },
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [words | {"invert": True}, BYTE_LEVEL],
        },
        "model": bpe(characters, [*MERGES, ("th", "e</w>")], end_of_word_suffix="</w>"),
    }


def saved(file, folder):
    path = folder / "tokenizer.json"
    path.write_text(file if isinstance(file, str) else json.dumps(file))
    return path


def digest(ids):
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:16]


@pytest.mark.parametrize("make", [bert, gpt2, clip])
def test_awkward_texts_give_the_peers_ids(make, peer, tmp_path):
    path, texts = saved(make(), tmp_path), draw_texts(2000, seed=0)
    ours = [tokens.ids for tokens in tokenize(path, texts)]
    assert digest(ours) == peer(lambda: digest(peer_ids(path, texts)))


def merge_plainly(word, merges):
    symbols = list(word)
    while found := [
        (merges.index(pair), at)
        for at, pair in enumerate(itertools.pairwise(symbols))
        if pair in merges
    ]:
        at = min(found)[1]
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
    return symbols


def test_merges_apply_by_rank_and_then_from_the_left(tmp_path):
    rng = random.Random(5)
    tokens, merges = list("abc"), []
    while len(merges) < 40:
        pair = rng.choice(tokens), rng.choice(tokens)
        if "".join(pair) not in tokens and len("".join(pair)) < 6:
            merges.append(pair)
            tokens.append("".join(pair))
    words = ["".join(rng.choices("abc", k=rng.randrange(1, 60))) for _ in range(300)]
    ours = tokenize(saved({"model": bpe("abc", merges)}, tmp_path), words)
    expected = [merge_plainly(word, merges) for word in words]
    assert [[tokens[id] for id in each.ids] for each in ours] == expected


def test_cut_text_keeps_its_frame_and_counts(tmp_path):
    [tokens] = tokenize(saved(bert(), tmp_path), ["The 😀 dog 😀 the dog"], most=5)
    assert tokens == (8, 2, [1, 3, 0, 4, 2])


@pytest.mark.parametrize("make", [bert, gpt2, clip])
def test_runs_of_a_megabyte_end(make, tmp_path):
    # Any step that took quadratic time would outlast the helper's timeout.
    texts = ["a" * 10**6, " " * 10**6 + "a", "e" + "\u0301\u0323" * 250_000]
    assert all(0 < len(each.ids) <= 9 for each in tokenize(saved(make(), tmp_path), texts, most=9))


def nested(depth):
    steps = '{"type":"Sequence","normalizers":[' * depth + "]}" * depth
    return f'{{"model": {json.dumps(bpe("a", []))}, "normalizer": {steps}}}'


def longest_word(length):
    return {"model": bert()["model"] | {"max_input_chars_per_word": length}}


REFUSED = {
    '"Unigram" is not implemented': {"model": {"type": "Unigram", "vocab": []}},
    '"Precompiled" is not implemented': bert() | {"normalizer": {"type": "Precompiled"}},
    '"Metaspace" is not implemented': bert() | {"pre_tokenizer": {"type": "Metaspace"}},
    '"byte_fallback" is not implemented': {"model": bpe("a", [], byte_fallback=True)},
    '"dropout" is not implemented': {"model": bpe("a", [], dropout=0.1)},
    '"(a+)+b" is not implemented': gpt2()
    | {"normalizer": {"type": "Replace", "pattern": {"Regex": "(a+)+b"}, "content": ""}},
    '"b", which its vocabulary lacks': {"model": bpe("a", [("a", "b")])},
    "id must be a whole number": {"model": bpe("a", []) | {"vocab": {"a": -1}}},
    "Is it truncated?": json.dumps(gpt2())[:-9],
    "Save the tokenizer again": {"model": bpe("a", []) | {"merges": [["a"]]}},
    "more than 16 steps": nested(20),
    "not a JSON object": nested(10**5),
    "at most 1000": longest_word(2**64 - 1),
    "max_input_chars_per_word": longest_word(1e19),
    "not negative": longest_word(-1),
}


@pytest.mark.parametrize("words", REFUSED)
def test_file_is_refused_with_the_reason(words, tmp_path):
    done = run_tokenize(saved(REFUSED[words], tmp_path), ["a"])
    assert done.returncode == 2 and words in done.stderr.decode()
