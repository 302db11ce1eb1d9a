"""Pulling models, from a mock hub. The cache's layout is that of huggingface_hub 2.9."""

import itertools
import json
import shutil
import time

import grpc
import numpy as np
import pytest

from tests.e2e.tiny_models import TinyTransformer, safetensors_bytes
from tests.support.embedding import embed, run_embed, save_photos, upload_images
from tests.support.hub import COMMIT, WEIGHTS, MockHub
from tests.support.server import JobError, Server, run_cli


@pytest.fixture
def photos(tmp_path):
    return save_photos(tmp_path / "photos", [(40, 30)], np.random.default_rng(3))


@pytest.fixture
def hub(tmp_path):
    mock = MockHub(TinyTransformer().save(tmp_path / "model"))
    yield mock
    mock.close()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hf/hub/models--lab--tiny"


@pytest.fixture
def new_server(tmp_path, hub):
    """Starts a server with an empty store. All of a test's share one Hugging Face cache."""
    homes = (tmp_path / f"home{index}" for index in itertools.count())
    settings = {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hf", "no_proxy": "127.0.0.1"}
    settings |= {"HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "HF_TOKEN": "", "HF_TOKEN_PATH": ""}
    return lambda **more: Server(next(homes), **(settings | more))


def failure(server, photos, model="lab/tiny"):
    with server, pytest.raises(JobError) as caught:
        run_embed(server, photos, model)
    return str(caught.value)


def test_pulled_model_equals_its_folder_and_is_pinned_to_one_commit(
    new_server, hub, photos, tmp_path
):
    with new_server() as server:
        result = run_embed(server, photos, "lab/tiny")
        from_folder = embed(server, photos, tmp_path / "model")[""]
        np.testing.assert_array_equal(server.read_array(result.outputs[0]), from_folder)
    assert f"lab/tiny (ViT, revision {COMMIT})" in result.methods
    first, *later = (path for _, path, _ in hub.requests if path != "/large")
    assert first == "/lab/tiny/resolve/main/config.json"
    assert {path.split("/")[4] for path in later} == {COMMIT}


def test_cache_has_the_standard_layout_and_serves_a_new_store(new_server, hub, photos, cache):
    with new_server() as server:
        first = embed(server, photos, "lab/tiny")[""]
    assert (cache / "refs/main").read_text() == COMMIT
    for name, body in hub.files.items():
        link = cache / "snapshots" / COMMIT / name
        assert (str(link.readlink()), link.read_bytes()) == (f"../../blobs/{hub.etag(name)}", body)
    hub.requests.clear()
    for offline in ("0", "1"):
        with new_server(HF_HUB_OFFLINE=offline) as server:
            np.testing.assert_array_equal(embed(server, photos, "lab/tiny")[""], first)
    assert hub.requests == []


def test_damaged_file_in_the_cache_is_named_and_the_remedy_works(new_server, hub, photos, cache):
    with new_server() as server:
        run_embed(server, photos, "lab/tiny")
    blob = cache / "blobs" / hub.etag(WEIGHTS)
    blob.write_bytes(blob.read_bytes()[:-4] + b"1234")
    assert f"is damaged. Delete {blob}" in failure(new_server(), photos)
    blob.unlink()
    with new_server() as server:
        assert run_embed(server, photos, "lab/tiny").outputs


@pytest.mark.parametrize("in_variable", [True, False])
def test_token_goes_to_the_hub_and_not_where_it_redirects(
    new_server, hub, photos, tmp_path, in_variable
):
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text("outranked" if in_variable else "made-up\n")
    with new_server(HF_TOKEN="made-up" if in_variable else "") as server:
        run_embed(server, photos, "lab/tiny")
    seen = {(path == "/large", token) for _, path, token in hub.requests}
    assert seen == {(False, "Bearer made-up"), (True, None)}


def test_offline_makes_no_request(new_server, hub, photos):
    assert "HF_HUB_OFFLINE" in failure(new_server(HF_HUB_OFFLINE=1), photos)
    assert hub.requests == []


def test_unknown_or_malformed_model_is_named(new_server, hub, photos):
    cases = {
        "lab/absent": 'no model "lab/absent"',
        "resnet-50": 'Did you mean "resnet50"?',
        "lab/..": '"lab/.."',
        "lab/tiny?a=b": '"lab/tiny?a=b"',
    }
    with new_server() as server:
        for model, words in cases.items():
            with pytest.raises(JobError) as caught:
                run_embed(server, photos, model)
            assert words in str(caught.value)
    assert [path for _, path, _ in hub.requests] == ["/lab/absent/resolve/main/config.json"]


@pytest.mark.parametrize(
    ("refusal", "words"),
    [((403, {"X-Error-Code": "GatedRepo"}), "is gated"), ((503, {}), "HTTP 503")],
)
def test_refusal_is_explained(new_server, hub, photos, refusal, words):
    hub.refusal = refusal
    assert words in failure(new_server(), photos)


@pytest.mark.parametrize("name", [WEIGHTS, "preprocessor_config.json"])
def test_missing_file_is_named_before_any_weights_are_fetched(new_server, hub, photos, name):
    del hub.files[name]
    assert f"has no {name}" in failure(new_server(), photos)
    assert not hub.sent_weights()


def test_commit_that_is_no_hash_never_becomes_a_path(new_server, hub, photos, cache):
    hub.commit = "../elsewhere"
    assert "no valid commit" in failure(new_server(), photos)
    assert not cache.exists()


BAD_DOWNLOADS = {
    "checksum": lambda request, body: request.reply(200, {}, body[::-1]),
    "bytes that the hub announced": lambda request, body: request.reply(200, {}, body + b"more"),
    "Cannot download": lambda request, body: request.reply(
        200, {"Content-Length": len(body)}, body[:99]
    ),
}


@pytest.mark.parametrize("words", BAD_DOWNLOADS)
def test_bad_download_is_not_kept_and_a_retry_succeeds(new_server, hub, photos, cache, words):
    good, hub.send_weights = hub.send_weights, BAD_DOWNLOADS[words]
    with new_server() as server:
        with pytest.raises(JobError, match=words):
            run_embed(server, photos, "lab/tiny")
        assert not list(cache.glob(f"blobs/{hub.etag(WEIGHTS)}*"))
        hub.send_weights = good
        assert run_embed(server, photos, "lab/tiny").outputs


def test_stalled_download_times_out(new_server, hub, photos):
    hub.send_weights = hub.stall
    assert "Timeout" in failure(new_server(HF_HUB_DOWNLOAD_TIMEOUT=1), photos)


def test_download_shows_progress_and_can_be_cancelled(new_server, hub, photos):
    hub.send_weights = hub.stall
    with new_server(HF_HUB_DOWNLOAD_TIMEOUT=600) as server:
        stimuli = upload_images(server, photos)
        operation = server.call("Embed", stimuli=stimuli, model={"name": "lab/tiny"})
        while ("GET", "/large", None) not in hub.requests:
            assert not server.call("GetOperation", name=operation.name).done
            time.sleep(0.01)
        metadata = server.call("GetOperation", name=operation.name).metadata
        assert b"Downloading lab/tiny" in metadata.value
        server.call("CancelOperation", name=operation.name)
        with pytest.raises(JobError) as caught:
            server.wait(operation)
    assert caught.value.code == grpc.StatusCode.CANCELLED


def test_model_beyond_the_quota_is_not_downloaded(new_server, hub, photos):
    server = new_server()
    server.cli("admin", "quota", "default", "--storage", len(hub.files[WEIGHTS]))
    assert "quota" in failure(server, photos)
    assert not hub.sent_weights()


def stored_names(server):
    return [item.name.split("/", 3)[-1] for item in server.call("ListItems").items]


def test_pull_stores_one_set_of_weights_with_the_cards_licence(new_server, hub):
    hub.files |= {"pytorch_model.bin": b"the same again", "tf_model.h5": b"and again"}
    hub.files["README.md"] = b"---\ntags:\n- vision\nlicense: cc-by-nc-4.0\n---\nlicense: mit\n"
    with new_server() as server:
        printed = server.cli("models", "pull", "lab/tiny", "--name", "mine").stdout
        assert "licence cc-by-nc-4.0" in printed
        assert stored_names(server) == ["lab/tiny", "mine"]
    assert hub.fetched() == {"config.json", "preprocessor_config.json", "README.md", WEIGHTS}


def test_shards_are_pulled_and_absent_files_are_marked(new_server, hub, photos, cache, tmp_path):
    tensors = TinyTransformer().tensors
    places = {name: f"part{index % 2}.safetensors" for index, name in enumerate(tensors)}
    del hub.files[WEIGHTS]
    hub.files["model.safetensors.index.json"] = json.dumps({"weight_map": places}).encode()
    for shard in set(places.values()):
        hub.files[shard] = safetensors_bytes({k: tensors[k] for k in places if places[k] == shard})
    with new_server() as server:
        whole = embed(server, photos, tmp_path / "model")[""]
        np.testing.assert_array_equal(embed(server, photos, "lab/tiny")[""], whole)
    assert (cache / ".no_exist" / COMMIT / WEIGHTS).is_file()
    hub.requests.clear()
    with new_server() as server:
        run_embed(server, photos, "lab/tiny")
    assert hub.requests == []


def test_what_cannot_be_run_is_refused_before_its_weights(new_server, hub):
    cases = {
        '"whisper", and Likeness implements only': {"model_type": "whisper"},
        '"convnext_tiny", and Likeness implements only': {"architecture": "convnext_tiny"},
        "has no tokenizer.json": {"model_type": "bert"},
    }
    with new_server() as server:
        for index, (words, config) in enumerate(cases.items()):
            hub.commit, hub.files["config.json"] = str(index) * 40, json.dumps(config).encode()
            assert words in server.cli("models", "pull", "lab/tiny", status=2).stderr
        assert stored_names(server) == []
    assert hub.fetched() == {"config.json"}


def test_untrained_run_and_list_of_layers_fetch_and_store_no_weights(new_server, hub, photos):
    with new_server() as server:
        untrained = embed(server, photos, "lab/tiny", untrained=True)[""]
        assert "block1" in server.cli("models", "ls", "lab/tiny").stdout
        assert not hub.sent_weights() and stored_names(server) == []
        assert not np.allclose(embed(server, photos, "lab/tiny")[""], untrained)
        assert stored_names(server) == ["lab/tiny"]
        again = embed(server, photos, "lab/tiny", untrained=True)[""]
    np.testing.assert_array_equal(again, untrained)


def test_whole_cache_serves_while_the_hub_is_down_or_refuses(new_server, hub, photos, cache):
    """A snapshot of `hf download` has no marks, so only the hub can tell that it is whole."""
    hub.files["processor_config.json"] = b'{"image_processor": %s}' % hub.files.pop(
        "preprocessor_config.json"
    )
    with new_server() as server:
        run_embed(server, photos, "lab/tiny")
    (cache / ".no_exist" / COMMIT / "preprocessor_config.json").unlink()
    for refusal in (503, {}), (401, {"X-Error-Code": "GatedRepo"}):
        hub.refusal = refusal
        with new_server() as server:
            assert run_embed(server, photos, "lab/tiny").outputs


def test_sentence_model_that_transformers_cached_gets_its_pooling(new_server, hub, cache):
    """The files are no network, so the pull ends by refusing them."""
    left_by_transformers = {"config.json": b'{"model_type": "bert"}', "tokenizer.json": b"{}"}
    left_by_transformers |= {"tokenizer_config.json": b"{}", WEIGHTS: hub.files[WEIGHTS]}
    snapshot = cache / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    for name, body in left_by_transformers.items():
        (snapshot / name).write_bytes(body)
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text(COMMIT)
    modules = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
    own = {"modules.json": json.dumps(modules).encode(), "1_Pooling/config.json": b'{"a": 1}'}
    hub.files = left_by_transformers | own

    with new_server(HF_HUB_OFFLINE=1) as server, pytest.raises(JobError, match="only a part"):
        server.run("PullModel", model={"name": "lab/tiny"})
    with new_server() as server, pytest.raises(JobError):
        server.run("PullModel", model={"name": "lab/tiny"})
    assert hub.fetched() == set(own)
    assert (snapshot / "1_Pooling/config.json").read_bytes() == own["1_Pooling/config.json"]


def pull(server):
    with server:
        return server.run("PullModel", model={"name": "lab/tiny"}).outputs[0].digest


def test_blob_that_repositories_share_is_checked_by_its_etag(new_server, hub, cache):
    pulled = pull(new_server())
    blob, shared = cache / "blobs" / hub.etag(WEIGHTS), cache.parent / "blobs/ab" / ("ab" * 32)
    shared.parent.mkdir(parents=True)
    blob.rename(shared)
    blob.symlink_to(f"../../blobs/ab/{shared.name}")
    assert pull(new_server(HF_HUB_OFFLINE=1)) == pulled
    shared.write_bytes(shared.read_bytes()[:-4] + b"1234")
    with pytest.raises(JobError, match=f"Delete {shared}"):
        pull(new_server())
    shared.unlink()
    assert pull(new_server()) == pulled


def list_files(cache, names):
    (cache / "trees").mkdir(exist_ok=True)
    tree = {"format_version": 1, "files": {name: {"size": 1, "blob_id": ""} for name in names}}
    (cache / "trees" / f"{COMMIT}.json").write_text(json.dumps(tree))


def test_list_of_a_commits_files_stands_for_marks_of_absence(new_server, hub, cache):
    hub.files["processor_config.json"] = b'{"image_processor": %s}' % hub.files.pop(
        "preprocessor_config.json"
    )
    pulled = pull(new_server())
    shutil.rmtree(cache / ".no_exist")
    list_files(cache, hub.files)
    hub.requests.clear()
    assert (pull(new_server()), hub.requests) == (pulled, [])


@pytest.mark.parametrize("listed", [True, False])
def test_cached_card_does_not_hide_that_the_pooling_is_missing(new_server, cache, listed):
    files = {"config.json": '{"model_type": "bert"}', "tokenizer.json": "{}", WEIGHTS: ""}
    files["README.md"] = "" if listed else "---\nlibrary_name: sentence-transformers\n---\n"
    for folder, texts in {"refs": {"main": COMMIT}, f"snapshots/{COMMIT}": files}.items():
        (cache / folder).mkdir(parents=True)
        for name, text in texts.items():
            (cache / folder / name).write_text(text)
    if listed:
        list_files(cache, [*files, "modules.json"])
    with pytest.raises(JobError, match="lacks modules.json" if listed else "declares its pooling"):
        pull(new_server(HF_HUB_OFFLINE=1))


def test_repository_with_sha256_commits_is_pulled(new_server, hub, cache):
    hub.commit = "c" * 64
    pulled = pull(new_server())
    assert (cache / "refs/main").read_text() == hub.commit
    assert pull(new_server(HF_HUB_OFFLINE=1)) == pulled


def test_fault_of_the_file_server_is_no_absent_file(new_server, hub, cache):
    good = hub.send_weights
    hub.send_weights = lambda request, body: request.reply(404, {})
    with pytest.raises(JobError, match=f"HTTP 404 for {WEIGHTS}.*Try again"):
        pull(new_server())
    assert not (cache / ".no_exist" / COMMIT / WEIGHTS).exists()
    hub.send_weights = good
    pull(new_server())
    assert ("HEAD", "/large", None) not in hub.requests


def test_bare_404_of_a_mirror_is_not_remembered(new_server, hub):
    hub.absence, weights = {}, hub.files.pop(WEIGHTS)
    with pytest.raises(JobError, match=f"has no {WEIGHTS}"):
        pull(new_server())
    hub.files[WEIGHTS] = weights
    assert pull(new_server())


def test_broken_download_goes_on_where_it_broke(new_server, hub, cache):
    starts = []

    def send_a_third(request, body):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        starts.append(start)
        headers = {"Content-Length": len(body) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        request.reply(206 if start else 200, headers, body[start : start + third])

    third, hub.send_weights = len(hub.files[WEIGHTS]) // 3 + 1, send_a_third
    pull(new_server())
    assert starts == [0, third, 2 * third]
    assert (cache / "snapshots" / COMMIT / WEIGHTS).read_bytes() == hub.files[WEIGHTS]


def test_expired_token_keeps_no_public_model_away(new_server, hub):
    hub.expired = "Bearer old"
    assert pull(new_server(HUGGING_FACE_HUB_TOKEN="old"))
    assert hub.requests[0][2] == hub.expired


def test_shared_cache_stays_open_to_the_group_and_keeps_others_downloads(new_server, hub, cache):
    cache.parent.mkdir(parents=True)
    cache.parent.chmod(0o2770)
    pull(new_server())
    modes = {(path.is_dir(), path.stat().st_mode & 0o7777) for path in cache.parent.rglob("*")}
    assert modes == {(True, 0o2770), (False, 0o660)}

    theirs = cache / "blobs" / f"{hub.etag(WEIGHTS)}.incomplete"
    theirs.with_suffix("").rename(theirs)
    pull(new_server())
    assert theirs.exists()


def test_new_cache_is_private_and_variables_in_its_path_are_filled_in(new_server, tmp_path):
    pull(new_server(HF_HUB_CACHE=f"{tmp_path}/$A/${{B}}s/$UNSET_C", A="a", B="b"))
    assert (tmp_path / "a/bs/$UNSET_C/models--lab--tiny/refs/main").read_text() == COMMIT
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "a").rglob("*"))


def test_relative_cache_is_the_same_folder_to_a_server_in_the_background(new_server, tmp_path):
    pull(server := new_server())
    settings = {"HF_HOME": "hf", "HF_HUB_OFFLINE": "1", "LIKENESS_HOME": "another"}
    environment = server.environment | settings
    try:
        run_cli(environment, "models", "pull", "lab/tiny", cwd=tmp_path)
    finally:
        run_cli(environment, "stop", cwd=tmp_path)
