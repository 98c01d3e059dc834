"""When a bug report is the same as an earlier one, and so joins it. Nothing here does I/O."""

from griot.config.profile import Profile
from griot.config.schema import SEVERITIES
from griot.notifications.clock import later
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import Report
from griot.notifications.reports.submission import Submission
from griot.notifications.storage.quota import LimitReached

SAME_THING_SECONDS = 300
"""In a chat, what Griot notices and what the model reports are about one thing only if this close."""


def adds_to(profile: Profile, report: Report, earlier: Report) -> bool:
    """The one rule: a report that adds a severity, a category or a screen joins no other."""
    return (
        SEVERITIES.index(report.severity) > SEVERITIES.index(earlier.severity)
        or report.category not in (earlier.category, profile.reports.default_category)
        or report.screen not in (earlier.screen, None)
    )


def may_join_in_other_words(report: Report) -> bool:
    """Only what Griot's reading finds, and what the model reports in a chat. A call is read once it ends."""
    return bool(report.conversation) and (bool(report.rule) or report.source == "chat")


def joins(profile: Profile, report: Report, record: Record) -> bool:
    """Whether a report that may join in other words does join this one, from the same call or chat."""
    earlier = record.report
    user_ids = {report.user_id, earlier.user_id} - {None}
    if earlier.kind != "bug" or len(user_ids) > 1 or adds_to(profile, report, earlier):
        return False
    if earlier.number_of(report.description):  # It has joined before. Only a person can say it anew.
        return report.automatic or record.state != "resolved"
    if record.state == "resolved":
        return False
    is_close = bool(report.call_id) or report.created_at < later(SAME_THING_SECONDS, earlier.created_at)
    if report.automatic:
        return is_close
    # The model's first report is about what Griot noticed. Its next is about something else.
    return is_close and bool(earlier.rule) and not any(each.flagged for each in earlier.further_words)


def repeats(
    profile: Profile, submission: Submission, id: str, earlier: Report | None, is_resolved: bool = False
) -> bool:
    """Whether a submission joins the report `id`, which one of its quotas has seen with the same words.

    `earlier` is that report, unless it is gone. Raises LimitReached for a key that was used for another.
    """
    if submission.report.automatic:  # Its quota is what makes it once.
        return True
    is_another = earlier is not None and adds_to(profile, submission.report, earlier)
    if id == submission.after:  # Only its source's own cap still has it, so this is a request sent again.
        if is_another:
            raise LimitReached(submission.quotas[0], 0)
        return True
    # A person who says it again after it was resolved is telling us that it is not mended.
    return earlier is not None and not is_another and not is_resolved
