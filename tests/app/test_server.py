"""The HTTP server itself, on the event loop that production uses."""

import asyncio
import socket
from contextlib import ExitStack

import uvloop
from starlette.responses import Response
from starlette.routing import Route, Router

from griot.app.server import listen, serving


def test_a_burst_of_new_connections_is_accepted_in_a_few_turns_of_the_loop():
    """A busy server's turns are long, so one connection a turn leaves the last caller waiting for seconds."""
    answered = []

    async def answer(request):
        answered.append(request)
        return Response()

    async def turns_for(count):
        listener, turns = listen(), 0
        async with serving(Router([Route("/", answer)]), listener):
            with ExitStack() as clients:
                for _ in range(count):
                    client = clients.enter_context(socket.create_connection(listener.getsockname()))
                    client.sendall(b"GET / HTTP/1.1\r\nHost: griot\r\n\r\n")
                while len(answered) < count and turns < count:
                    await asyncio.sleep(0)
                    turns += 1
        return turns

    assert uvloop.run(turns_for(100)) < 25
