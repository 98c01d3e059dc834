"""Telephone calls at the mock Twilio, which follows TwiML."""

import asyncio

CALLER = "+2250707123456"


async def call_in(griot, sandbox, caller=CALLER):
    return await sandbox.twilio.call_in(f"{griot.url}/webhooks/twilio/voice", caller)


async def settled(sandbox):
    await asyncio.gather(*sandbox.twilio.callbacks)


async def answer(griot, line, call_id):
    """Someone picks up an outbound call that was left ringing."""
    await line.request(f"{griot.url}/webhooks/twilio/answered?call={call_id}")
    return line.call
