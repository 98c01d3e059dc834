import pytest


@pytest.fixture(autouse=True)
def short_wait_for_late_reports(monkeypatch):
    monkeypatch.setattr("griot.voice_tools.ultravox.events.LATE_REPORT_SECONDS", 0.1)
