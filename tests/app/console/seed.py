"""Data put straight into a service's store, for tests that need more than a call would give."""

from datetime import timedelta

from griot.config.context import Context
from griot.notifications.figures import counts
from griot.notifications.reports.report import Report, Statement
from griot.notifications.reports.submission import Submission
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.storage.transaction import Transaction


async def stored(griot, description="Le son coupe", **fields):
    report = Report(
        **{"source": "voice", "severity": "low", "category": "audio"} | fields, description=description
    )
    distress = DistressSubmission(report, statements=[Statement(description, flagged=True)])
    return (
        await griot.service.intake.submit(distress if report.kind == "distress" else Submission(report))
    ).id


async def counted(griot, model, version, days_ago=0, **measures):
    transaction = Transaction(griot.service.store)
    transaction.at -= timedelta(days=days_ago)
    for measure, times in measures.items():
        for _ in range(times):
            counts.count(transaction, measure, Context(model=model, prompt_version=version))
    await transaction.commit()


def link_to(griot, id, group="email", channel=None):
    notifier = griot.service.notifier
    contact = next(each for each in notifier.group(group) if channel in (None, each.channel))
    return notifier.links.to(id, contact.id).removeprefix(griot.url)
