import socket
from urllib.parse import urlsplit

import httpx
import pytest
from workbench import served

import sumout


def test_the_command_listens_on_loopback_and_leaves_unsaved_work_for_the_next(tmp_path, serve):
    with (tmp_path / "told").open("w") as told, served("flu", stderr=told) as link:
        assert urlsplit(link).hostname == "127.0.0.1"
        body = {"op": "rename_node", "node": "Flu", "name": "Grippe"}
        edit = link.replace("/?", "/api/models/main/edit?")
        assert httpx.post(edit.split("?")[0], json=body, trust_env=False).status_code == 401
        assert httpx.post(edit, json=body, trust_env=False).status_code == 200
        api = serve("flu")
        assert api.get("/api/unsaved").json() == []
    assert "flu had unsaved changes. The workbench will offer them" in (tmp_path / "told").read_text()
    (work,) = api.get("/api/unsaved").json()
    assert api.post(f"/api/unsaved/{work['id']}/restore").json()["id"] == "main"
    assert "Grippe" in api.downloaded()


def test_a_request_meant_for_an_earlier_server_changes_nothing(serve):
    old, new = serve("flu"), serve("rain")
    session = {"Sumout-Session": old.get("/api/models").headers["Sumout-Session"]}
    body = {"op": "add_node", "name": "Late"}
    assert new.post("/api/models/main/edit?revision=0", json=body, headers=session).json()["error"] == "Restarted"
    assert new.downloaded() == sumout.example("rain")
    assert old.post("/api/models/main/edit?revision=0", json=body, headers=session).status_code == 200


@pytest.mark.parametrize("port", [-1, 65536, "80"])
def test_a_port_that_cannot_be_is_refused(port):
    with pytest.raises(sumout.SumoutError, match="from 0 to 65535"):
        sumout.serve(port=port)


def test_mistakes(run, monkeypatch, tmp_path):
    assert run("serve", tmp_path / "absent.bif").status == 2
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another port, give --port" in run("serve", "--port", taken.getsockname()[1]).err
    monkeypatch.setenv("SUMOUT_TOKEN", "short")
    assert "at least 16" in run("serve").err
