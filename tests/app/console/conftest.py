import html
import re
from contextlib import AsyncExitStack

import httpx
import pytest


def filled_in(page, action, **fields):
    """What a browser sends for the first button of a page that posts to `action`."""
    target = re.search(rf'(form="act" form)?action="([^"]*{action}[^"]*)"', page)
    start = page.index('<form id="act"') if target[1] else page.rindex("<form", 0, target.start())
    hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page[start:].partition("</form>")[0])
    return html.unescape(target[2]), {name: html.unescape(value) for name, value in hidden} | fields


def told(page):
    """The result that a page shows."""
    return html.unescape(re.search(r'<p role="status">(.*?)</p>', page)[1])


class Visitor(httpx.AsyncClient):
    """Keeps cookies, as a browser does, and signs its forms once it has signed in."""

    def __init__(self, griot):
        super().__init__(base_url=griot.url, trust_env=False, verify=False)  # Plain HTTP: no certificates.
        self.key = griot.settings["GRIOT_ADMIN_KEY"].split(",")[0]
        self.csrf = ""

    async def try_key(self, key, **fields):
        return await self.post("/console/sign-in", data={"key": key} | fields)

    async def sign_in(self, key=None):
        assert (await self.try_key(key or self.key)).status_code == 303
        self.csrf = re.search(r'name="csrf" value="(.+?)"', await self.read("/console"))[1]
        return self

    async def read(self, path, **params):
        return (await self.get(path, params=params or None)).raise_for_status().text

    async def press(self, path, **fields):
        return await self.post(path, data={"csrf": self.csrf} | fields)

    async def submit(self, page, action, **fields):
        """Press the button of a page that posts to `action`, and return the page that follows."""
        address, data = filled_in(page, action, **fields)
        return (await self.post(address, data=data, follow_redirects=True)).text

    async def follow(self, page, text):
        """Open the link of a page that begins with `text`."""
        return await self.read(html.unescape(re.search(rf'href="([^"]*)"[^>]*>{text}', page)[1]))


@pytest.fixture
async def visit():
    """`visit(griot)` is a new visitor, with no cookie."""
    async with AsyncExitStack() as stack:

        def visit(griot):
            stack.push_async_callback((visitor := Visitor(griot)).aclose)
            return visitor

        yield visit


@pytest.fixture
async def operator(griot, visit):
    return await visit(griot).sign_in()
