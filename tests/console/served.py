"""A console and a real broker in one shell, with stand-ins for the services that speak to them."""

import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp

from tests.alert_broker.live import PARTS, Live
from tests.alert_broker.scenes import make_site
from tests.meshes import running
from vedette.bench.waiting import PATIENCE_S, until
from vedette.console.core import Console
from vedette.console.edge import ConsoleEdge
from vedette.site.model import Site


def site_with(nodes="a", **sections):
    site = make_site(nodes, outputs=[])
    return Site(**{name: getattr(site, name) for name in Site.model_fields} | sections)


class Served(Live):
    def __init__(self, shell, http):
        super().__init__(shell)
        self.http, self.edge = http, shell.services["console"].edge
        self.api = f"{self.edge.url}api/v1/"

    async def ask(self, method, path, body=None, **more):
        """The status and the JSON."""
        async with self.http.request(method, self.api + path, json=body, **more) as reply:
            return reply.status, json.loads(await reply.read())

    async def get(self, path, **more):
        status, body = await self.ask("GET", path, **more)
        assert status == 200, body
        return body

    async def act(self, alert_id, verb, headers=None, **more):
        body = {"verb": verb, **more}
        return await self.ask("POST", f"alerts/{alert_id}/actions", body, headers=headers)

    async def state(self, kind):
        return [item for item in await self.get("state") if item["type"] == kind]


async def heard(socket, wanted):
    """The next item that is wanted."""
    async with asyncio.timeout(PATIENCE_S):
        while True:
            for item in await socket.receive_json():
                if wanted(item):
                    return item


@asynccontextmanager
async def served(folder, site=None, node_id="a"):
    parts = PARTS | {"console": (Console, ConsoleEdge)}
    async with (
        running(site or site_with(), node_id, folder, parts) as shell,
        aiohttp.ClientSession() as http,
    ):
        await until(lambda: shell.services["console"].edge.board.listed)
        yield Served(shell, http)
