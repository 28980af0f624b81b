"""Where a save puts the nodes: only what the user placed changes, and it is written in the file's coordinates."""

import shutil

import numpy as np
import pytest

import sumout
from sumout import Discrete, Network

# Tighter than cards can stand, as GeNIe's nodes are.
GRID = {f"N{row}{column}": (100 + 80 * column, 100 + 40 * row) for row in range(4) for column in range(4)}


def network(positions):
    return Network([Discrete(name, {"no": 0.5, "yes": 0.5}, position=at) for name, at in positions.items()])


def places(api):
    return {node["name"]: tuple(node["at"]) for node in api.get("/api/models/main").json()["nodes"]}


def saved(api, name="model.json"):
    assert api.post("/api/models/main/save", params={"name": name, "confirm": True}).status_code == 200
    return {node.name: node.position for node in sumout.load(api.folder / name).all_nodes}


def between(positions, *names):
    return np.mean([positions[name] for name in names], axis=0).tolist()


def test_a_new_node_is_written_among_its_neighbours_and_those_that_gave_way_stay(serve):
    api = serve(network(GRID))
    before = places(api)
    api.edit("add_node", name="New", states=["a", "b"], at=between(before, "N11", "N22"))
    assert any(places(api)[name] != at for name, at in before.items())
    after = saved(api)
    assert after.pop("New") == pytest.approx(between(GRID, "N11", "N22"), abs=10)
    assert after == GRID


def test_a_moved_node_comes_back_where_it_was_left(serve, tmp_path):
    api = serve(network(GRID))
    page = places(api)
    api.edit("move", node="N00", at=(2 * np.array(page["N33"]) - page["N22"]).tolist())
    assert saved(api) == GRID | {"N00": (420, 260)}
    again = places(serve(tmp_path / "model.json"))
    assert between(again, "N00", "N22") == pytest.approx(again["N33"], abs=2)


def test_a_position_follows_a_rename_and_stays_when_its_card_gives_way(serve):
    api = serve(network(GRID))
    x, y = places(api)["N33"]
    api.edit("move", node="N33", at=[x + 300, y])
    moved = saved(api)["N33"]
    api.edit("rename_node", node="N33", name="Last")
    api.edit("rename_node", node="N00", name="First, whose long name makes its card grow")
    x, y = places(api)["Last"]
    api.edit("add_node", name="New", at=[x, y + 20])
    after = saved(api)
    assert (after["Last"], after["First, whose long name makes its card grow"]) == (moved, GRID["N00"])


def test_undo_takes_a_move_and_an_arrangement_back(serve):
    api = serve(network(GRID))
    api.edit("move", node="N11", at=[2000, 2000])
    api.edit("arrange")
    api.ask("undo"), api.ask("undo")
    assert saved(api) == GRID


@pytest.mark.parametrize("model", [sumout.example("asia"), network(GRID), network(dict.fromkeys("ABC", (0, 0)))])
def test_what_the_user_has_arranged_comes_back_as_it_was_left(serve, tmp_path, model):
    api = serve(model)
    if len(model) == len(GRID):
        api.edit("arrange")
    api.edit("move", node=model.variables[0], at=[-900, -700])
    api.edit("add_node", name="New", at=[1500, 40])
    left = places(api)
    saved(api)
    assert places(serve(tmp_path / "model.json")) == left


def test_a_node_added_to_a_file_without_positions_is_the_only_one_to_get_one(serve, tmp_path):
    api = serve(sumout.example("asia"))
    api.edit("add_node", name="New", at=[1500, 40])
    api.edit("add_arc", parent="Smoker", child="New")
    assert {name for name, at in saved(api).items() if at} == {"New"}
    assert places(serve(tmp_path / "model.json")) == places(api)


def test_adding_a_node_moves_none_of_those_that_a_file_has_heaped_up(serve):
    api = serve(network(heap := dict.fromkeys("ABC", (10, 10))))
    api.edit("add_node", name="New", at=[500, 40])
    assert saved(api).items() > heap.items()


def test_nodes_stay_on_the_canvas_of_another_tool_and_in_their_order(serve):
    api = serve(network(GRID))
    api.edit("move", node="N11", at=[-3000, -3000])
    api.edit("move", node="N22", at=[-1000, -1000])
    assert max(saved(api)["N11"]) < 0
    after = saved(api, "model.xdsl")
    assert all(0 < after["N11"][axis] < after["N22"][axis] < GRID["N00"][axis] for axis in (0, 1))
    assert after | {name: GRID[name] for name in ("N11", "N22")} == GRID


def test_a_whole_arrangement_is_shifted_onto_the_canvas(serve):
    api = serve("flu")
    api.edit("move", node="Nose", at=[-900, -700])
    after, page = saved(api, "flu.net"), places(api)
    assert min(map(min, after.values())) > 0
    assert len({tuple(np.subtract(after[name], page[name])) for name in page}) == 1


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_a_file_keeps_its_unit(serve, unit):
    stored = {name: (x * unit, y * unit) for name, (x, y) in GRID.items()}
    api = serve(network(stored))
    api.edit("move", node="N00", at=between(places(api), "N11", "N22"))
    assert saved(api)["N00"] == pytest.approx(between(stored, "N11", "N22"), rel=0.05)


def test_a_file_whose_y_grows_upwards_is_shown_and_written_the_right_way_up(serve, data, tmp_path):
    api = serve(shutil.copy(data / "formats/net/hugin-chest-clinic.net", tmp_path / "clinic.net"))
    before, page = saved(api, "clinic.net"), places(api)
    assert before["S"][1] > before["D"][1]
    assert page["S"][1] < page["D"][1]
    api.edit("add_node", name="Top", states=["a", "b"], at=[page["S"][0], page["S"][1] - 300])
    api.edit("add_node", name="Bottom", states=["a", "b"], at=[page["D"][0], page["D"][1] + 3000])
    after = saved(api, "clinic.net")
    assert after.pop("Top")[1] > before["S"][1] > before["D"][1] >= after.pop("Bottom")[1] >= 0
    assert after == before
    for name in ("clinic.net", "clinic.xdsl", "clinic.json"):
        saved(api, name)
        again = places(serve(tmp_path / name))
        assert again["Top"][1] < again["S"][1] < again["D"][1]
