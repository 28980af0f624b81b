"""Unsaved changes are journalled as they are made, and the next server offers them back."""

import errno
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import sumout
from sumout.web.models.documents import Document
from sumout.web.storage.recovery import list_unsaved

FLU = sumout.example("flu")


def crash(api):
    """What the system does for a server that is killed: it lets go of the locks, and of nothing else."""
    for document in api.documents.values():
        document._journal.release()


def offered(api):
    return api.get("/api/unsaved").json()


def restored(api):
    (work,) = offered(api)
    reply = api.post(f"/api/unsaved/{work['id']}/restore")
    assert reply.status_code == 200, reply.text
    return reply.json()


def names(view):
    return [node["name"] for node in view["nodes"]]


@pytest.fixture
def path(tmp_path):
    sumout.save(FLU, path := tmp_path / "flu.json")
    return path


def test_every_change_comes_back_with_its_history(serve, clinic, tmp_path, journals):
    api = serve(clinic)
    api.edit("add_node", name='Sleep "é"\n2', states=["poor", "good"], at=[900.5, 20])
    api.edit("add_arc", parent="Flu", child='Sleep "é"\n2')
    api.edit("set_table", node="Flu", values=[[1 / 3, 2 / 3]])
    api.edit("remove_node", node="Age")
    api.edit("move", node="Rest", at=[-400, 30])
    api.edit("rename_node", node="Flu", name="Grippe")
    view, model = api.ask("undo"), api.downloaded()
    crash(api)
    again = serve(tmp_path / "model.json")
    assert [(work["of_main"], work["in_place"]) for work in offered(again)] == [(True, True)]
    assert restored(again) == view
    assert again.downloaded() == model
    assert "Grippe" in names(again.ask("redo"))
    assert sumout.load(tmp_path / "model.json") == clinic
    crash(again)
    assert "Grippe" in names(restored(serve(tmp_path / "model.json")))


def test_a_journal_is_private_and_grows_by_the_edit_alone(serve, path, journals):
    api = serve(path)
    assert not journals.exists()
    api.edit("move", node="Flu", at=[1, 2])
    (journal,) = journals.glob("*.journal")
    before = journal.read_bytes()
    api.edit("move", node="Flu", at=[3, 4])
    api.edit("remove_node", 422, node="Absent")
    assert journal.read_bytes() == before + b'{"edit": {"node": "Flu", "op": "move", "at": [3.0, 4.0]}}\n'
    assert os.name != "posix" or (journals.stat().st_mode & 0o777, journal.stat().st_mode & 0o777) == (0o700, 0o600)


@pytest.mark.parametrize("ending", ["save", "undo", "download", "close", "discard"])
def test_nothing_is_left_of_work_that_is_saved_or_discarded(serve, path, journals, ending):
    api = serve(path)
    model = api.post("/api/models", json={}).json()["id"] if ending in ("download", "close") else "main"
    api.post(f"/api/models/{model}/edit", json={"op": "add_node", "name": "New"})
    assert any(journals.iterdir())
    if ending == "discard":
        crash(api)
        api.delete(f"/api/unsaved/{offered(api)[0]['id']}")
    elif ending == "close":
        api.delete(f"/api/models/{model}")
    else:
        api.request("GET" if ending == "download" else "POST", f"/api/models/{model}/{ending}")
    assert not any(journals.iterdir())


def test_an_undo_after_a_save_is_a_change_like_any_other(serve, path):
    api = serve(path)
    api.edit("rename_node", node="Flu", name="Grippe")
    api.ask("save")
    api.ask("undo")
    crash(api)
    view = restored(again := serve(path))
    assert (view["id"], view["unsaved"], again.downloaded()) == ("main", True, FLU)
    again.ask("save")
    assert sumout.load(path) == FLU


def test_a_torn_last_record_is_left_out(serve, path, journals):
    api = serve(path)
    api.edit("add_node", name="Kept"), api.edit("add_node", name="Torn")
    crash(api)
    (journal,) = journals.glob("*.journal")
    journal.write_bytes(journal.read_bytes()[:-9])
    view = restored(serve(path))
    assert (names(view), view["notices"]) == ([*FLU, "Kept"], [])


def test_a_damaged_record_ends_the_replay_and_its_journal_is_kept(serve, path, journals):
    api = serve(path)
    for name in ("Kept", "Damaged", "Later"):
        api.edit("add_node", name=name)
    crash(api)
    (journal,) = journals.glob("*.journal")
    journal.write_bytes(journal.read_bytes().replace(b'"Damaged"', b"\0\xff"))
    view = restored(serve(path))
    assert names(view) == [*FLU, "Kept"]
    assert "the first 1 of its 3" in view["notices"][0]
    assert journal.exists()


def test_a_file_that_is_no_journal_is_passed_over(serve, journals):
    journals.mkdir()
    api = serve()
    for content in [b"", b"[]\n", b"\x80\x04", b'{"version": 2, "size": 0}\n', b'{"version": 1}\n']:
        (journals / f"{'0' * 16}.journal").write_bytes(content)
        assert offered(api) == []
        assert api.post(f"/api/unsaved/{'0' * 16}/restore").status_code == 404


@pytest.mark.parametrize("earlier", [[], ["Before"]])
def test_a_full_disk_is_told_of_and_loses_no_edit(serve, path, monkeypatch, earlier):
    def full(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - 5)
        raise OSError(errno.ENOSPC, "No space left on device")

    api = serve(path)
    for name in earlier:
        api.edit("add_node", name=name)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in api.edit("add_node", name="During")["journal_fault"]
    assert api.edit("add_node", name="After")["journal_fault"] is None
    crash(api)
    assert names(restored(serve(path))) == [*FLU, *earlier, "During", "After"]


