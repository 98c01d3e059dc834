import ssl

import pytest

from griot.config.files import ConfigError
from griot.config.settings import Storage
from griot.notifications.storage.connection import check_url, close, connect


def storage(url):
    return Storage.model_validate({"REDIS_URL": url})


def pool_for(url):
    return connect(storage(url)).connection_pool


def test_a_sentinel_url_keeps_the_masters_credentials_apart_from_the_sentinels():
    pool = pool_for("rediss+sentinel://me:p%40ss@one,[::1]:7/main/2?sentinel_password=s&ssl_ca_certs=/ca.pem")
    assert pool.service_name == "main" and "SSL" in pool.connection_class.__name__
    master = {"username": "me", "password": "p@ss", "db": 2, "ssl_ca_certs": "/ca.pem", "socket_timeout": 2}
    assert master.items() <= pool.connection_kwargs.items()
    sentinels = [each.connection_pool.connection_kwargs for each in pool.sentinel_manager.sentinels]
    assert [(each["host"], each["port"], each["username"], each["password"]) for each in sentinels] == [
        ("one", 26379, None, "s"),
        ("::1", 7, None, "s"),
    ]
    assert all(each["ssl_ca_certs"] == "/ca.pem" for each in sentinels)


@pytest.mark.parametrize("rest", ["one:26379", "/main", "one:port/main", "one/main/zero", ":26379/main"])
def test_a_sentinel_url_that_cannot_be_read_is_refused(rest):
    with pytest.raises(ConfigError, match="REDIS_URL"):
        pool_for(f"redis+sentinel://{rest}")


@pytest.mark.parametrize("scheme", ["redis", "rediss", "redis+cluster", "redis+sentinel"])
@pytest.mark.parametrize(
    "password",
    ["hun#ter2", "12#hunter", "hun/ter2", "12/hunter", "/hunter", "12?hunter", "1?hunter=2", "[hunter"],
)
def test_a_password_that_would_change_the_address_is_refused_with_advice(scheme, password):
    path = "main" if "sentinel" in scheme else "0"
    with pytest.raises(ConfigError, match=r"REDIS_URL.*percent-encode") as raised:
        check_url(storage(f"{scheme}://:{password}@host:6379/{path}"))
    assert "hunter" not in str(raised.value) and "ter2" not in str(raised.value)


async def test_an_encoded_password_signs_in(new_redis):
    redis = new_redis("--requirepass", "a#b/c?d@e")
    client = connect(storage(f"redis://:a%23b%2Fc%3Fd@e@127.0.0.1:{redis.port}/0"))
    assert await client.ping()
    await close(client)


@pytest.mark.parametrize(
    ("url", "verifies"),
    [
        ("rediss://host?ssl_cert_reqs=CERT_REQUIRED", ssl.CERT_REQUIRED),
        ("rediss://host?ssl_cert_reqs=CERT_NONE", ssl.CERT_NONE),
        ("rediss://host?ssl_cert_reqs=None", ssl.CERT_NONE),
        ("rediss://host?ssl=True", ssl.CERT_REQUIRED),
        ("redis://host?ssl=True", ssl.CERT_REQUIRED),
        ("redis+sentinel://host/main?ssl=true&ssl_cert_reqs=optional", ssl.CERT_OPTIONAL),
    ],
)
def test_other_clients_spellings_of_tls_work(url, verifies):
    assert check_url(storage(url)) == []
    assert pool_for(url).make_connection().ssl_context.get().verify_mode == verifies


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://host?ssl_cert_reqs=none", "no TLS"),
        ("redis+cluster://host:1?ssl_ca_certs=/ca.pem", "no TLS"),
        ("rediss://host?ssl=false", "contradicts"),
        ("rediss://host?ssl_cert_reqs=maybe", "cannot be read"),
        ("rediss://host?ssl_ca_certs=/nowhere.pem", "cannot be loaded"),
        ("rediss+cluster://host:1?ssl_ca_certs=/nowhere.pem", "cannot be loaded"),
        ("rediss+sentinel://host/main?ssl_certfile=/nowhere.pem", "cannot be loaded"),
        ("redis://host?password=a#b", "percent-encode"),
        ("redis://host?family=6", "cannot be read"),
        ("redis+sentinel://host/main?family=6", "cannot be read"),
        ("redis://host?socket_timeout=soon", "cannot be read"),
        *(
            (f"redis://host?{each}", "too low")
            for each in ("db=-1", "socket_timeout=0", "socket_connect_timeout=0")
        ),
        ("redis://one,two", "cannot be read"),
        ("redis://${REDIS_HOST}", "cannot be read"),
        ("unix://redis.sock", "cannot be read"),
    ],
)
def test_a_url_that_could_never_connect_is_refused_at_start_up(url, cause):
    with pytest.raises(ConfigError, match=f"REDIS_URL.*{cause}"):
        check_url(storage(url))


@pytest.mark.parametrize(
    "url",
    [
        "redis://",
        "redis://host?ssl=false",
        "redis://me:p@ss@[::1]:7/2?client_name=griot&health_check_interval=5",
        "redis://host/0?password=p@ss",
        "rediss://host/0#insecure",
        "redis+cluster://:p%2Fss@host:1",
        "redis+sentinel://one, two/main?sentinel_password=p@ss",
        "unix://:secret@/run/redis@main.sock?db=1",
    ],
)
def test_an_unusual_url_that_works_is_accepted(url):
    assert check_url(storage(url)) == []


@pytest.mark.parametrize("rest", ["/griot", "/1/2", "/-1", "?socket_timeout=0.5", "?max_connections=1"])
def test_a_url_that_connects_but_not_as_meant_is_warned_of(rest):
    [warning] = check_url(storage(f"redis://host{rest}"))
    assert warning.startswith("REDIS_URL")
