import asyncio

from aiohttp import web

from vedette.bench.waiting import PATIENCE_S
from vedette.runtime import http


async def hello(_):
    return web.Response(text="hello")


async def test_idle_connections_give_way_and_rubbish_is_not_logged(caplog):
    async with http.serving([web.get("/", hello)], "127.0.0.1", 0) as port:
        links = [
            await asyncio.open_connection("127.0.0.1", port)
            for _ in range(2 * http.MAX_CONNECTIONS)
        ]
        links[-1][1].write(b"GET / HTTP/1.0\r\n\r\n")
        links[-2][1].write(b"GET / HTTP/1.0\r\nX: " + b"x" * 10_000 + b"\r\n\r\n")

        async with asyncio.timeout(PATIENCE_S):
            assert await links[0][0].read() == b""
            assert (await links[-1][0].read()).endswith(b"hello")
            assert b" 400 " in await links[-2][0].read()
        for _, writer in links:
            writer.close()
    assert not [record for record in caplog.records if record.name == http.log.name]
