"""What a learned model says of itself, after it has been saved and opened again."""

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
