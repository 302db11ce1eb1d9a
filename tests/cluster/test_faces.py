"""Face generation on a cluster's workers."""

from tests.support.cluster import Cluster
from tests.support.jobs import digests
from tests.support.server import until
from tests.support.stylegan import random_generator
from tests.support.synthesis import TINY, add_generator, save_generator

TRAINING = {"model": {"name": "pixels"}, "size": 8, "samples": 300, "keep_last": True}
TRAINING |= {"steps": 3000, "checkpoint_every": 500, "name": "mapper"}


def check(client, generator):
    options = {"mapper": {"name": "mapper"}, "generator": generator, "samples": 20}
    return digests(client.run("CheckMapper", **options))


def checkpoints(client):
    items = client.call("ListItems").items
    return sum(item.version for item in items if item.name.endswith("/mapper.checkpoint"))


def test_training_outlives_its_worker_and_gives_the_weights_of_a_laptop(server, tmp_path):
    checkpoint = save_generator(tmp_path / "g.pt", random_generator(**TINY))
    expected = server.run("TrainMapper", generator=add_generator(server, checkpoint), **TRAINING)
    workers = {"faces": 1, "embedding": 1, "statistics": 1, "studies": 1}
    flags = {"workers": workers, "worker_flags": ["--threads=1"]}
    with Cluster(tmp_path / "lab", "--worker-timeout=1", "--shard-time=0.05", **flags) as cluster:
        user, doomed = cluster.user("lab"), cluster.workers[0]
        generator = add_generator(user, checkpoint)
        operation = user.call("TrainMapper", generator=generator, **TRAINING)
        until(lambda: checkpoints(user) >= 3)
        doomed.kill()
        assert checkpoints(user) < 7
        cluster.add_worker("faces")

        assert digests(user.wait(operation)) == digests(expected)
        assert checkpoints(user) == 7  # At steps 0, 500 and so on, each once.
        assert check(user, generator) == check(server, generator)
