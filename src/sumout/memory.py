"""How much memory there is, and refusing work that needs more."""

import re
from decimal import Decimal
from pathlib import Path

from sumout.errors import Message, ModelError, Remedy, TooLarge

SMALL = 32 << 20
"""Work that needs fewer bytes than this runs without asking the system what is free."""

_SHARE = 0.75
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")


def budget() -> int:
    """The bytes that one job may take: three quarters of what the machine, the container and `ulimit -v` leave."""
    import psutil

    room, process = [psutil.virtual_memory().available, *container_room()], psutil.Process()
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(limit - process.memory_info().vms)
    return int(_SHARE * max(0, min(room)))


def container_room(root: Path = Path("/")) -> list[int]:
    """The bytes left under each control group that limits this process, counting its file cache as free."""
    membership = root / "proc/self/cgroup"
    room = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit, used, cache = (
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
            if controllers
            else ("memory.max", "memory.current", "inactive_file")
        )
        inner = Path(group.lstrip("/"))
        for level in (inner, *inner.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            try:
                stats = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                room.append(int((folder / limit).read_text()) - int((folder / used).read_text()) + int(stats[cache]))
            except (OSError, ValueError, KeyError):  # not mounted here, or "max"
                continue
    return room


def require(n_bytes: float, what: str, *advice: Remedy | str) -> None:
    """Raise `TooLarge` unless `n_bytes` fit in the budget. `what` is the subject of the message."""
    if n_bytes > SMALL and n_bytes > (free := budget()):
        raise TooLarge(Message(f"{what} needs about {size_text(n_bytes)}, and {size_text(free)} is free.", *advice))


def parse_size(size: int | float | str) -> int:
    """Bytes from a number or a text such as "512MB" or "2 GiB"."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d{1,2})?)\s*(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not found or not float(found[1]):
        raise ModelError(f"{size!r} is not an amount of memory; write it like '512MiB' or '2GiB'")
    number, prefix, binary = found.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


def size_text(n_bytes: float) -> str:
    """Bytes for a message, such as "1.5 GiB"."""
    for power, unit in enumerate(_UNITS):
        if n_bytes < 1000 * 1024**power:
            return f"{n_bytes / 1024**power:.3g} {unit}"
    return f"{Decimal(n_bytes):.1e} bytes"
