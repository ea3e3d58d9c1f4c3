"""Each planted bug is found with the default faults, and shrunk to its minimum."""

from hunt.helper import hunt, sample, words

ONCE = {"side=client", "times=1"}
WITH_TIMEOUTS = {"SHOP_TIMEOUT_S": "2"}


def test_no_read_timeout(out):
    bundle = hunt(out, sample("no_timeout"), "--cases", 8, "--case-time", "3s", "--workers", 4,
                  env=WITH_TIMEOUTS)
    assert bundle.only["expect"] == "hang"
    assert words(bundle.only) == [ONCE | {"method=GET", "path=/catalogue", "cut=hang"}]


def test_a_retry_that_charges_twice(out):
    bundle = hunt(out, sample("double_charge"), "--cases", 30, "--workers", 4, env=WITH_TIMEOUTS)
    assert bundle.only["expect"] == "exit 1"
    assert words(bundle.only) == [ONCE | {"method=POST", "path=/charge", "cut=reset"}]
    assert bundle.only["cases"] > 1
    assert "charged twice" in bundle.text(bundle.only["output"])
    bundle.replay()


def test_a_short_body_taken_as_whole(out):
    bundle = hunt(out, sample("short_body"), "--cases", 30, "--workers", 4, env=WITH_TIMEOUTS)
    assert words(bundle.only) == [
        ONCE | {"method=GET", "path=/catalogue", "cut=close", "cut_after=0B"}]
    assert bundle.only["shrunk"]
    bundle.replay()


def test_a_failure_that_needs_two_faults(out):
    bundle = hunt(out, sample("two_faults"), "--cases", 24, "--workers", 4, env=WITH_TIMEOUTS)
    assert words(bundle.findings[0]) == [
        ONCE | {"method=GET", "path=/prices", "cut=reset"},
        ONCE | {"method=GET", "path=/cached-prices", "cut=reset"}]


def test_a_correct_program_has_no_finding(out):
    bundle = hunt(out, sample("correct"), "--workers", 8, status=0, env={"SHOP_TIMEOUT_S": "0.3"})
    assert bundle.findings == []
    summary = bundle.summary
    assert (summary["cases"], summary["complete"], summary["findings"]) == (200, True, 0)
    assert summary["cases_without_fault"] < 50
    assert {target["match"].get("path") for target in summary["targets"]} == {
        None, "/prices", "/cached-prices", "/charge"}
