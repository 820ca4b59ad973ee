import asyncio
import base64
import email
import email.policy
import getpass
import hmac
import json
import logging
import socket
import ssl
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import jinja2
import pytest
from aiohttp import web
from paho.mqtt import client as paho
from pydantic import ValidationError

from tests import needs
from tests.alert_broker.live import NASTY, live
from tests.alert_broker.scenes import make_site
from vedette.alert_broker.local import Sent
from vedette.bench.waiting import until
from vedette.errors import InputError
from vedette.runtime.addresses import free_port

KEY = b"a key that must stay private"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"
PATIENT = "cto=25&rto=25"  # Apprise's own limits


def site_with(**output):
    return make_site("a", name=NASTY, outputs=[{"name": "out", **output}])


def hook_site(url, **more):
    return site_with(webhook={"url": url, "secret": {"env": "HOOK_SECRET"}, **more})


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)


def outcomes(node):
    errors = []
    node.shell.services["alert-broker"].edge._senders["out"].feed = lambda sent: (
        isinstance(sent, Sent) and errors.append(sent.error),
        node.shell.feed("alert-broker", sent),
    )
    return errors


@asynccontextmanager
async def http_server(*answers, tls=None):
    """Gives these answers and then 204. An answer of None never comes."""
    requests, answers, over = [], list(answers), asyncio.Event()

    async def handle(request):
        requests.append((request.path, request.headers, await request.read()))
        status = answers.pop(0) if answers else 204
        if status is None:
            await over.wait()
        return web.Response(status=status or 500, headers={"Location": "/elsewhere"})

    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    try:
        yield f"127.0.0.1:{runner.addresses[0][1]}", requests
    finally:
        over.set()
        await runner.cleanup()


async def test_a_webhook_is_signed_and_tried_again_under_one_key(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    async with (
        http_server(307) as (address, requests),
        live(hook_site(f"http://{address}/token-in-path"), tmp_path) as node,
    ):
        alert_id = node.warn(zone=NASTY)
        await until(lambda: node.counts["deliveries"])
    assert [path for path, _, _ in requests] == ["/token-in-path"] * 2  # no redirect was followed
    for _, headers, body in requests:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{expected}"
    sent = json.loads(requests[1][2])
    assert {headers["Idempotency-Key"] for _, headers, _ in requests} == {sent["key"]}
    assert (sent["alert_id"], sent["event"], sent["zone"]) == (alert_id, "warning", NASTY)
    assert sent["place"] == pytest.approx({"lat_deg": 52, "lon_deg": 4.002883, "height_m": 73.6})
    assert sent["packet"]["interval"] == [0.8, 0.99]
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("record.sqlite*"))
    assert alert_id.encode() in kept
    for private in (SECRET, "token-in-path"):
        assert private not in caplog.text
        assert private.encode() not in kept


async def test_an_undelivered_notice_outlasts_a_restart_and_a_delivered_one_is_not_repeated(
    tmp_path,
):
    async with http_server(None) as (address, requests):
        site = hook_site(f"http://{address}")
        async with live(site, tmp_path) as node:
            node.warn()
            await until(lambda: requests)
        async with live(site, tmp_path) as node:
            await until(lambda: node.counts["deliveries"])
        async with live(site, tmp_path) as node:
            node.warn(1, at_m=(-9000, 0, 30))
            await until(lambda: node.counts["deliveries"])
    first, second, third = (headers["Idempotency-Key"] for _, headers, _ in requests)
    assert first == second != third


async def test_a_receiver_that_hangs_holds_up_no_alert_and_no_other_output(tmp_path):
    async with http_server(None) as (dead, hung), http_server() as (alive, requests):
        outputs = [
            {"name": name, "webhook": {"url": f"http://{at}", "secret": {"env": "HOOK_SECRET"}}}
            for name, at in (("dead", dead), ("alive", alive))
        ]
        async with live(make_site("a", outputs=outputs), tmp_path) as node:
            node.shell.services["alert-broker"].edge._senders["dead"].timeout_s = 3600
            for serial in range(20):
                node.warn(serial)
            await until(lambda: len(requests) == 20 and hung)
            assert len(hung) == 1


@pytest.fixture
def certificate(tmp_path):
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "ca.pem"]
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command = [needs.program("openssl"), "req", "-x509", *curve, *files, *names]
    subprocess.run(command, check=True, capture_output=True)
    return tmp_path / "ca.pem", tmp_path / "key.pem"


