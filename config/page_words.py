"""The words of the pages that a safeguarding lead sees. `defaults/pages` has them in other languages."""

from pathlib import Path

from pydantic import Field

from griot.config.files import read_toml
from griot.config.table import Table, Text

_SHIPPED = Path(__file__).parent / "defaults/pages"


class PageWords(Table):
    time_format: Text = "%d/%m/%Y %H:%M"
    report: Text = "Safeguarding report"
    reports: Text = "Safeguarding reports"
    no_reports: Text = "There are none."
    older: Text = "Older"
    console: Text = "Console"
    unidentified: Text = "Name not known"
    one_statement: Text = "1 statement"
    statements: Text = "{count} statements"
    newest: Text = "Newest"
    earlier: Text = "Earlier statements"
    by_agent: Text = "as the agent put it"
    dropped: Text = "This report is full. Older statements that were dropped: {count}."
    from_bug_reports: Text = "Also reported as a fault, and now hidden from the technical team"
    details: Text = "Who it is"
    detail_names: dict[str, Text] = Field(
        {"id": "Id", "name": "Name", "phone": "Phone", "level": "Level", "country": "Country"}
    )
    conversation: Text = "The conversation"
    transcript: Text = "The whole call"
    user_turn: Text = "User"
    agent_turn: Text = "Agent"
    erased: Text = (
        "Someone has asked for this person's data to be erased. "
        "This report is kept until you resolve it, and deleted a week later."
    )

    state_open: Text = "Waiting"
    state_acknowledged: Text = "In hand"
    state_resolved: Text = "Resolved"

    note_field: Text = "Note. Any of these buttons saves it"
    add_note: Text = "Save the note"
    acknowledge: Text = "Acknowledge"
    resolve: Text = "Resolve"
    reopen: Text = "Reopen"
    undo: Text = "Undo"
    replay: Text = "Try again"
    dismiss: Text = "Give up on these alerts"
    dismiss_warning: Text = "They will never be sent, and this cannot be undone. No report is changed."
    delete: Text = "Delete this report"
    delete_warning: Text = "This cannot be undone."

    alerts: Text = "Who was told"
    alert_sent: Text = "Sent"
    alert_waiting: Text = "Not sent yet"
    alert_failed: Text = "Could not be sent"
    alerts_failed: Text = "Some alerts could not be sent."

    timeline: Text = "History"
    event_created: Text = "Reported"
    event_read: Text = "Read"
    event_note: Text = "Note"
    event_acknowledged: Text = "Acknowledged"
    event_resolved: Text = "Resolved"
    event_reopened: Text = "Reopened"
    event_escalated: Text = "Reminder sent"
    event_replayed: Text = "Alerts sent again"
    event_dismissed: Text = "Alerts given up"
    event_link_sent: Text = "New link sent"
    event_erasure_requested: Text = "Erasure requested"

    now_in_state: Text = "This report is now: {state}."
    changed_meanwhile: Text = "{name} had changed it since your page was loaded."
    replayed: Text = "Alerts tried again: {count}. Sent so far: {sent}."
    dismissed: Text = "Alerts that will never be sent: {count}."
    recent_actions: Text = "Your actions in the last hour"
    undone: Text = "Undone"
    too_late: Text = "Nothing was undone: that was over an hour ago."
    unfinished: Text = "An action has not finished, so only part of it may be done."
    note_saved: Text = "Your note is saved."
    note_too_long: Text = "A note may have at most {count} characters. Nothing was changed."
    further_words: Text = (
        "More was said after this page was loaded, so its state was not changed. Read that first."
    )
    deleted: Text = "The report is deleted."
    gone: Text = "There is no such report. It may have been deleted."
    failed: Text = "That did not finish. Try again in a moment."
    not_saved: Text = "What you typed was not saved"

    link_expired: Text = "This link has expired."
    send_link: Text = "Send me a new link"
    link_sent: Text = "A new link is on its way to you, in the same way as the last."
    sign_in: Text = "Sign in"
    sign_out: Text = "Sign out"
    email_field: Text = "Your email address"
    email_button: Text = "Email me a link"
    email_sent: Text = "If that address gets alerts, a link to sign in is on its way to it."
    email_text: Text = (
        "Open this link to sign in. It works once, within an hour. If you did not ask for it, ignore it."
    )
    sign_in_expired: Text = "This link has expired, or has been used. Ask for another."


def page_words(locale: str, own: PageWords) -> PageWords:
    """The profile's own words count over its language's."""
    file = _SHIPPED / f"{locale.partition('-')[0].lower()}.toml"
    return PageWords(**(read_toml(file) if file.exists() else {}) | own.model_dump(exclude_unset=True))
