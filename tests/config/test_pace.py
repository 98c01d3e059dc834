import asyncio

from griot.config.env import Env
from griot.config.profile import load_profile
from griot.notifications.reports.turns import Turn, read_long_history
from griot.voice_tools.review.distress import read_distress


async def turns_of_others_during(work):
    task, turns = asyncio.ensure_future(work), 0
    while not task.done():
        await asyncio.sleep(0)
        turns += 1
    return task.result(), turns


async def test_others_run_between_every_two_pieces_of_a_long_text(monkeypatch):
    monkeypatch.setattr("griot.config.pace._SLICE_SECONDS", 0)
    paste = Turn(role="user", text="QUJD " * 20_000 + ". Je veux mourir.")
    found, turns = await turns_of_others_during(read_distress(load_profile(Env({})), [paste]))
    assert found.statements[0].text.endswith("Je veux mourir.")
    assert turns > len(paste.text) // 2000


async def test_others_run_while_a_long_history_is_read(monkeypatch):
    monkeypatch.setattr("griot.config.pace._SLICE_SECONDS", 0)
    history, turns = await turns_of_others_during(
        read_long_history([{"role": "user", "content": "oui"}] * 50)
    )
    assert len(history) == 50 < turns
