import asyncio
import json
import shutil
import ssl
import subprocess
from types import SimpleNamespace

import aiohttp
import pytest
from click.testing import CliRunner

from tests import needs
from tests.console.served import heard, served, site_with
from vedette.bench.waiting import until
from vedette.cli.users import command
from vedette.console import access, logins
from vedette.console.users import users_path
from vedette.errors import InputError
from vedette.site.console import ConsoleSettings
from vedette.site.load import dump_site

PASSWORD = "correct horse"
SITE = site_with(console={"login": True})


def users(folder, verb, *arguments, password=PASSWORD):
    (folder / "site.yaml").write_text(dump_site(SITE))
    given = [verb, str(folder / "site.yaml"), *arguments]
    return CliRunner().invoke(command, given, input=f"{password}\n", catch_exceptions=False).output


async def log_in(node, name, password=PASSWORD, **more):
    status, body = await node.ask("POST", "session", {"name": name, "password": password}, **more)
    return (
        {"Authorization": f"Bearer {body['token']}"} if status == 200 else (status, body["error"])
    )


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "10.0.0.5", "127.0.0.1", "::1", "localhost"])
def test_any_address_but_loopback_requires_login(host):
    assert ConsoleSettings(host=host).needs_login == (host in ("0.0.0.0", "::", "10.0.0.5"))


async def test_a_stranger_sees_nothing_a_viewer_looks_and_an_operator_acts(tmp_path):
    users(tmp_path, "add", "Wall")
    users(tmp_path, "add", "Gatehouse", "--role", "operator")
    assert users(tmp_path, "list").split() == ["viewer", "Wall", "operator", "Gatehouse"]
    stored = users_path(tmp_path)
    assert PASSWORD not in stored.read_text() and stored.stat().st_mode & 0o077 == 0
    async with served(tmp_path, SITE) as node:
        alert_id = node.warn()
        routes = [route for route in node.edge._runner.app.router.routes() if route.method == "GET"]
        guarded = {route.resource.canonical for route in routes} - {"/api/v1/session"}
        for path in (path for path in guarded if path.startswith("/api/v1/")):
            filled = path[8:].format(alert_id=alert_id, form="kml", zoom=1, column=1, row=1)
            assert await node.ask("GET", filled) == (401, {"error": "log in first"})
        assert (await node.act(alert_id, "ack"))[0] == 401
        viewer, operator = await log_in(node, "Wall"), await log_in(node, " gatehouse")
        assert await node.get("state", headers=viewer)
        assert (await node.act(alert_id, "ack", viewer))[0] == 403
        _, done = await node.act(alert_id, "ack", operator, by="Somebody else")
        assert done["alert"]["by"] == "Gatehouse"
    async with served(tmp_path, SITE) as node:
        assert (await node.get("session", headers=operator))["name"] == "Gatehouse"
        assert operator["Authorization"][7:] not in (tmp_path / "data/a/sessions.json").read_text()
        await node.ask("DELETE", "session", headers=operator)
        assert (await node.ask("GET", "state", headers=operator))[0] == 401
        async with node.http.ws_connect(node.api + "live", headers=viewer) as live:
            await heard(live, bool)
            users(tmp_path, "remove", "wall")
            await until(lambda: not node.edge.viewers.all)
    lines = map(json.loads, (tmp_path / "data/a/access.jsonl").read_text().splitlines())
    assert [(line["event"], line["by"], line["address"]) for line in lines] == [
        ("login", "Wall", "127.0.0.1"),
        ("login", "Gatehouse", "127.0.0.1"),
        ("logout", "Gatehouse", "127.0.0.1"),
    ]


async def test_the_list_of_logins_is_bounded_and_keeps_nobody_out(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(access, "MAX_BYTES", 150)
    journal = access.Access(SimpleNamespace(data_dir=tmp_path, now_ns=lambda: 0))
    for name in "abcde":
        await journal.record("login", name, None)
    kept = [(tmp_path / name).read_text() for name in (access.OLDER_NAME, access.FILE_NAME)]
    assert [json.loads(line)["by"] for line in "".join(kept).splitlines()] == ["c", "d", "e"]
    shutil.rmtree(tmp_path)
    await journal.record("login", "Gatehouse", None)
    assert "cannot be written" in caplog.text and "Gatehouse" in caplog.text


async def test_a_login_to_one_site_does_not_end_that_to_another_on_its_host(tmp_path):
    folders = tmp_path / "one", tmp_path / "two"
    for folder in folders:
        folder.mkdir()
        users(folder, "add", "Wall")
    async with (
        served(folders[0], SITE) as one,
        served(folders[1], SITE) as two,
        aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser,
    ):
        one.http = two.http = browser
        for node in (one, two):
            await log_in(node, "Wall")
        assert [(await node.get("session"))["name"] for node in (one, two)] == ["Wall", "Wall"]


async def test_guesses_are_limited_and_tell_no_names(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logins, "TRIES_FROM_AN_ADDRESS", 2)
    users(tmp_path, "add", "Wall")
    async with served(tmp_path, SITE) as node:
        wrong = await log_in(node, "Wall", "guess")
        assert wrong == await log_in(node, "Nobody") == (401, "the name or the password is wrong")
        assert "'Wall'" in caplog.text and "Nobody" not in caplog.text  # it may be a password
        status, cause = await log_in(node, "Wall")
        assert status == 429 and "try again in" in cause
        monkeypatch.setattr(logins, "WINDOW_S", 0)
        session = await log_in(node, "Wall")
        assert await node.get("state", headers=session)
        users(tmp_path, "add", "Wall", password="a new password")

        async def is_shut_out():
            return (await node.ask("GET", "state", headers=session))[0] == 401

        await until(is_shut_out, every_s=0.1)


async def test_tls_is_served_and_its_cookie_never_travels_without_it(tmp_path):
    making = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=node"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    line = [needs.program("openssl"), *making.split(), *names]
    await asyncio.to_thread(subprocess.run, line, cwd=tmp_path, check=True)
    users(tmp_path, "add", "Wall")
    tls = {"cert_file": "cert.pem", "key_file": "key.pem"}
    async with served(tmp_path, site_with(console={"login": True, "tls": tls})) as node:
        with pytest.raises(aiohttp.ClientError):
            await node.http.get(node.api.replace("https", "http"))
        trusting = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        given = {"name": "Wall", "password": PASSWORD}
        async with node.http.post(node.api + "session", json=given, ssl=trusting) as reply:
            cookie = reply.cookies[f"vedette-a-{reply.url.port}"]
        assert (cookie["secure"], cookie["httponly"], cookie["samesite"]) == (True, True, "Strict")
    with pytest.raises(InputError, match="PEM certificate and its unencrypted key"):
        async with served(tmp_path, site_with(console={"tls": tls | {"key_file": "cert.pem"}})):
            pass


def test_a_short_password_is_refused(tmp_path):
    with pytest.raises(InputError, match="10 to 256"):
        users(tmp_path, "add", "Wall", password="short")
