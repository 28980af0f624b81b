"""Kernels as machine code, by Numba. Importing this costs a few tenths of a second."""

import hashlib
import logging
import pickle
from functools import cache
from importlib import import_module
from typing import Any

import llvmlite
import numba
from llvmlite import binding as llvm
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from sumout.compiled import cache as disk
from sumout.compiled.routines import Intrinsic, Routine
from sumout.forks import held_across_forks

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

_log = logging.getLogger("sumout")
_lock = held_across_forks(global_compiler_lock)
_translations: dict[Routine, Any] = {}


def dispatcher(value: Any) -> Any:
    """What Numba calls in place of a routine. It loads or compiles code for each signature that it meets."""
    if not isinstance(value, Routine):
        return value
    if isinstance(value, Intrinsic):
        return getattr(import_module(f"{value.function.__module__}_ir"), value.function.__name__)
    with _lock:
        if value not in _translations:
            _translations[value] = numba.njit(value.rebound(dispatcher), **_OPTIONS | value.options)
            if not value.options.get("no_cpython_wrapper"):
                _translations[value]._cache = _DiskCache(value)
        return _translations[value]


def stored(kernel: Routine, signature: Any) -> bytes | None:
    """Code from disk that runs here: for this very CPU if there is any, and otherwise for the baseline."""
    own = disk.read(kernel, _variant(signature, _cpu()))
    if own is None and set(disk.BASELINE[1].split(",")) <= {"", *_cpu()[1].split(",")}:
        return disk.read(kernel, _variant(signature, disk.BASELINE))
    return own


def build(kernel: Routine, signature: Any) -> bool:
    """Put code for this very CPU on disk, unless it is there. False if no folder takes it."""
    variant = _variant(signature, _cpu())
    if disk.read(kernel, variant) is None:
        with _lock:
            _DiskCache(kernel).save_overload(signature, dispatcher(kernel)._compiler.compile(signature, None))
    return disk.read(kernel, variant) is not None


class _DiskCache(NullCache):  # type: ignore[misc]
    """Numba's own cache follows only the kernel's file, and trusts whatever it reads."""

    def __init__(self, kernel: Routine) -> None:
        self._kernel = kernel

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (code := stored(self._kernel, sig)) is None:
            _announce()
            _log.info("Compiling %s", self._kernel.name)
            return None
        if self._kernel.options.get("_nrt"):
            target_context.refresh()  # this imports most of Numba, which other code runs without
        return CompileResult._rebuild(target_context, *pickle.loads(code))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:
            disk.write(self._kernel, _variant(sig, _cpu()), serialize.dumps(cres._reduce()))


@cache
def _cpu() -> tuple[str, str]:
    """The name and the features of the CPU that Numba compiles for."""
    with _lock:  # first, as a compiling thread takes it: Numba makes its context under another lock, and then this one
        _, name, features = cpu_target.target_context.codegen().magic_tuple()
    return name, features


def _variant(signature: Any, cpu: tuple[str, str]) -> str:
    """A digest of what decides a kernel's machine code, apart from its source."""
    tools = numba.__version__, llvmlite.__version__, _OPTIONS, numba.config.BOUNDSCHECK, llvm.get_process_triple()
    return hashlib.sha256(repr((tools, cpu, [_layout(each) for each in signature])).encode()).hexdigest()[:16]


def _layout(kind: Any) -> object:
    """The name of a type leaves out the class and the fields of a named tuple."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return repr(kind.instance_class), kind.fields, [_layout(each) for each in kind]
    return [_layout(each) for each in kind] if isinstance(kind, numba.types.BaseTuple) else str(kind)


@cache
def _announce() -> None:
    _log.warning("Compiling for this machine. This happens once and takes a few seconds.")
