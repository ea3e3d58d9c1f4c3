"""Random changes to the rules, none of which may alter a payload."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

from soak.load import EXPOSED, INVENTED_BODY, INVENTED_STATUS

CHANGES_PER_S = 50
CHANGERS = 8
RULE_IDS = ["a", "b", "c", "d"]

LOSSLESS = ["delay=2ms", "delay=5ms jitter=10ms", "bandwidth=20MB/s", "bandwidth=50MB/s shared=yes",
            "drip=16kB/1ms", "after=2kB delay=3ms", "close_delay=20ms", "cut=hang probability=20%",
            "contains=ECHO delay=1ms"]
CUTS = ["cut=reset", "cut=close", "cut=reset cut_after=3kB", "cut=close cut_after=70kB",
        "cut=reset cut_after=10ms"]
# The shim keeps small blocks for reuse, up to the most it has held at once. Small chunks are
# therefore for the smaller files, or one late peak would pass for a leak.
HTTP = ["set_header='X-Soak: yes'", "remove_header=ETag", "replace=/ab/ab/",
        "rechunk=30kB", "path=/files/100kB rechunk=4kB", "path=/files/1kB rechunk=7B",
        "path=/files/1kB delay=2ms", f"path=/files/100kB peer={EXPOSED} cut=reset cut_after=1kB",
        f"status={INVENTED_STATUS} body={INVENTED_BODY.decode()} probability=20%"]


def draw_rule(draw):
    stream = draw.choice(["down", "up", "both"])
    return draw.choices([f"{draw.choice(LOSSLESS)} stream={stream}",
                         f"peer={EXPOSED} probability=30% {draw.choice(CUTS)} stream={stream}",
                         draw.choice(HTTP)], weights=[3, 1, 2])[0]


def draw_change(snag, draw):
    """Mostly adds or replaces a rule. Now and then, hosts go back to having none."""
    if draw.random() < 0.05:
        return snag.clear
    return functools.partial(snag.add, draw_rule(draw), id=draw.choice(RULE_IDS))


def churn(snag, draw, is_over):
    """Changes the rules on a fixed schedule until `is_over()`, and returns how many times.

    Changes may overlap, so that a slow answer on a busy machine does not lower the rate.
    """
    started, changes = time.monotonic(), []
    with ThreadPoolExecutor(CHANGERS) as pool:
        while not is_over():
            changes.append(pool.submit(draw_change(snag, draw)))
            time.sleep(max(0, started + len(changes) / CHANGES_PER_S - time.monotonic()))
    for change in changes:
        change.result()
    return len(changes)
