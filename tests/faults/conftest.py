import pytest


@pytest.fixture
def redis(new_redis):
    return new_redis()


@pytest.fixture
def settings(sandbox, redis):
    """Every test here has a Redis of its own to mistreat."""
    return sandbox.settings() | {"REDIS_URL": redis.url}


@pytest.fixture(params=["down", "frozen"])
def outage(request, redis):
    """`begin, end = outage`."""
    return (redis.kill, redis.start) if request.param == "down" else (redis.freeze, redis.thaw)
