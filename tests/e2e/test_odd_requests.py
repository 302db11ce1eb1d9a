"""Every RPC, with one field at a time made empty, huge or inconsistent.

The changes come from the descriptors, so a new field needs no code here, and a new RPC only a
valid request. Each run tries a seeded few of them, and --soak tries all.
"""

import dataclasses
import itertools
import random
import re

import pytest

from tests.support.odd_requests import answers
from tests.support.odd_requests.answers import CODE, Fault, WatchedServer
from tests.support.odd_requests.changes import changes_of
from tests.support.odd_requests.valid import valid_requests
from tests.support.server import METHODS, message_class

NOT_SERVED = [
    name
    for name, method in METHODS.items()
    if method.containing_service.name == "WorkerService" or name == "DeleteOperation"
]
NEED_A_NEW_SERVER = ("StopServer", "RestoreStore")
SAMPLE = 8
# What looks like a fault and is none.
SOUND = [
    # In data, NaN is a missing value, and a store keeps any number.
    r"CreateItem .*array\.values: .*Nonsense",
    r"(AverageRatings|MergeArrangements|CountTriplets) \d, trials: .* in \['\w*:\[pair\]'\]",
    r"(Layout|Select) \d, stimuli: age .* in \[':age'\]",
    # The reference or the table's caption says that these are left empty.
    r"CountTriplets \d, permutations: 0: .* in \['models:p', 'models:p_corrected'\]",
    r"Preprocess .* unit all distinct: .* in \['components:eog_ratio'\]",
    # Beside a far larger set, all of the other's stimuli are one point, and their distances tie.
    r"ComputeDistances 1, .*scale changes \['nearest:known', 'known:n_known', 'known:share'\]",
    # Any word will do for these, and only the first column of a matrix can hold its ids.
    r"Import (\d, source|\d, files\.path|1, id_column): .*ignored",
]


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with WatchedServer(tmp_path_factory.mktemp("home")) as server:
        server.valid = valid_requests(server, tmp_path_factory.mktemp("files"))
        yield server


def judge(ask, requests, index, change, usual):
    """Raises a Fault unless the stream, with one of its requests changed, is answered well."""

    def changed(change):
        return [*requests[:index], change.applied_to(requests[index]), *requests[index + 1 :]]

    sent = changed(change)
    answer = ask(sent, change.large)
    if answer.code != CODE.OK:
        return answers.check_refusal(answer, change, sent[index])
    if change.nonsense:
        raise Fault("Nonsense was accepted.")
    if answer.result is not None:
        answers.check_result(answer, usual, change)
        if change.milder:
            milder = ask(changed(dataclasses.replace(change, value=change.milder)))
            answers.check_scale(answer, milder, usual)


@pytest.mark.parametrize("name", [name for name in METHODS if name not in NOT_SERVED])
def test_odd_field_is_refused_by_name_or_answered_soundly(watched, name, soak, tmp_path):
    homes = (tmp_path / str(number) for number in itertools.count())

    def ask(requests, large=False):
        if name not in NEED_A_NEW_SERVER:
            return watched.ask(name, requests, large)
        with WatchedServer(next(homes)) as server:
            return server.ask(name, requests, large)

    request_class, trials = message_class(METHODS[name].input_type.full_name), []
    assert name in watched.valid, "Give valid_requests a small request for this RPC."
    for way, fields in enumerate(watched.valid[name]):
        requests = [request_class(**it) for it in (fields if type(fields) is list else [fields])]
        usual = ask(requests)
        assert usual.code == CODE.OK, (way, usual.message)
        for index, request in enumerate(requests):
            changes = changes_of(request, watched, into_data=name == "CreateItem")
            trials += [(way, requests, index, change, usual) for change in changes]
    if not soak:
        trials = [trial for trial in trials if not trial[3].large]
        count = 1 if name in NEED_A_NEW_SERVER else SAMPLE
        trials = random.Random(name).sample(trials, min(count, len(trials)))
    faults = []
    for way, requests, index, change, usual in trials:
        try:
            judge(ask, requests, index, change, usual)
        except Fault as fault:
            faults.append(f"{name} {way}, {change}: {str(fault)[:300]}")
    faults = [fault for fault in faults if not re.match("|".join(SOUND), fault)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", NOT_SERVED)
def test_rpc_that_the_local_server_lacks_says_so(watched, name):
    request = message_class(METHODS[name].input_type.full_name)()
    assert watched.ask(name, [request]).code == CODE.UNIMPLEMENTED
