import asyncio
import getpass
import json
import stat

import pytest
from click.testing import CliRunner

from tests.alert_broker.live import NASTY, live
from tests.alert_broker.scenes import make_site
from vedette.cli.alerts import command
from vedette.errors import InputError
from vedette.record.control import SOCKET_NAME
from vedette.site.load import dump_site

SITE = make_site("a", outputs=[], mode="approval")


@pytest.fixture
def alerts(tmp_path):
    (tmp_path / "site.yaml").write_text(dump_site(SITE))

    async def run(*words, node_id="a"):
        arguments = [str(tmp_path / "site.yaml"), node_id, *words]
        return await asyncio.to_thread(CliRunner().invoke, command, arguments)

    return run


async def test_a_person_lists_and_acts_and_it_outlasts_a_restart(tmp_path, alerts, still_ns):
    async with live(SITE, tmp_path) as node:
        assert (await alerts()).output == "a has no open alerts.\n"
        alert_id = node.warn(0, "response", NASTY)
        listed = (await alerts("list")).output
        assert listed.startswith(f"response  {alert_id}\n")
        assert "response awaits approval" in listed
        assert "\x1b" not in listed
        assert "approval" not in (await alerts("approve", alert_id)).output
        done = await alerts("snooze", alert_id, "--for", "2 h", "--by", "Gatehouse")
        assert f"snoozed by Gatehouse ({getpass.getuser()})" in done.output
    async with live(SITE, tmp_path) as node:
        [view] = json.loads((await alerts("--json")).output)
        assert (view["status"], view["awaits_approval"]) == ("snoozed", False)
        assert view["until_ns"] - view["opened_ns"] == pytest.approx(7200e9, abs=10)
        assert (await alerts("clear", alert_id)).output.startswith("cleared ")
        assert (await alerts()).output == "a has no open alerts.\n"


async def test_mistakes_are_named(tmp_path, alerts):
    async def cause(*words, **more):
        result = await alerts(*words, **more)
        assert isinstance(result.exception, InputError) or result.exit_code == 2
        return f"{result.exception} {result.output}"

    assert "no alert-broker is running" in await cause()
    assert "no node is called 'z'" in await cause(node_id="z")
    assert "needs an alert id" in await cause("ack")
    assert "from 1s to 24h" in await cause("snooze", "A-1", "--for", "25h")
    assert "at most 500 characters" in await cause("ack", "A-1", "--note", "x" * 501)
    async with live(SITE, tmp_path):
        assert "has no open alert A-1" in await cause("ack", "A-1")


@pytest.mark.parametrize("line", [b"\xff\n", b'{"verb": "launch"}\n', b"[" * 20_000 + b"\n"])
async def test_the_socket_is_private_and_refuses_nonsense(tmp_path, alerts, line):
    async with live(SITE, tmp_path) as node:
        path = node.shell.place.socket_dir / SOCKET_NAME
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        reader, writer = await asyncio.open_unix_connection(path)
        writer.write(line)
        assert json.loads(await reader.readline())["refusal"]
        writer.close()
        assert (await alerts()).exit_code == 0
