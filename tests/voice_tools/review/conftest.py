import pytest

from tests.evals.openrouter import KEY, OpenRouter
from tests.notifications.safeguarding.support import CARE
from tests.voice_tools.conversations.support import crm
from tests.voice_tools.review.support import answer


@pytest.fixture
def model(sandbox, monkeypatch):
    monkeypatch.setattr("griot.voice_tools.review.analysis.reader.PAUSES", (0.01, 0.01))
    monkeypatch.setattr("griot.voice_tools.review.analysis.analyst.FIRST_PAUSE", 0.05)
    mock = OpenRouter()
    mock.intercept = answer
    sandbox.app.routes[:0] = mock.app.routes
    endpoint = {"OPENROUTER_BASE_URL": f"{sandbox.url}/api/v1", "OPENROUTER_API_KEY": KEY}
    mock.settings = endpoint | {"GRIOT_ANALYSIS_MODEL": "x/reader"} | crm(sandbox) | CARE
    mock.finds = lambda **found: setattr(mock, "intercept", lambda request: answer(request, **found))
    yield mock
    mock.released.set()
