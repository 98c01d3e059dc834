import pytest

from tests.voice_tools.runtime.support import Tools


@pytest.fixture
def tools(tmp_path, start):  # Its gate opens before the services stop.
    made = []

    def make(source, **edits):
        made.append(Tools(tmp_path / f"tools-{len(made)}", source, **edits))
        return made[-1]

    yield make
    for each in made:
        each.release()