@pytest.mark.parametrize(("ca_file", "trusted"), [("ca.pem", True), (None, False)])
async def test_https_checks_the_certificate(tmp_path, certificate, ca_file, trusted):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*certificate)
    async with (
        http_server(tls=context) as (address, requests),
        live(hook_site(f"https://{address}", ca_file=ca_file), tmp_path) as node,
    ):
        errors = outcomes(node)
        node.warn()
        await until(lambda: errors)
    assert (bool(requests), "certificate" in errors[0]) == (trusted, not trusted)


@contextmanager
def mosquitto(folder, port, *settings):
    config = folder / "mosquitto.conf"
    lines = [f"listener {port} 127.0.0.1", f"user {getpass.getuser()}", *settings]
    config.write_text("\n".join(lines) + "\n")
    command = [needs.program("mosquitto"), "-c", config]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def subscriber(port):
    heard, later = {}, asyncio.get_running_loop().call_soon_threadsafe

    def hear(topic, payload):
        heard.setdefault(topic, []).append(payload.decode())

    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#", 1)
    client.on_subscribe = lambda *_: later(hear, "subscribed", b"")
    client.on_message = lambda _c, _u, m: later(hear, m.topic, m.payload)
    client.reconnect_delay_set(1, 1)
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    try:
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


@pytest.fixture
def port():
    return free_port()


def mqtt_site(port, **more):
    return site_with(mqtt={"host": "127.0.0.1", "port": port, "tls": False, **more})


async def test_mqtt_gets_events_state_discovery_and_the_will(tmp_path, port, still_ns):
    def last(topic):
        return heard.get(topic, [""])[-1]

    def entities():
        configs = [json.loads(last(topic)) for topic in list(heard) if topic.endswith("/config")]
        return {
            config["name"]: jinja2.Template(config["value_template"]).render(
                value_json=json.loads(last(config["state_topic"]))
            )
            for config in configs
            if last(config["availability_topic"]) == "online"
        }

    with mosquitto(tmp_path, port, "allow_anonymous true"), subscriber(port) as heard:
        await until(lambda: heard)
        async with live(mqtt_site(port), tmp_path) as node:
            await until(entities)
            assert entities() == {"Threat level": "quiet", "Drone warning": "OFF", "Fault": "OFF"}
            alert_id = node.warn(zone=NASTY)
            await until(lambda: last("vedette/events") and entities()["Drone warning"] == "ON")
            assert entities()["Threat level"] == "warning"
            # The connection is cut with no goodbye, as when the node dies.
            sender = node.shell.services["alert-broker"].edge._senders["out"]
            sender._client.socket().shutdown(socket.SHUT_RDWR)
            availability = heard["vedette/a/availability"]
            await until(lambda: availability == ["online", "offline", "online"])
        await until(lambda: availability[-1] == "offline")
    event = json.loads(heard["vedette/events"][0])
    assert (event["alert_id"], event["zone"]) == (alert_id, NASTY)
    assert sum(topic.startswith("homeassistant/") for topic in heard) == 3


async def test_mqtt_over_tls_with_a_password_waits_for_a_broker_that_starts_late(
    tmp_path, port, certificate
):
    passwords = tmp_path / "passwords"
    command = [needs.program("mosquitto_passwd"), "-c", "-b", passwords, "me", "sesame"]
    await asyncio.to_thread(subprocess.run, command, check=True)
    (tmp_path / "mqtt.secret").write_text("sesame\r\n")
    login = {"username": "me", "password": {"file": "mqtt.secret"}}
    files = f"certfile {certificate[0]}", f"keyfile {certificate[1]}", f"password_file {passwords}"
    async with live(mqtt_site(port, tls=True, ca_file="ca.pem", **login), tmp_path) as node:
        errors, sender = outcomes(node), node.shell.services["alert-broker"].edge._senders["out"]
        sender.timeout_s = 0.1
        node.warn()
        await until(lambda: errors)
        del sender.timeout_s
        with mosquitto(tmp_path, port, *files):
            await until(lambda: node.counts["deliveries"])


async def test_a_message_that_the_broker_refuses_is_not_delivered(tmp_path, port):
    (tmp_path / "acl").write_text("topic readwrite vedette/a/#\n")
    with mosquitto(tmp_path, port, "allow_anonymous true", f"acl_file {tmp_path / 'acl'}"):
        async with live(mqtt_site(port), tmp_path) as node:
            errors = outcomes(node)
            node.warn()
            await until(lambda: "it refused the message: Not authorized" in errors)
            assert not node.counts["deliveries"]


