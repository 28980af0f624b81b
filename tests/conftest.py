import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from sumout.cli.app import main

pytest_plugins = ["kernel_checks"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_state(tmp_path_factory):
    """No test, and no server that one starts, touches the user's own journals."""
    os.environ["SUMOUT_STATE"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is kept outside the project."""
    folder = Path(os.environ.get("SUMOUT_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the public data is absent; point SUMOUT_DATA at it")
    return folder


@pytest.fixture
def run(capsys):
    """Run the command in this process, giving its `status`, `out` and `err`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run


def pytest_make_parametrize_id(val):
    """Packed bytes hold the time, and each process of a parallel run must give a test the same name."""
    return "bytes" if isinstance(val, bytes) else None
