import aiohttp

from tests.console.served import site_with
from tests.meshes import running
from vedette.console.core import Console
from vedette.console.listening import listen, url_of
from vedette.demo.door import console_on, waiting_page
from vedette.runtime.monitor import HOST, Monitor


async def test_the_demos_port_says_what_it_waits_for_then_serves_the_console(tmp_path):
    monitor = Monitor()
    monitor.waiting_for = "kernels to compile"

    async def get(path):
        async with aiohttp.ClientSession() as http, http.get(url + path) as reply:
            return reply.status, await reply.text()

    with listen(HOST, 0, advice="") as listener:
        url = url_of(listener, secure=False)
        async with waiting_page(listener, monitor):
            status, page = await get("")
            assert status == 503 and "Waiting for kernels to compile" in page
            assert (await get("ready"))[0] == 503
        parts = {"console": (Console, console_on(listener, monitor.routes()))}
        async with running(site_with(), "a", tmp_path, parts):
            assert 'id="headline"' in (await get(""))[1]
            assert "process_cpu_seconds_total" in (await get("metrics"))[1]
            assert '"alert-broker"]' in (await get("api/v1/state"))[1]  # it says what it lacks
