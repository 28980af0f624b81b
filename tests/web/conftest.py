import pytest
from starlette.testclient import TestClient

import sumout
from sumout import Continuous, Discrete, Linear, Network, NoisyMax
from sumout.web.models.documents import Documents
from sumout.web.server import create_app


class Api(TestClient):
    """A client of the application in this process, with the token."""

    def ask(self, path, status=200, /, **body):
        reply = self.post(f"/api/models/main/{path}", json=body)
        assert reply.status_code == status, reply.text
        return reply.json()

    def edit(self, op, status=200, /, **fields):
        return self.ask("edit", status, op=op, **fields)

    def downloaded(self, model="main"):
        path = self.folder / "downloaded.json"
        path.write_bytes(self.get(f"/api/models/{model}/download").content)
        return sumout.load(path)


@pytest.fixture(autouse=True)
def journals(tmp_path_factory, monkeypatch):
    """The folder of this test's journals. No test is offered the unsaved work of another."""
    monkeypatch.setenv("SUMOUT_STATE", str(state := tmp_path_factory.mktemp("state")))
    return state / "unsaved"


@pytest.fixture
def serve(tmp_path):
    """Give it a network, a path or an example, and get a client of the server that has opened it."""

    def serve(model="flu", in_memory=False, **options):
        if isinstance(model, Network) and not in_memory:
            sumout.save(model, model := tmp_path / "model.json")
        documents = Documents()
        documents.folder = tmp_path
        if model is not None:
            documents.open_main(model)
        app = create_app(documents, "secret", **options)
        client = Api(app, "http://127.0.0.1:8642", headers={"Authorization": "Bearer secret"})
        client.folder, client.documents = tmp_path, documents
        return client

    return serve


@pytest.fixture
def clinic():
    """A node of every kind."""
    return Network(
        [
            Discrete("Flu", {"no": 0.9, "yes": 0.1}, title="Influenza", description="This season's"),
            Discrete("Age", {"child": 0.2, "adult": 0.5, "old": 0.3}, cuts=[18, 65]),
            NoisyMax(
                "Cough",
                ["none", "mild", "bad"],
                {"Flu": {"yes": {"mild": 0.3, "bad": 0.6}}, "Age": {"old": {"mild": 0.4}}},
                {"mild": 0.01},
            ),
            Discrete.from_array("Rest", [False, True], [[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]], ["Cough"]),
            Continuous("Temp", {"no": Linear(36.8, sd=0.3), "yes": Linear(38.5, sd=0.7)}, by=["Flu"]),
            Continuous("Pulse", Linear(-300, {"Temp": 10}, sd=5)),
        ]
    )
