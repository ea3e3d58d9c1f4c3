"""`--chaos` and `spike` on a real server."""

import json

import pytest

from support.build import SNAG
from support.site import HELLO, JSON


@pytest.fixture
def chaotic(plain_servers):
    """`chaotic(*options)` starts nginx under `snag run` with those options."""
    def start(*options):
        socket = plain_servers.new_folder() / "snag.sock"
        prefix = [SNAG, "run", "--quiet", "--socket", socket, "--dashboard", "off", *options, "--"]
        return plain_servers.nginx(backend=False, prefix=prefix)
    return start


def test_chaos_keeps_to_its_match_and_its_faults(chaotic):
    nginx = chaotic("--chaos", "50%", "--seed", "1", "--match", "exclude_path=/hello",
                    "--faults", "status,mutate_json")
    responses = [nginx.request("/json") for _ in range(200)]
    statuses = [response.status for response in responses]
    assert set(statuses) == {200, 500, 502, 503, 504}
    assert 35 < len(statuses) - statuses.count(200) < 80
    mutated = [response.body for response in responses
               if response.status == 200 and response.body != JSON]
    assert len(mutated) > 15 and all(json.loads(body) != json.loads(JSON) for body in mutated)
    assert {nginx.request("/hello").body for _ in range(30)} == {HELLO}


def test_a_seed_gives_the_same_chaos(chaotic):
    def outcomes(seed):
        nginx = chaotic("--chaos", "0.7", "--seed", seed, "--faults", "status,mutate_json")
        return [nginx.request("/json").body for _ in range(40)]

    assert outcomes("7") == outcomes("7") != outcomes("8")


def test_a_spike_raises_the_probability_until_it_is_cancelled(snag, cli, nginx):
    def failures():
        return sum(nginx.request().status == 503 for _ in range(200))

    snag.add("probability=1% status=503")
    assert failures() < 20
    cli("spike")
    assert 125 < failures() < 192
    snag.set_state(spike=False)
    assert failures() < 20