@asynccontextmanager
async def mail_server():
    """Enough of RFC 5321 to take mail. It turns the first sender away."""
    mails, recipients, greetings = [], [], [b"421 busy\r\n"]

    async def talk(reader, writer):
        writer.write(greetings.pop() if greetings else b"220 ready\r\n")
        async for line in reader:
            if line.upper().startswith(b"RCPT"):
                recipients.append(line.decode().partition(":")[2].strip())
            if line.upper().startswith(b"DATA"):
                writer.write(b"354 go on\r\n")
                data = await reader.readuntil(b"\r\n.\r\n")
                mails.append(email.message_from_bytes(data[:-3], policy=email.policy.default))
            writer.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")
        writer.close()

    async with await asyncio.start_server(talk, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], mails, recipients


@pytest.mark.parametrize(
    ("option", "kind", "tag"),
    [("", "text/plain", "<b>"), ("&format=html", "text/html", "&lt;b&gt;")],
)
async def test_mail_arrives_with_names_as_text(tmp_path, monkeypatch, caplog, option, kind, tag):
    caplog.set_level(logging.DEBUG)
    async with mail_server() as (port, mails, recipients):
        url = f"mailto://127.0.0.1:{port}?{PATIENT}&from=vedette@example.org&to=guard@example.org"
        monkeypatch.setenv("MAIL", url + option)
        async with live(site_with(apprise={"env": "MAIL"}), tmp_path) as node:
            alert_id = node.warn(zone=NASTY)
            await until(lambda: node.counts["deliveries"])
    [mail] = mails
    assert (recipients, mail["Bcc"]) == (["<guard@example.org>"], None)
    assert mail["Subject"].startswith('Warning: =1+1 <b>"Двор"</b>')
    page = mail.get_body().get_content()
    assert alert_id in page
    assert (mail.get_body().get_content_type(), tag in page) == (kind, True)
    assert "\x1b" not in page
    assert node.counts["delivery_failures"] == 1
    assert "guard@example.org" not in caplog.text


async def test_chat_gets_no_markup_and_no_mention_and_follows_no_redirect(tmp_path, monkeypatch):
    async with http_server(307, 200) as (address, requests):
        monkeypatch.setenv("CHAT", f"json://{address}/room?{PATIENT}&format=markdown")
        async with live(site_with(apprise={"env": "CHAT"}), tmp_path) as node:
            node.warn(zone=NASTY)
            await until(lambda: node.counts["deliveries"])
    assert [path for path, _, _ in requests] == ["/room"] * 2
    text = json.loads(requests[1][2])["message"]
    assert r"\*x\*" in text
    assert "@everyone" not in text


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"apprise": {"env": "NOT_SET_ANYWHERE"}}, "the variable NOT_SET_ANYWHERE"),
        ({"apprise": {"file": "missing"}}, "missing: No such file"),
        ({"apprise": {"env": "HOOK_SECRET"}}, "one URL of a service"),
        ({"webhook": {"url": {"env": "HOOK_SECRET"}, "secret": {"env": "HOOK_SECRET"}}}, "http"),
    ],
)
async def test_an_unusable_output_stops_the_start_and_shows_no_secret(tmp_path, output, cause):
    with pytest.raises(InputError, match=f"output out: .*{cause}") as raised:
        async with live(site_with(**output), tmp_path):
            pass
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    "output",
    [
        {"apprise": "mailto://me:sesame@example.org"},
        {"webhook": {"url": "https://me:sesame@example.org", "secret": {"env": "A"}}},
        {"webhook": {"url": "https://example.org?key=sesame", "secret": {"env": "A"}}},
        {"webhook": {"url": "https://example.org", "secret": "sesame"}},
    ],
)
def test_a_secret_written_in_the_site_file_is_refused(output):
    with pytest.raises(ValidationError, match="env: NAME"):
        site_with(**output)


@pytest.mark.parametrize("setting", [{"password": {"env": "A"}}, {"ca_file": "ca.pem"}])
def test_an_mqtt_setting_that_would_do_nothing_is_refused(setting):
    with pytest.raises(ValidationError, match="needs"):
        mqtt_site(1883, **setting)


def test_no_output_library_is_imported_unless_it_is_used():
    code = (
        "import sys, vedette.alert_broker.core, vedette.alert_broker.edge\n"
        "print(*{'aiohttp', 'apprise', 'paho', 'numba'} & sys.modules.keys(), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b""
