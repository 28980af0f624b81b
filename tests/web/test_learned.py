"""What a learned model says of itself, after it has been saved and opened again."""

import numpy as np
import pytest
from scipy.stats import beta

import sumout


def test_intervals_and_accuracy_last_until_an_edit(serve):
    rows, shape = (
        {"Coin": ["H"] * 30 + ["T"] * 20, "Size": [x / 7 for x in range(50)]},
        sumout.Graph(nodes=["Coin", "Size"]),
    )
    first = sumout.fit(shape, rows, numeric="continuous")
    api = serve(sumout.with_held_out(sumout.fit(first, rows, prior=2), rows, first, prior=2))

    def accuracy():
        return api.get("/api/models/main/accuracy").json()

    found = api.ask("interval", target="Coin")
    assert (found["rows"], found["bounds"]["H"]) == (50, pytest.approx(beta(31, 21).interval(0.95), abs=0.015))
    assert api.ask("interval", target="Size")["bounds"]["mean"] == pytest.approx((2.91, 4.09), abs=0.08)
    api.edit("rename_node", node="Coin", name="Toss")
    assert accuracy()["variables"]["Toss"]["accuracy"] == pytest.approx(0.6)
    api.edit("remove_node", node="Size")
    assert (accuracy()["outdated"], accuracy()["variables"]) == (True, {})
    assert api.ask("interval", target="Toss")["lack"] == "edited"
    api.ask("undo")
    assert (accuracy()["outdated"], list(accuracy()["variables"])) == (False, ["Toss", "Size"])


def test_a_model_that_was_not_learned_has_neither(serve):
    api = serve("asia")
    assert api.ask("interval", target="Cancer") == {"bounds": None, "lack": "counts", "rows": 0}
    assert api.get("/api/models/main/accuracy").json()["variables"] == {}


def test_the_interval_of_an_effect_pairs_its_draws(serve):
    """Z moves Y much and X little, so the doubt about Z's rate is common to both settings and drops out."""
    counts = {(z, x): (100, 3 + 90 * z + 3 * x) for z in (0, 1) for x in (0, 1)}  # rows, and those with Y = 1
    rows = [(z, x, int(at < ones)) for (z, x), (n, ones) in counts.items() for at in range(n)]
    table = dict(zip("ZXY", np.array(rows).T.astype(str).tolist(), strict=True))
    net = sumout.fit(sumout.Graph([("Z", "Y"), ("X", "Y")]), table)
    found = serve(net).ask("interval", target="Y", do={"X": "1"}, minus={"do": {"X": "0"}})["bounds"]["1"]

    rng = np.random.default_rng(0)
    y = {cell: rng.beta(ones, n - ones, 10**5) for cell, (n, ones) in counts.items()}
    z = rng.beta(200, 200, 10**5)
    change = z * (y[1, 1] - y[1, 0]) + (1 - z) * (y[0, 1] - y[0, 0])
    assert found == pytest.approx(np.quantile(change, [0.025, 0.975]), abs=0.01)
