from argparse import Namespace
from dataclasses import replace

import pytest

from benchmarks import chaos


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.usefixtures("redis")  # For its check that a Redis is installed.
@pytest.mark.parametrize("empty", [False, True])
async def test_a_short_chaos_run_leaves_nothing_confirmed_untold(tmp_path, monkeypatch, empty):
    monkeypatch.setattr(chaos, "DELAYS", (0.02, 1, 3))
    assert await chaos.run(
        Namespace(reports=200, rate=30, every=1, seed=1, direct=False), tmp_path, empty=empty
    )


def test_the_chaos_run_fails_on_a_missing_report_or_an_exceeded_quota():
    three = [(id, "call-1") for id in "ABC"]
    sound = chaos.Findings(dict(three), three, three * 2, three)
    assert sound.holds(direct=False)
    for place in ("stored", "email", "whatsapp"):
        for copies in (three[:2], [*three, ("D", "call-1")]):
            assert not replace(sound, **{place: copies}).holds(direct=False)
            assert replace(sound, **{place: copies}).holds(direct=True)
    assert not replace(sound, email=[], whatsapp=[]).holds(direct=True)
    assert not replace(sound, confirmed={}).holds(direct=False)


def test_the_chaos_run_fails_on_a_statement_that_is_lost_or_leaked():
    sound = chaos.Statements({"a"}, {"a"}, {"a"}, set())
    assert sound.holds(direct=False)
    for fault in ({"stored": set()}, {"emailed": set()}, {"leaked": {"a"}}, {"confirmed": set()}):
        assert not replace(sound, **fault).holds(direct=False)


def test_with_an_empty_redis_the_chaos_run_fails_on_what_a_living_process_left_untold():
    confirmed_by = {"A": {"web-1"}, "B": {"web-2"}, "peur-1-0": {"web-1", "web-2"}}
    assert chaos.Untold(confirmed_by, {"A", "peur-1-0"}).holds()
    assert not chaos.Untold(confirmed_by, {"A", "B"}).holds()
    assert not chaos.Untold(confirmed_by, {"B", "peur-1-0"}).holds()
