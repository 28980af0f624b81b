import gzip

import pytest

import sumout
from sumout.web.storage.names import file_name


def save(api, **options):
    return api.post("/api/models/main/save", params=options)


def test_only_a_save_writes_the_file(serve, clinic, tmp_path):
    api, path = serve(clinic), tmp_path / "model.json"
    api.edit("set_table", node="Flu", values=[[0.6, 0.4]])
    api.downloaded()
    assert sumout.load(path) == clinic
    assert api.get("/api/models/main").json()["unsaved"]
    assert save(api).json() == {"copy_of_old": None}
    assert sumout.load(path) == clinic.replace(sumout.Discrete("Flu", {"no": 0.6, "yes": 0.4}, **clinic["Flu"].notes))
    assert not api.get("/api/models/main").json()["unsaved"]


def test_a_file_that_holds_more_than_is_read_is_overwritten_only_when_confirmed_and_with_a_copy(serve, tmp_path):
    sumout.save(sumout.example("flu"), path := tmp_path / "flu.v2.uai")
    path.write_text(original := "# Checked by the clinic\n" + path.read_text())
    (tmp_path / "flu.v2.uai.bak").write_text("older")
    api = serve(path)
    assert "comments" in save(api).json()["details"][0]
    assert path.read_text() == original
    assert (tmp_path / save(api, confirm=True).json()["copy_of_old"]).read_text() == original
    assert (tmp_path / "flu.v2.uai.bak").read_text() == "older"
    assert save(api).json() == {"copy_of_old": None}


def test_another_tools_file_is_saved_without_a_question_if_nothing_is_lost(serve, tmp_path):
    sumout.save(sumout.example("flu"), path := tmp_path / "flu.bif")
    path.write_text("// Checked by the clinic\n" + path.read_text())
    api = serve(path)
    api.edit("rename_node", node="Flu", name="Grippe")
    assert save(api).json() == {"copy_of_old": None}
    assert "Checked by the clinic" in path.read_text()


def test_a_loss_is_asked_about_once(serve, tmp_path):
    sumout.save(sumout.example("flu"), path := tmp_path / "flu.bif")
    api = serve(path)
    api.edit("describe_node", node="Flu", description="Of this season")
    assert save(api, confirm=True).json() == {"copy_of_old": "flu.bif.bak"}
    api.edit("set_table", node="Flu", values=[[0.6, 0.4]])
    assert save(api).json() == {"copy_of_old": None}
    api.edit("describe_node", node="Nose", description="Runny")
    assert "'Nose'" in save(api).json()["details"][0]


def test_what_the_format_would_drop_is_listed_and_what_it_cannot_hold_is_refused(serve, tmp_path):
    sumout.save(sumout.example("flu"), path := tmp_path / "flu.bif.gz")
    api, original = serve(path), path.read_bytes()
    api.edit("describe_node", node="Flu", description="Of this season")
    assert "description of 'Flu'" in save(api).json()["details"][0]
    api.edit("add_node", name="Temp")
    assert save(api, confirm=True).json()["message"].startswith("flu.bif.gz: BIF cannot hold")
    assert path.read_bytes() == original


def test_a_file_that_changed_on_disk_is_not_overwritten_in_silence(serve, tmp_path):
    api = serve(sumout.example("flu"))
    sumout.save(sumout.example("rain"), tmp_path / "model.json")
    assert "changed on disk" in save(api).json()["details"][0]
    assert sumout.load(tmp_path / save(api, confirm=True).json()["copy_of_old"]) == sumout.example("rain")


@pytest.mark.parametrize("name", ["flu.xml", "flu"])
def test_a_file_is_saved_in_the_format_that_it_had(serve, tmp_path, name):
    sumout.save(sumout.example("flu"), path := tmp_path / name, "xdsl")
    api = serve(path)
    api.edit("rename_node", node="Flu", name="Grippe")
    assert save(api, confirm=True).status_code == 200
    assert "Grippe" in sumout.load(path, "xdsl")


def test_a_converted_model_never_overwrites_its_file(serve, tmp_path):
    sumout.save(sumout.Gaussian([0, 1], [[1, 0.5], [0.5, 1]], ["a", "b"]), path := tmp_path / "pair.json")
    api = serve(path)
    assert api.ask("query", evidence={"a": 2})["marginals"]["b"]["mean"] == pytest.approx(2)
    assert save(api, confirm=True).status_code == 409


@pytest.mark.parametrize("format", sumout.model_formats())
def test_download_in_every_format(serve, format):
    api = serve()
    reply = api.get("/api/models/main/download", params={"format": format})
    name = reply.headers["Content-Disposition"].split("''")[1]
    opened = api.post("/api/models/upload", params={"name": name}, content=reply.content).json()
    losses = api.get("/api/models/main/losses", params={"format": format}).json()
    if format in ("dot", "dag"):
        assert "another kind of model (Graph)" in opened["message"]
        assert "only the graph" in losses[0]
    else:
        marginals = api.post(f"/api/models/{opened['id']}/query", json={}).json()["marginals"]
        assert list(list(marginals.values())[2].values()) == pytest.approx([0.782, 0.218])
        assert api.delete(f"/api/models/{opened['id']}").status_code == 204