def test_without_a_journal_a_stopped_server_leaves_the_model_among_the_temporary_files(serve, tmp_path, monkeypatch):
    (path := tmp_path / "coin.net").write_text(
        'node A { states = ("a" "b"); } % mine\npotential (A) { data = (.5 .5); }'
    )
    monkeypatch.setenv("SUMOUT_STATE", str(path))  # which is no folder
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.warns(sumout.Notice, match="they are kept in") as told, serve(path) as api:
        assert api.edit("rename_node", node="A", name="B")["journal_fault"]
    (folder,) = tmp_path.glob("sumout-unsaved-*")
    assert str(folder) in str(told[-1].message)
    assert sumout.load(folder / "coin.json").variables == ("B",)
    assert (folder / "coin.net").read_text() == path.read_text().replace("A", "B")


def test_requests_at_the_same_time_are_all_offered_the_work(serve, path):
    (api := serve(path)).edit("add_node", name="New")
    crash(api)
    with ThreadPoolExecutor(4) as pool:
        assert set(map(len, pool.map(list_unsaved, [serve(path).documents] * 100))) == {1}


def test_a_journal_that_was_deleted_is_written_again(serve, path, journals):
    api = serve(path)
    api.edit("add_node", name="Before")
    shutil.rmtree(journals)
    assert api.edit("add_node", name="After")["journal_fault"] is None
    assert offered(serve(path)) == []
    crash(api)
    assert names(restored(serve(path))) == [*FLU, "Before", "After"]


def test_a_live_servers_journal_is_not_offered_and_one_that_is_left_is_restored_once(serve, path, journals):
    first, second, third = serve(path), serve(path), serve(path)
    first.edit("add_node", name="New")
    (journal,) = journals.glob("*.journal")
    assert offered(first) == offered(second) == []
    assert second.delete(f"/api/unsaved/{journal.stem}").status_code == 404
    crash(first)
    restored(second)
    assert third.post(f"/api/unsaved/{journal.stem}/restore").status_code == 404
    assert offered(third) == []


@pytest.mark.parametrize("meanwhile", ["file", "page"])
def test_work_on_a_model_that_has_changed_since_opens_beside_it(serve, path, meanwhile):
    api = serve(path)
    api.edit("add_node", name="Mine")
    crash(api)
    if meanwhile == "file":
        sumout.save(sumout.example("rain"), path)
    again = serve(path)
    if meanwhile == "page":
        again.edit("add_node", name="Newer")
    main = again.get("/api/models/main").json()
    assert [(work["of_main"], work["in_place"]) for work in offered(again)] == [(True, False)]
    view = restored(again)
    assert (view["name"], view["can_save"], names(view)) == ("flu (restored)", False, [*FLU, "Mine"])
    assert again.get("/api/models/main").json() == main


@pytest.mark.parametrize("is_here", [True, False])
def test_work_on_another_file_saves_to_it_only_within_the_servers_folder(serve, path, tmp_path, is_here):
    api = serve(path)
    api.edit("add_node", name="Mine")
    crash(api)
    again = serve(None)
    again.documents.folder = tmp_path if is_here else tmp_path / "elsewhere"
    assert restored(again)["can_save"] == is_here


def test_a_server_that_others_reach_offers_only_the_work_of_its_own_folder(serve, path, tmp_path, journals):
    api = serve(path)
    api.edit("add_node", name="Private")
    crash(api)
    again = serve(None)
    again.documents.shared = True
    (work,) = offered(again)
    again.documents.folder = tmp_path / "elsewhere"
    assert offered(again) == []
    assert again.post(f"/api/unsaved/{work['id']}/restore").status_code == 404


def test_uploaded_new_and_learned_models_are_offered(serve):
    api = serve(None)
    bif = b"network n {} variable A { type discrete [2] { a, b }; } probability (A) { table 0.2, 0.8; }"
    uploaded = api.post("/api/models/upload?name=a.bif", content=bif).json()["id"]
    api.post(f"/api/models/{uploaded}/edit", json={"op": "add_node", "name": "B"})
    drawn = api.post("/api/models", json={}).json()["id"]
    api.post(f"/api/models/{drawn}/edit", json={"op": "describe_model", "title": "Pump"})
    learned = sumout.fit(FLU, FLU.sample(50, seed=0))
    api.documents.add(Document("visits", learned, kept=False))
    before = {model["name"]: api.get(f"/api/models/{model['id']}").json() for model in api.get("/api/models").json()}
    crash(api)
    again = serve()
    assert {work["name"] for work in offered(again)} == {"a.bif", "Pump", "visits"}
    for work in offered(again):
        view = again.post(f"/api/unsaved/{work['id']}/restore").json()
        assert view | {"id": ""} == before[work["name"]] | {"id": ""}


@pytest.mark.parametrize(("example", "node"), [("machine", "Health"), ("wildcatter", "Oil")])
def test_dynamic_networks_and_influence_diagrams_come_back(serve, example, node):
    api = serve(example)
    api.edit("move", node=node, at=[-300, 700])
    view = api.edit("rename_node", node=node, name="Hidden")
    crash(api)
    assert restored(serve(example)) | {"remarks": []} == view
