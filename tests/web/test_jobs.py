import io
import multiprocessing
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pandas as pd
import pytest

import sumout
from sumout.web import limits
from sumout.web.tables import jobs
from sumout.web.tables.workers import Spare


@pytest.fixture(scope="module")
def spare():
    yield (spare := Spare())
    spare.end()


@pytest.fixture(autouse=True)
def one_process(spare, monkeypatch):
    """The servers of these tests hand it on, as one server does from job to job."""
    monkeypatch.setattr(jobs, "Spare", lambda: spare)


def upload(api, text, name="cases.csv"):
    return api.post("/api/tables", params={"name": name}, content=text).json()


def finished(api, **task):
    job = api.post("/api/jobs", json=task).json()
    while job["status"] == "running":
        time.sleep(0.05)
        job = api.get(f"/api/jobs/{job['id']}").json()
    return job


def test_scoring(serve):
    api, flu = serve(), sumout.example("flu")
    table = upload(api, "Id;Nose;Flu\n1;yes;no\n2;;yes\n", "/elsewhere/ward 3.csv")
    assert (table["name"], table["columns"]) == ("ward 3.csv", ["Id", "Nose", "Flu"])
    job = finished(api, task="score", table=table["id"], model="main", targets=["Flu"])
    answers = pd.read_csv(io.BytesIO(api.get(f"/api/jobs/{job['id']}/answers").content))
    assert list(answers["Flu=yes"]) == pytest.approx([flu.given({"Nose": "yes"}).marginal("Flu")["yes"], 0.1])


def test_a_failure_names_the_table_as_the_user_knows_it(serve):
    api = serve()
    job = finished(api, task="score", table=upload(api, "Nose\nyes\nmaybe\n")["id"], model="main", targets=["Flu"])
    assert job["status"] == "failed"
    assert job["message"].startswith("In cases.csv")
    assert api.get(f"/api/jobs/{job['id']}/answers").status_code == 409
    assert upload(api, "")["message"].startswith("cases.csv")


def test_fitting_opens_a_new_model(serve):
    api, data = serve("rain"), sumout.example("rain").sample(200, seed=1)
    job = finished(api, task="fit", table=upload(api, data.to_csv(index=False))["id"], model="main")
    assert api.downloaded(job["model"])["Rain"].table["yes"] == pytest.approx(((data.Rain == "yes").sum() + 0.5) / 201)
    assert api.downloaded() == sumout.example("rain")
    assert set(api.downloaded(job["model"]).provenance.held_out) == set(data)
    assert api.get(f"/api/jobs/{job['id']}/answers").status_code == 409


def test_a_failure_has_its_remedies_and_its_task_can_be_sent_again(serve):
    api = serve()
    task = {"task": "score", "table": upload(api, "Nose\nyse\n")["id"], "model": "main", "targets": ["Flu"]}
    job = finished(api, **task)
    assert (job["task"], "=" in job["message"]) == (task, False)
    for _ in range(11):
        upload(api, "a\n1\n")
    remedy = job["remedies"][-1]
    again = finished(api, **task, **{remedy["option"]: remedy["value"]})
    assert api.get(f"/api/jobs/{again['id']}/answers").text.splitlines()[1].startswith("yes,no,0.755")


def test_fitting_an_influence_diagram_keeps_its_decisions(serve):
    api, net = serve("wildcatter"), sumout.example("wildcatter")
    rows = pd.DataFrame({"Oil": ["dry", "wet", "wet", "soaking"] * 5, "Test": "yes", "Result": "open", "Drill": "no"})
    job = finished(api, task="fit", table=upload(api, rows.to_csv(index=False))["id"], model="main")
    fitted = api.downloaded(job["model"])
    assert (fitted.decisions, fitted.utilities) == (net.decisions, net.utilities)
    assert fitted["Oil"].table["wet"] == pytest.approx((10 + 1 / 3) / 21)
    assert fitted.provenance.held_out["Oil"].accuracy <= 0.5  # nothing else in a row tells of it


def test_too_few_rows_for_accuracy_still_give_a_model(serve):
    api = serve()
    job = finished(api, task="learn", table=upload(api, "a,b\nx,u\ny,v\nx,v\n")["id"])
    assert list(api.downloaded(job["model"])) == ["a", "b"]
    assert job["notices"][-1].startswith("Its accuracy was not measured")


