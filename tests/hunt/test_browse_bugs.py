"""Each oracle of --browse finds its planted bug, and the sound sample has none."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from hunt.helper import hunt_server, words

pytestmark = pytest.mark.timeout(300)

SAVE = {"press": 'button "Save"'}


def browse(out, bugs, *options, **keywords):
    return hunt_server(out, f"notes {bugs}", "--browse", "/", *options, **keywords)


def saving(text):
    return [{"fill": 'textbox "Note"', "text": text}, SAVE]


def at_once(tmp_path, *hunts):
    """Most of a journey's time is spent waiting."""
    with ThreadPoolExecutor(len(hunts)) as pool:
        return list(pool.map(lambda each, name: each(tmp_path / name), hunts, "abcde"))


def actions_of(*bundles):
    return {expect: finding.get("actions", [])
            for bundle in bundles for expect, finding in bundle.confirmed.items()}


def test_bugs_that_the_first_tour_shows(tmp_path):
    bundles = at_once(tmp_path, *(
        lambda out, bugs=bugs: browse(out, bugs, "--faults", "none", "--cases", 1)
        for bugs in ("dead-control", "invisible-focus clipped-text",
                     "unnamed-control double-submit")))
    assert actions_of(*bundles) == {
        'dead-control at button "Count"': [{"press": 'button "Count"'}],
        "invisible-focus at button#help": [{"tab": True}],
        "clipped-text at p#tip": [{"press": 'button "Help"'}],
        "unnamed-control at button#count": [],
        "double-submit at POST /notes": [{**SAVE, "twice": True}]}
    for bundle in bundles:
        for finding in bundle.confirmed.values():
            picture = (bundle.folder / finding["screenshot"]).read_bytes()
            assert picture.startswith(b"\x89PNG") and picture[16:20] == (1280).to_bytes(4, "big")
            assert (bundle.json("manifest.json")["files"][finding["screenshot"]]["sha256"]
                    == hashlib.sha256(picture).hexdigest())
    assert bundles[0].text(bundles[0].only["story"]).splitlines() == [
        "1. Open /", '2. Press button "Count"',
        "Pressing it changed nothing on the page, and sent no request"]
    # The whole browser, as most users have it, in place of its headless shell.
    said = bundles[0].replay(env={"SNAG_CHROMIUM": shutil.which("chromium")}).stderr
    assert "it fails again" in said


def test_bugs_that_need_awkward_text(tmp_path):
    found = actions_of(*at_once(tmp_path, *(
        lambda out, bug=bug: browse(out, bug, "--faults", "none", "--cases", 2, seed=3)
        for bug in ("uncaught-error", "console-error", "overflow"))))
    fill, press = found.pop("overflow at li")
    assert press == SAVE and fill["text"] == "W" * len(fill["text"]) and len(fill["text"]) < 100
    assert found == {
        "uncaught-error at TypeError: Cannot read properties of undefined (reading 'remove')":
            saving("<"),
        "console-error at no font for this note": saving("ש")}


def test_bugs_that_need_a_fault(tmp_path):
    rejecting, loading = at_once(tmp_path, *(
        lambda out, bug=bug: browse(out, bug, "--faults", "status", "--cases", 2,
                                    "--loading-time", "1500ms")
        for bug in ("unhandled-rejection", "endless-loading")))
    assert actions_of(rejecting, loading) == {
        "unhandled-rejection at Error: the notes were not loaded": [SAVE],
        "endless-loading at p#status": [SAVE]}
    for bundle in rejecting, loading:
        assert words(bundle.only) == [
            {"side=server", "method=POST", "path=/notes", "times=1", "status=503"}]


def test_the_sound_sample_has_no_finding_over_five_seeds(tmp_path):
    """The browser logs each request that a fault fails."""
    for bundle in at_once(tmp_path, *(
            lambda out, seed=seed: browse(out, "", "--faults", "close,status", "--cases", 3,
                                          seed=seed, status=0) for seed in range(1, 6))):
        assert bundle.findings == [] and bundle.summary["cases_without_fault"] == 0
        assert bundle.summary["targets"] and bundle.summary["workload"]["steps"] > 20
