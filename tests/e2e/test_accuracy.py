"""Each item's share of correct answers, on simulated participants."""

import numpy as np
from numpy.testing import assert_allclose

from tests.support.behaviour import put_table
from tests.support.designs import take
from tests.support.jobs import digests
from tests.support.peers import run_r
from tests.support.rdms import table
from tests.support.recognition import changed
from tests.support.refusals import refused


def test_accuracy_counts_unknown_stimuli_only_if_answered_correctly(server, peer):
    rng = np.random.default_rng(5)
    cells = [(p, s, t) for p in range(9) for s in "abcde" for t in ("matching", "recall")]
    rows = dict(
        zip(["participant", "item", "task"], map(np.array, zip(*cells, strict=True)), strict=True)
    )
    rows |= {"known": (rng.random(90) < 0.7) * 1, "correct": (rng.random(90) < 0.6) * 1.0}
    rows["correct"][[3, 40]] = np.nan
    rows = take(rows, rng.random(90) < 0.9)
    script = """
        share <- function(kept) aggregate(correct ~ item + task, rows[kept, ], mean)
        items <- share(rows$known == 1 | rows$correct == 1)
        list(accuracy = items$correct, accuracy_of_known = share(rows$known == 1)$correct,
             accuracy_of_all = share(TRUE)$correct,
             ci_lower = as.vector(tapply(items$correct, items$task,
                                         function(x) t.test(x)$conf.int[1])))"""
    expected = peer(lambda: run_r(script, rows=rows))
    result = server.run("Accuracy", trials=[put_table(rows)])
    assert_allclose(table(result)["ci_lower"], expected.pop("ci_lower"))
    for column, values in expected.items():
        assert_allclose(table(result, "items")[column], values)
    assert (
        table(result)["n_left_out"].sum() == ((rows["known"] == 0) & (rows["correct"] == 0)).sum()
    )
    assert "neither correct nor wrong: 2 trials" in " ".join(result.notes)
    blank = put_table(changed(rows, "known", 1, np.nan))
    assert 'row 2: the column "known"' in refused(server.run, "Accuracy", trials=[blank])
    rows["known"] = 1 * (rows["participant"] % 3 > np.char.equal(rows["item"], "a"))
    in_column = server.run("Accuracy", trials=[put_table(rows)])
    sheet = put_table({name: rows[name] for name in ("participant", "item", "known")}, "who")
    del rows["known"]
    in_table = server.run("Accuracy", trials=[put_table(rows)], familiarity=[sheet])
    assert digests(in_table) == digests(in_column)
