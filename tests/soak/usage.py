"""What processes hold, and whether that has grown."""

import re
import time
from pathlib import Path
from typing import NamedTuple

from support.processes import family

# Allocators keep some of what is freed, so memory at rest follows the busiest moment so far. The
# daemon also remembers the ids of its last 16,384 rules, for events that outlive them.
MEMORY_ALLOWANCE_KIB = 2048


class Usage(NamedTuple):
    descriptors: int
    mappings: int
    memory_kib: int


def descriptors_kept(folder):
    """The least of three looks. A leak is in all of them, but not a file that is open for a moment,
    as Redis's /proc/PID/stat is ten times a second."""
    counts = []
    for pause_s in (0, 0.025, 0.025):
        time.sleep(pause_s)
        counts.append(len(list((folder / "fd").iterdir())))
    return min(counts)


def usage_of(pid):
    folder = Path(f"/proc/{pid}")
    # Private memory only. The daemon's shared mappings have a fixed size, and become resident
    # page by page as the event ring first goes round; a leak of them shows in `mappings`.
    sizes = re.findall(r"^(?:RssAnon|VmSwap):\s*(\d+)", (folder / "status").read_text(),
                       re.MULTILINE)
    return Usage(descriptors_kept(folder), len((folder / "maps").read_text().splitlines()),
                 sum(map(int, sizes)))


def role_of(pid):
    """For the two processes that stand above a relayed program."""
    return {"run": "snag run", "_keeper": "relay"}.get(
        (Path(f"/proc/{pid}/cmdline").read_text() + "\0").split("\0")[1])


def survey(processes):
    """The usage of each named process that lives, and of its descendants, by name and pid."""
    return {f"{role_of(pid) or name} {pid}": usage_of(pid) for name, process in processes.items()
            if process.poll() is None for pid in family(process.pid)}


def deaths(before, after):
    return [f"{name} died" for name in before if name not in after]


def growth(before, after):
    allowances = Usage(descriptors=0, mappings=16, memory_kib=MEMORY_ALLOWANCE_KIB)
    return [f"{name}: {what} grew from {old} to {new}" for name in before
            for what, old, new, allowance in zip(Usage._fields, before[name], after[name],
                                                 allowances)
            if new > old + allowance]
