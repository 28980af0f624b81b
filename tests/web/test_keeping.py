"""Files of other tools, edited in the workbench: what the user did not change stays, or is named before it goes."""

import random
import re
import shutil

import pytest
from file_structure import content, structure, without

import sumout
from sumout.web.storage.saving import model_for

pytestmark = pytest.mark.filterwarnings("ignore::sumout.Notice")
each_format = pytest.mark.parametrize("format", ["xdsl", "net", "dne"])


def files_that_open(data, format):
    found = []
    for path in sorted(each for ending in ("", ".gz") for each in data.rglob(f"*.{format}{ending}")):
        try:
            found.append((path, sumout.load(path)))
        except sumout.FormatError:
            continue
    return found


def downloaded(api, format):
    reply = api.get(f"/api/models/main/download?format={format}")
    assert reply.status_code == 200, reply.text
    return reply.content, api.get(f"/api/models/main/losses?format={format}").json()


@each_format
def test_adding_a_node_to_any_real_file_changes_nothing_else(serve, data, tmp_path, format):
    files = files_that_open(data, format)
    assert len(files) >= 13
    for path, _ in files:
        api = serve(shutil.copyfile(path, copy := tmp_path / path.name))
        api.edit("add_node", name="Newcomer", states=["up", "down"], at=[300, 200])
        sent, losses = downloaded(api, format)
        assert losses == [], path.name
        api.ask("save")
        assert content(copy.read_bytes()) == sent, path.name
        assert copy.read_bytes().startswith(b"\x1f\x8b") == (path.suffix == ".gz")
        rest = without(structure(sent, format), "Newcomer")
        rest = [
            (at, value.replace("Newcomer , ", "") if at[-1].lower() == "elimorder" else value) for at, value in rest
        ]
        before = structure(path.read_bytes(), format)
        if len(rest) > len(before):  # a Netica file without a drawing gains an empty one
            rest.remove(next(entry for entry in rest if entry[0][1:] == ("visual V1",)))
        assert rest == before, path.name
        assert sumout.load(copy)["Newcomer"].states == ("up", "down")


def random_edit(nodes, draw, n):
    node, other = draw.choice(nodes), draw.choice(nodes)
    name, state = node["name"], draw.choice(node["states"] or [""])
    return draw.choice(
        [
            {"op": "add_node", "name": f"New{n}", "states": ["a", "b"], "at": [40 * n, 90]},
            {"op": "remove_node", "node": name},
            {"op": "rename_node", "node": name, "name": f"Other{n}"},
            {
                "op": "describe_node",
                "node": name,
                "title": f"A <title> & {n}",
                "description": draw.choice(["", "B\nC"]),
            },
            {"op": "move", "node": name, "at": [17 * n, 333]},
            {"op": "add_arc", "parent": other["name"], "child": name},
            {"op": "remove_arc", "parent": draw.choice(node["parents"] or [""]), "child": name},
            {"op": "add_state", "node": name, "name": f"more{n}"},
            {"op": "remove_state", "node": name, "state": state},
            {"op": "rename_state", "node": name, "state": state, "name": f"else{n}"},
        ]
    )


def check_random_edits(serve, path, format, seed):
    api, draw = serve(path), random.Random(seed)
    view, made = api.get("/api/models/main").json(), []
    for n in range(8):
        reply = api.post("/api/models/main/edit", json=(edit := random_edit(view["nodes"], draw, n)))
        if reply.status_code == 200:
            view, made = reply.json(), [*made, edit]
    sent, losses = downloaded(api, format)
    assert "original file" not in str(losses), (path.name, made, losses)
    (kept := api.folder / "kept").write_bytes(sent)
    model = model_for(api.documents["main"].history.current, format)
    sumout.save(model, plain := api.folder / "plain", format, afresh=True)
    assert sumout.load(kept) == sumout.load(plain), (path.name, made)
    if format != "net":  # where a label may repeat a name
        names = {node["name"] for node in view["nodes"]}
        prose = ("caption", "comment", "name", "title", "states", "probs", "resultingstates")
        entries = (entry for entry in structure(sent, format) if entry[0][-1] not in prose)
        text = re.sub(r"(state|PrinterSetting) \w+", "", " ".join(f"{at} {value}" for at, value in entries))
        gone = (edit["node"] for edit in made if edit["op"] in ("remove_node", "rename_node"))
        assert not [name for name in gone if name not in names and re.search(rf"\b{re.escape(name)}\b", text)], (
            path.name,
            made,
        )


@each_format
def test_real_files_are_changed_in_place_by_any_edits(serve, data, format):
    for path, model in files_that_open(data, format):
        if len(model.nodes) < 10:
            check_random_edits(serve, path, format, seed=path.name)
