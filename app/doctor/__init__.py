"""Checking a deployment, and saying how to fix it. Nothing here sends an alert unless asked to."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, suppress

import httpx

from griot.app import durability
from griot.app.configuration import read_configuration
from griot.app.diagnosis import Diagnosis
from griot.app.doctor import models, providers, redis
from griot.app.service import Service
from griot.config.context import Context
from griot.config.env import Env
from griot.config.files import ConfigError
from griot.notifications.delivery.health import Health, health
from griot.notifications.oncall.triage import Change, change_one
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.people import Person
from griot.notifications.reports.report import draft
from griot.notifications.reports.submission import Submission
from griot.notifications.storage.store import StoreError


async def run_checks(env: Env, *, offline: bool, receipt_seconds: float | None) -> AsyncIterator[Diagnosis]:
    try:
        service = Service(read_configuration(env))
    except ConfigError as error:
        for problem in error.problems:
            yield Diagnosis("FAIL", "settings", problem)
        return
    async with aclosing(service):
        channels = ", ".join(dict.fromkeys(each.channel for each in service.notifier.first))
        yield Diagnosis(
            "ok", "settings", f"profile {service.profile.name}; alerts go first by {channels or 'no channel'}"
        )
        for warning in service.warnings:
            yield Diagnosis("warn", "settings", warning)
        for agent in service.profile.agents:
            if service.profile.call_fields(agent).get("retentionPolicy", "").endswith("AUTO_DELETE"):
                detail = "with AUTO_DELETE, Ultravox may delete a transcript before Griot has read it"
                fix = "remove retentionPolicy, and delete each call yourself once call.completed has come"
                yield Diagnosis("warn", f"{agent} retention", detail, fix)
        if offline:
            return
        checks = (
            _redis(service),
            providers.check_smtp(service),
            providers.check_twilio(service),
            providers.check_ultravox(service),
            models.check_models(service, env),
        )
        for check in checks:
            async for finding in check:
                yield finding
        if service.settings.public_url:
            yield await _public_url(service.http, service.settings.public_url)
        if receipt_seconds is not None:
            yield Diagnosis("...", "test alert", f"sending, then waiting up to {receipt_seconds:g} s")
            with suppress(StoreError):  # Already reported above.
                for finding in await _test_alert(service, receipt_seconds):
                    yield finding


async def _redis(service: Service) -> AsyncIterator[Diagnosis]:
    store = service.store
    try:
        await store.probe()
        known = await store.server_info()
        delivery, pools = await health(service.notifier), await service.pools.show()
    except StoreError as error:
        yield Diagnosis(
            "FAIL", "Redis", str(error), "check REDIS_URL, and that Redis is running and not full"
        )
        return
    yield Diagnosis("ok", "Redis", f"takes writes; version {known.get('redis_version', 'unknown')}")
    yield durability.persistence(known)
    yield durability.eviction(known)
    yield redis.connections(known, store.storage, delivery.workers)
    for finding in _delivery(delivery):
        yield finding
    for each in pools:
        if each.overridden_at:
            detail = f"an override is on since {each.overridden_at:%Y-%m-%d %H:%M} UTC: {each.pool}"
            fix = f"griot pool undo {each.agent} {each.channel} goes back to {each.earlier or each.deployed}"
            yield Diagnosis("warn", f"pool of {each.agent} {each.channel}", detail, fix)


def _delivery(delivery: Health) -> Iterator[Diagnosis]:
    if delivery.workers:
        yield Diagnosis("ok", "workers", f"{delivery.workers} taking jobs")
    else:
        detail = f"no worker is taking jobs; {delivery.pending} deliveries are waiting"
        yield Diagnosis(
            "FAIL" if delivery.pending else "warn", "workers", detail, "start griot serve or griot worker"
        )
    if delivery.unreadable:
        detail = f"{delivery.unreadable} unreadable records or jobs were set aside"
        yield Diagnosis("warn", "delivery", detail, "the console's dead letters page lists them")
    if delivery.failing:
        detail = f"failing or stalled: {', '.join(delivery.failing)}"
        yield Diagnosis(
            "warn", "delivery", detail, "check that a worker runs; griot reports show REF gives the error"
        )
    if delivery.dead_letters or delivery.expired_this_week:
        detail = f"{delivery.dead_letters} dead letters; {delivery.expired_undelivered} expired undelivered"
        yield Diagnosis("warn", "delivery", detail, "mend the cause, then run griot reports replay --all")


async def _public_url(http: httpx.AsyncClient, url: str) -> Diagnosis:
    fix = "set GRIOT_PUBLIC_URL to the HTTPS address that reaches this service, with no redirect"
    try:
        response = await http.get(f"{url}/healthz", timeout=5)
    except httpx.HTTPError as error:
        return Diagnosis("FAIL", "public URL", f"{url} cannot be reached ({type(error).__name__})", fix)
    if response.status_code != 200:
        return Diagnosis("FAIL", "public URL", f"{url}/healthz answered {response.status_code}", fix)
    if not url.startswith("https://") or "_" in httpx.URL(url).host:
        return Diagnosis("warn", "public URL", "providers need HTTPS, and a host with no underscore", fix)
    return Diagnosis("ok", "public URL", url)


async def _test_alert(service: Service, seconds: float) -> list[Diagnosis]:
    """Goes the whole way, through the running worker, so that it tests what a real report would meet."""
    if not (notifier := service.notifier).first:
        return [Diagnosis("FAIL", "test alert", "no alert channel is set", "set one, or leave out --send")]
    report = draft(notifier.profile, Context(), "system", notifier.profile.labels.test, "high")
    id = (await service.intake.submit(Submission(report))).id
    ringing = {each.id for each in notifier.first if each.rings}
    wanted = {each.id for each in notifier.first}

    def arrived(delivery: Delivery) -> bool:
        return delivery.state == ("delivered" if delivery.destination in ringing else "sent")

    end = time.monotonic() + seconds
    while True:
        record = await notifier.records.get(id)
        deliveries = [each for each in (record.deliveries if record else []) if each.destination in wanted]
        if time.monotonic() > end or all(
            arrived(each) or each.state in ("dead", "summarised") for each in deliveries
        ):
            break
        await asyncio.sleep(0.2)
    await change_one(notifier, id, Change("resolved", by=Person("griot doctor", is_team=True)))
    return [_verdict(id, each, arrived(each)) for each in deliveries]


def _verdict(id: str, delivery: Delivery, arrived: bool) -> Diagnosis:
    subject = f"test alert {id} by {delivery.channel} to {delivery.to}"
    if arrived:
        return Diagnosis("ok", subject, "delivered" if delivery.receipt else "accepted by the server")
    if delivery.state == "summarised":
        return Diagnosis("warn", subject, "held by flood control", "try again in ten minutes")
    if not delivery.attempts:
        return Diagnosis("FAIL", subject, "nobody tried to send it", "start griot serve or griot worker")
    if error := delivery.attempts[-1].error:
        return Diagnosis("FAIL", subject, error, "mend that, then run this again")
    return Diagnosis(
        "FAIL",
        subject,
        "no receipt came in time",
        "check the phone, and that Twilio can reach GRIOT_PUBLIC_URL",
    )
