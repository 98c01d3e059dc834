"""Telling the engineer, once, that a model or a prompt version draws clearly more reports than the others."""

from contextlib import suppress

from griot.config.context import Context
from griot.config.log import log
from griot.config.profile import WrongField, fill
from griot.notifications.delivery.submit import Intake
from griot.notifications.figures import variants
from griot.notifications.figures.variants import DAYS, Excess, Variant, excesses
from griot.notifications.reports.report import MODEL_ALARM, draft
from griot.notifications.reports.submission import Submission
from griot.notifications.storage.quota import Quota
from griot.notifications.storage.transaction import is_spent
from griot.voice_tools.conversations.pools import Pools
from griot.voice_tools.conversations.trials import Trials


async def compare_variants(intake: Intake, pools: Pools, trials: Trials) -> None:
    """The job."""
    store, profile = intake.notifier.store, intake.notifier.profile
    for excess in excesses(await variants.rivals(store)):
        agent = profile.agents.get(excess.variant.agent)
        is_stopped = bool(agent and agent.withdraw_on_alarm and await trials.stop_if_it_is(excess.variant))
        once = Quota.once(store.keys.alarm(*excess.variant, days=DAYS))
        if not await is_spent(store, once):  # Else an operator may have undone the withdrawal.
            await _raise_alarm(intake, pools, excess, once, is_stopped=is_stopped)


async def _raise_alarm(
    intake: Intake, pools: Pools, excess: Excess[Variant], once: Quota, *, is_stopped: bool
) -> None:
    profile, (variant, own, others) = intake.notifier.profile, excess
    labels = profile.labels
    text = fill(
        labels.alarm,
        what=f"{getattr(labels, variant.trait)} {variant.value}",
        where=f"{variant.agent}, {getattr(labels, variant.mode)}",
        reported=own.reported,
        conversations=own.conversations,
        others_reported=others.reported,
        others_conversations=others.conversations,
    )
    agent = profile.agents.get(variant.agent)
    if variant.trait == "model" and agent and agent.withdraw_on_alarm:
        with suppress(WrongField):  # It has left the pool, or is the last one in it.
            await pools.withdraw(variant.agent, variant.mode, variant.value, by="alarm", at_once=False)
            text += f" {labels.alarm_withdrawn}"
    elif is_stopped:
        text += f" {labels.alarm_stopped}"
    context = Context.model_validate({"agent": variant.agent, variant.trait: variant.value})
    report = draft(profile, context, "system", text, "high", rule=MODEL_ALARM)
    status, id, _ = await intake.submit(Submission(report, [once]))
    if status == "reported":
        log.warning(
            "alarm.raised", extra={"report": id, "agent": variant.agent, variant.trait: variant.value}
        )
