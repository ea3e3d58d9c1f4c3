"""For any split of writes and any lossless rules, changed in mid-stream, all bytes arrive."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.dialogue import echo
from support.peer import EOF
from support.servers import FAMILIES

SEEDS = range(int(os.environ.get("SNAG_PROPERTY_SEEDS", 18)))


def lossless_rule(dice):
    effects = [
        f"delay={dice.choice([100, 1000, 20_000])}us",
        f"jitter={dice.randint(1, 10)}ms",
        f"bandwidth={dice.choice([1, 300, 50_000])}kB/s shared={dice.choice(['yes', 'no'])}",
        f"drip={dice.choice([1, 7, 1460, 70_000])}B/{dice.randint(1, 5)}ms",
        f"close_delay={dice.randint(1, 20)}ms",
    ]
    hangs = ["cut=hang", "cut=hang cut_after=3kB", "cut=hang cut_after=5ms delay=1ms"]
    extras = ["", "", "", "after=10kB", "after=3ms", "start=2ms", "every=8ms duration=4ms",
              "probability=50%", "contains=a", "final=yes"]
    words = dice.sample(effects, dice.randint(1, 2))
    if dice.random() < 0.2:
        words = [dice.choice(hangs)]
    return " ".join([dice.choice(extras), f"stream={dice.choice(['down', 'up', 'both'])}", *words])


def churn(snag, match, dice, senders):
    """Changes the rules until the senders are done, and then leaves none."""
    while not all(sender.done() for sender in senders):
        action = dice.random()
        if action < 0.7:
            snag.add(f"{match} {lossless_rule(dice)}", id=f"rule-{dice.randrange(3)}")
        elif action < 0.85:
            snag.clear()
        else:
            snag.set_state(enabled=dice.random() < 0.7)
        time.sleep(dice.random() * 0.01)
    snag.clear()
    for sender in senders:
        sender.result()


def random_parts(dice, count):
    return [dice.randbytes(dice.choice([1, 2, 10, 500, 4096, 70_000]) * dice.randint(1, 3))
            for _ in range(count)]


def send_parts(peer, parts):
    for part in parts:
        peer.send(part)
        time.sleep(0.002 * (len(part) % 3))


@pytest.mark.parametrize("seed", SEEDS)
def test_both_streams_of_a_connection(snag, make_link, engine, seed):
    dice = random.Random(seed)
    snag.set_state(seed=seed)
    families = FAMILIES if engine == "shim" else FAMILIES[:2]
    link = make_link(["server", "client"][seed // 3 % 2], family=families[seed % len(families)])
    link.open("delay=1ms")
    sent = {link.client: random_parts(dice, 120), link.server: random_parts(dice, 120)}

    def send_and_end(peer):
        send_parts(peer, sent[peer])
        peer.shutdown()

    with ThreadPoolExecutor() as pool:
        churn(snag, "unix=*" if link.is_unix else "", dice,
              [pool.submit(send_and_end, peer) for peer in sent])
    for sender, receiver in [(link.client, link.server), (link.server, link.client)]:
        assert receiver.wait_for_end() == EOF
        intact = receiver.data == b"".join(sent[sender])
        assert intact
    assert snag.stats()["faults"] > 0


@pytest.mark.parametrize("seed", SEEDS[:len(SEEDS) // 6])
@pytest.mark.parametrize("name", ["nginx", "redis", "node", "python"])
def test_echoes_from_a_real_server(snag, servers, connect, name, seed):
    dice = random.Random(f"{name} {seed}")
    snag.set_state(seed=seed)
    server = servers.start(name)

    def talk(dice, peer):
        for _ in range(6):
            dialogue = echo(server, b"".join(random_parts(dice, 5)) + dice.randbytes(16))
            cuts = sorted(dice.sample(range(1, len(dialogue.request)), 8))
            send_parts(peer, [dialogue.request[a:b] for a, b in zip([0] + cuts, cuts + [None])])
            peer.wait_for_text(dialogue.payload)

    with ThreadPoolExecutor() as pool:
        churn(snag, server.match, dice,
              [pool.submit(talk, random.Random(dice.random()), connect(server.address))
               for _ in range(3)])
    assert snag.stats()["faults"] > 0