def test_a_gzipped_file_stays_gzipped_whatever_its_name(serve, tmp_path):
    sumout.save(sumout.example("flu"), path := tmp_path / "flu.bif", compress=True)
    api = serve(path)
    api.edit("rename_node", node="Flu", name="Grippe")
    assert save(api).json() == {"copy_of_old": None}
    assert b"Grippe" in gzip.decompress(path.read_bytes())


@pytest.mark.parametrize(
    ("options", "name", "format"),
    [
        ({"name": " Grippe 1.2 "}, "Grippe 1.2.json", "json"),
        ({"name": "run.py"}, "run.py.json", "json"),
        ({"name": "流感", "format": "net"}, "流感.net", "net"),
        ({"name": "flu.XDSL.gz", "format": "net"}, "flu.XDSL.gz", "xdsl"),
    ],
)
def test_a_model_is_saved_under_a_name_and_there_from_then_on(serve, tmp_path, options, name, format):
    api = serve()
    assert save(api).status_code == 409
    assert save(api, **options).json() == {"copy_of_old": None}
    view = api.edit("rename_node", node="Flu", name="Grippe")
    assert (view["name"], view["can_save"], save(api).status_code) == (name, True, 200)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (sumout.detect_format(tmp_path / name), "Grippe" in sumout.load(tmp_path / name)) == (format, True)


def test_only_a_plain_name_is_taken(serve, tmp_path):
    api = serve()
    (folder := tmp_path / "here").mkdir()
    api.documents.folder = folder
    for name in ["../a.json", "in/a.json", "in\\a.json", "C:a.json", "..", ".a", "", " ", "a\0", "nul.json", "a.dot"]:
        assert save(api, name=name, confirm=True).json()["error"] == "BadName", name
    assert list(tmp_path.rglob("*")) == [folder]


def test_a_name_that_is_taken(serve, tmp_path):
    (tmp_path / "taken.json").write_text("mine")
    (tmp_path / "link.json").symlink_to(tmp_path / "taken.json")
    (tmp_path / "folder.json").mkdir()
    api = serve()
    assert {save(api, name=name, confirm=True).status_code for name in ("link", "folder", "a" * 300)} == {422}
    assert "already a file named taken.json" in save(api, name="taken").json()["details"][0]
    assert ((tmp_path / "taken.json").read_text(), api.get("/api/models/main").json()["can_save"]) == ("mine", False)
    assert (tmp_path / save(api, name="taken", confirm=True).json()["copy_of_old"]).read_text() == "mine"


def test_new_files_go_beside_the_opened_one_which_stays_as_it_was(serve, tmp_path):
    (folder := tmp_path / "models").mkdir()
    sumout.save(sumout.example("flu"), folder / "flu.net")
    api = serve(folder / "flu.net")
    choices = api.get("/api/models/main/formats").json()
    assert (choices["folder"], choices["format"]) == (str(folder), "net")
    assert {format["name"] for format in choices["formats"]} == set(sumout.model_formats())
    api.edit("rename_node", node="Flu", name="Grippe")
    save(api, name="second")
    assert ("Grippe" in sumout.load(folder / "flu.net"), "Grippe" in sumout.load(folder / "second.net")) == (
        False,
        True,
    )


def test_a_dynamic_network_is_offered_the_formats_that_hold_it(serve):
    api = serve("machine")
    offered = {format["name"] for format in api.get("/api/models/main/formats").json()["formats"]}
    held = {name for name in sumout.model_formats() if api.get(f"/api/models/main/losses?format={name}").is_success}
    assert held <= offered == {"json", "xdsl"}


@pytest.mark.parametrize(("format", "unsaved"), [("xdsl", False), ("bif", True), ("dot", True)])
def test_only_a_complete_download_counts_as_saved(serve, format, unsaved):
    api = serve()
    api.edit("describe_node", node="Flu", description="Of this season")
    assert api.get("/api/models/main/download", params={"format": format}).status_code == 200
    assert api.get("/api/models/main").json()["unsaved"] == unsaved


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("15.04.2024 Passagiere.csv", "15.04.2024 Passagiere.json"),
        ("15.04.2024 Passagiere", "15.04.2024 Passagiere.json"),
        ("St.Louis.XDSL.gz", "St.Louis.json"),
        ("In/out: why?", "In-out- why-.json"),
        (".csv", "Untitled.json"),
        ("é" * 300, "é" * 100 + ".json"),
    ],
)
def test_a_files_name_follows_from_the_models(name, file):
    assert file_name(name, "json") == file