@pytest.mark.parametrize(("targets", "words"), [([], "at least one"), (["Drill", "Oil"], "alone"), (["Gas"], "'Gas'")])
def test_a_task_that_cannot_be_done_is_refused_at_once(serve, targets, words):
    api = serve("wildcatter")
    task = {"task": "score", "table": upload(api, "Test\nyes\n")["id"], "model": "main", "targets": targets}
    reply = api.post("/api/jobs", json=task)
    assert (reply.status_code, words in reply.json()["message"], api.get("/api/jobs").json()) == (422, True, [])


def test_a_preview_gives_the_questions_of_a_file_that_cannot_be_read(serve):
    api = serve()
    table = api.post("/api/tables", params={"name": "ward.csv", "read": False}, content='a,b\n"x,1\ny,2\n').json()
    task = {"task": "learn", "table": table["id"]}
    found = api.post("/api/tables/preview", json=task).json()
    (question,) = found["questions"]
    assert question["message"].startswith("In ward.csv, line 2 has a quote")
    assert (found["columns"], found["lines"]) == ([], ["a,b", '"x,1', "y,2"])
    (remedy,) = question["remedies"]
    found = api.post("/api/tables/preview", json=task | {remedy["option"]: remedy["value"]}).json()
    assert [column["states"] for column in found["columns"]] == [['"x', "y"], ["1", "2"]]


class Stuck:
    """A process whose job goes on until it is killed."""

    def __init__(self):
        self.killed = threading.Event()

    def reports(self, order):
        self.killed.wait()
        yield from ()

    def kill(self):
        self.killed.set()

    @property
    def is_alive(self):
        return not self.killed.is_set()


def test_further_jobs_wait_their_turn_up_to_a_limit(serve, monkeypatch):
    monkeypatch.setattr(jobs, "Spare", lambda: SimpleNamespace(take=Stuck, put=lambda worker: None))
    monkeypatch.setattr(limits, "WAITING_JOBS", 2)
    api = serve()
    task = {"task": "learn", "table": upload(api, "a,b\nx,u\ny,v\n")["id"]}
    *started, refused = (api.post("/api/jobs", json=task) for _ in range(5))
    first, second, third, fourth = (f"/api/jobs/{job.json()['id']}" for job in started)
    assert refused.status_code == 429
    assert [(job["status"], job["waiting"]) for job in api.get("/api/jobs").json()] == [
        ("running", waits) for waits in (False, False, True, True)
    ]
    assert api.delete(third).json()["status"] == "cancelled"
    api.delete(first, params={"forget": True})
    while api.get(fourth).json()["waiting"]:
        time.sleep(0.01)
    assert [job["status"] for job in api.get("/api/jobs").json()] == ["running", "cancelled", "running"]
    assert [api.delete(job).json()["status"] for job in (second, fourth)] == ["cancelled"] * 2


def test_a_job_blocks_no_question_and_cancelling_ends_its_process(serve, spare):
    spare.end()
    api, others = serve(), set(multiprocessing.active_children())
    api.post("/api/jobs/prepare")
    (process,) = set(multiprocessing.active_children()) - others
    table = upload(api, "Nose\nyes\nno\n" + "yes\n" * 10_000)["id"]
    job = api.post(
        "/api/jobs",
        json={"task": "score", "table": table, "model": "main", "targets": ["Flu"], "samples": 10**7, "hours": 1e6},
    ).json()
    assert api.ask("query")["marginals"]["Flu"]["yes"] == pytest.approx(0.1)
    while api.get(f"/api/jobs/{job['id']}").json()["stage"] == "Starting":
        time.sleep(0.05)
    assert api.delete(f"/api/jobs/{job['id']}").json()["status"] == "cancelled"
    assert multiprocessing.connection.wait([process.sentinel], 10)


def test_a_silent_job_ends_with_a_server_that_is_killed():
    """Its process shares the server's output, which is closed only when both have ended."""
    server = """if True:
        import os, time
        from sumout.web.tables.workers import Worker
        class Sleep:
            def __reduce__(self): return time.sleep, (120,)
        Worker()._pipe.send(Sleep())
        os._exit(9)
    """
    assert subprocess.run([sys.executable, "-c", server], capture_output=True, timeout=100).returncode == 9


def test_a_preview_for_a_closed_model_is_not_blamed_on_the_file(serve):
    api = serve()
    table = api.post("/api/tables?name=cases.csv", content=b"Flu\nyes\nno\n").json()["id"]
    reply = api.post("/api/tables/preview", json={"task": "fit", "table": table, "model": "closed"})
    assert (reply.status_code, reply.json()["error"]) == (404, "NotFound")
