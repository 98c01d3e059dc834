"""A call's life. Each event is stored once under its own name, so order and repetition cannot matter."""

from collections.abc import Mapping
from typing import Any

from griot.config.call_fields import REQUEST_ID
from griot.config.context import Context, read_flat
from griot.config.log import log
from griot.config.profile import fill
from griot.notifications.clock import now
from griot.notifications.delivery.submit import Intake
from griot.notifications.figures import counts, variants
from griot.notifications.notifier import Notifier
from griot.notifications.reports.report import draft, short
from griot.notifications.reports.submission import ConversationState, Submission
from griot.notifications.storage import jobs
from griot.notifications.storage.keys import HOUR, Conversation
from griot.notifications.storage.quota import LimitReached, Quota
from griot.notifications.storage.store import Store
from griot.notifications.storage.transaction import Transaction, UserErased, transact
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.conversations.line import Line
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.ultravox import names

_COUNTED = "counted"

# All that is kept of a call object, which also holds the prompt, the join URL and maybe secrets.
_ALLOWED = {
    "created": "created_at",
    "joined": "joined_at",
    "ended": "ended_at",
    "endReason": "end_reason",
    "billedDuration": "billed_duration",
    "billingStatus": "billing_status",
}


async def record_event(
    intake: Intake, event: str, call_id: str, call: Mapping[str, Any], *, account_wide: bool = False
) -> None:
    """Store an event with all that follows from it. A repeat does nothing."""
    if event == "call.billed":  # It says all that `call.ended` does, which may have been lost.
        await record_event(intake, "call.ended", call_id, call, account_wide=account_wide)
    notifier, conversation = intake.notifier, call_conversation(call_id)
    facts = {name: short(call[field]) for field, name in _ALLOWED.items() if isinstance(call.get(field), str)}
    read_at, metadata = now(), await _context_of(notifier, conversation, call)
    synced = _synced_agent(notifier, call)
    began, capped = min(records.moment(call.get("created")) or read_at, read_at), False

    async def add(transaction: Transaction) -> bool:
        nonlocal capped
        conversation_state = ConversationState(read_at=now())
        if not (
            session := await sessions.add_event(transaction, conversation, event, facts, metadata, began)
        ):
            return False
        context = session.context
        await records.update(transaction, conversation, session)
        # A call that Griot creates was counted with its config request.
        if (
            synced
            and not context.conversation_id
            and not await sessions.read_memory(transaction, conversation, _COUNTED)
        ):
            sessions.write_memory(transaction, conversation, _COUNTED, "1")
            counts.count(transaction, "conversations", context)
            for trait in variants.TRAITS:
                if value := getattr(context, trait):
                    variants.count_conversation(
                        transaction, variants.Variant(synced.agent, "voice", trait, value)
                    )
        about = {
            "call_id": conversation.id,
            "user_id": context.user_id,
            **context.model_dump(exclude={"user"}),
        }
        line = Line.of(session)
        end_reason = line.end_reason(facts.get("end_reason"), records.moment(facts.get("ended_at")))
        about |= facts | ({"end_reason": end_reason} if end_reason else {})
        about |= {"outcome": outcome} if (outcome := line.outcome_after(end_reason)) else {}
        notifier.publish(transaction, event, about, context.user_id)
        if event == "call.ended":
            try:  # Before the event is stored, so that after a crash Ultravox's retry files the report.
                await _report_failure(
                    intake,
                    conversation,
                    context,
                    conversation_state,
                    None if line.excuses(end_reason) else end_reason,
                )
            except UserErased:
                log.info("report.erased_before_stored", extra={"call": conversation.id})
            except LimitReached:
                capped = True
            jobs.cancel(transaction, jobs.EndConversation.of(conversation))  # It would ask if it has ended.
            jobs.enqueue(transaction, jobs.EndConversation.of(conversation, may_be_foreign=account_wide))
        return True

    if await transact(notifier.store, add, replicated=True):
        log.info(
            event,
            extra={"call": conversation.id, "end_reason": facts.get("end_reason"), "report_capped": capped},
        )


async def is_another_deployments(
    store: Store, deployment: str, call_id: str, call: Mapping[str, Any]
) -> bool:
    """An account's webhook tells of all its calls, those of a staging copy included."""
    if synced := names.agent_of(call):
        return synced.deployment != deployment
    made_by_a_griot = isinstance(metadata := call.get("metadata"), dict) and REQUEST_ID in metadata
    return made_by_a_griot and not (await sessions.read(store, call_conversation(call_id))).exists


async def _report_failure(
    intake: Intake,
    conversation: Conversation,
    context: Context,
    conversation_state: ConversationState,
    end_reason: str | None,
) -> None:
    """File one report for a call that ended in an error. Raises LimitReached past the hourly cap."""
    profile, keys = intake.notifier.profile, intake.notifier.keys
    rule = profile.reports.call_failures
    if not rule or end_reason not in rule.end_reasons:
        return
    text = fill(rule.description, end_reason=end_reason)
    report = draft(
        profile, context, "system", text, rule.severity, rule.category or "", call_id=conversation.id
    )
    once = keys.quota("call-failed", conversation.id)
    hourly = Quota(keys.quota("call-failures", seconds=HOUR), report.id, rule.per_hour, HOUR)
    await intake.submit(Submission(report, [Quota.once(once), hourly], conversation_state=conversation_state))


async def _context_of(notifier: Notifier, conversation: Conversation, call: Mapping[str, Any]) -> Context:
    """From the call's metadata, the name of its Ultravox agent, its conversation, and the backend's key."""
    fields = dict(given) if isinstance(given := call.get("metadata"), dict) else {}
    if synced := _synced_agent(notifier, call):
        fields |= {"agent": synced.agent, "prompt_version": synced.prompt_version}
    context = await sessions.completed(notifier.store, read_flat(fields | {"model": call.get("model")}))
    return context.completed_by(await sessions.backend_context(notifier.store, conversation.id))


def _synced_agent(notifier: Notifier, call: Mapping[str, Any]) -> names.SyncedAgent | None:
    """Which of ours it is, if Ultravox started the call from an agent that `sync` made."""
    synced = names.agent_of(call)
    return synced if synced and synced.agent in notifier.profile.agents else None
