"""The list of kernels, and compiling it ahead."""

import ast
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import sumout
from sumout.compiled import ahead, cache, listing, native, signatures
from sumout.compiled.kernels import Kernel

ROOT = Path(sumout.__file__).parent
SMALL = "engine.clg.layout._link"


@pytest.fixture(scope="module")
def routines():
    """Each decorated function of the files that use `sumout.compiled`: its full name, its decorator and its tree."""
    sources = {path: path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py")}
    return [
        (".".join([*path.relative_to(ROOT).with_suffix("").parts, node.name]), ast.unparse(mark), node)
        for path, source in sources.items()
        if "from sumout.compiled import" in source
        for node in ast.parse(source).body
        for mark in getattr(node, "decorator_list", ())
    ]


def test_the_list_has_every_kernel_and_no_other(routines):
    assert {name for name, mark, _ in routines if mark.endswith("kernel")} == set(listing.listed())


def fits(name, text):
    count = listing.kernel_named(name).function.__code__.co_argcount
    try:
        signature = signatures.parsed(text)
    except TypeError:  # a named tuple has other fields now
        return False
    return (signatures.spelled(signature), len(signature)) == (text, count)


def test_each_listed_signature_fits_its_kernel():
    stale = [name for name, texts in listing.listed().items() for text in texts if not fits(name, text)]
    assert stale == [], "Run `make kernels`"


def test_no_kernel_takes_a_power_which_python_would_round_differently(routines):
    compiled = [(name, node) for name, mark, node in routines if mark in ("kernel", "subroutine", "inlined", "spliced")]
    powers = [(name, each) for name, node in compiled for each in ast.walk(node) if hasattr(each, "op")]
    variable = [name for name, each in powers if isinstance(each.op, ast.Pow) and not ast.unparse(each)[0].isdigit()]
    assert variable == []


@pytest.fixture
def unused(tmp_path, monkeypatch):
    """A kernel that this process has not loaded, and an empty cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    new = Kernel(listing.kernel_named(SMALL).function)
    monkeypatch.setattr(f"sumout.{SMALL}", new)
    return new, signatures.parsed(listing.listed()[SMALL][0])


def test_portable_code_serves_from_a_wheel_unless_the_cpu_lacks_something(unused, run, tmp_path, monkeypatch):
    assert native.stored(*unused) is None
    assert run("compile", SMALL, "--portable").out == "1 kernel is ready.\n"
    monkeypatch.setattr(cache, "SHIPPED", (tmp_path / "sumout").rename(tmp_path / "shipped"))
    assert cache.holds(unused[0])
    monkeypatch.setattr(native, "_cpu", lambda: ("newer", f"+more,{cache.BASELINE[1]}"))
    assert native.stored(*unused)
    monkeypatch.setattr(native, "_cpu", lambda: ("older", "+sse2,-avx2"))
    assert bool(native.stored(*unused)) == (not cache.BASELINE[1])


def test_warming_up_compiles_elsewhere_and_loads_here(unused, caplog, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path, Path("added as in a notebook")])
    caplog.set_level("INFO", "sumout")
    kernel, signature = unused
    with sumout.warm_up(SMALL) as finished:
        finished.wait()
    assert kernel._run.signatures == [signature]
    assert "Compiling" not in caplog.text
    tree = signature[0].instance_class(*(np.zeros(1, np.int64) for _ in signature[0]))._replace(squares=0.0)
    assert kernel(tree, np.zeros(0, np.int64)) is None


def test_warming_up_ends_with_its_block(unused):
    with sumout.warm_up(SMALL) as finished:
        pass
    assert finished.is_set()


@pytest.mark.parametrize("compiles", [False, True])
def test_an_expected_kernel_is_built_on_another_core_once_the_job_compiles(unused, compiles, monkeypatch):
    monkeypatch.setattr(Kernel, "eager", False)
    monkeypatch.setenv("SUMOUT_THREADS", "2")
    delivered, deliver = threading.Event(), unused[0].deliver
    monkeypatch.setattr(unused[0], "deliver", lambda: (deliver(), delivered.set()))
    with ahead.expecting(unused[0]):
        if compiles:
            assert Kernel(lambda x: 1 / x)._interpret(0.0) == np.inf
            delivered.wait()
    assert bool(native.stored(*unused)) == compiles


def test_a_bundled_program_does_not_start_itself(unused, monkeypatch):
    monkeypatch.setattr("sys.frozen", True, raising=False)
    with pytest.raises(sumout.SumoutError, match="bundled"):
        sumout.compile_kernels(SMALL)


def test_mistakes(unused, run, tmp_path):
    assert "The parts are classify, data, engine" in run("compile", "engin").err
    (tmp_path / "sumout").write_text("not a folder")
    assert "Name another folder in NUMBA_CACHE_DIR" in run("compile", SMALL).err


def test_warming_up_cannot_deadlock_with_a_first_question():
    script = """
import threading
from sumout.compiled import native

warming = threading.Thread(target=native._cpu)
with native._lock:  # as a question holds it while it makes its first kernel
    warming.start()
    warming.join(0.3)
    native.cpu_target.target_context
warming.join()
print(len(native._cpu()))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout.strip() == b"2"
