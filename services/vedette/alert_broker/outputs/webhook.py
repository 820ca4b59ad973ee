"""Posts each notice as JSON, signed as in the Standard Webhooks specification."""

import base64
import hmac
from urllib.parse import urlsplit

import aiohttp

from vedette.alert_broker.outputs.content import as_json
from vedette.alert_broker.outputs.sender import Sender, SendError
from vedette.errors import InputError
from vedette.messages.alerts import Notice
from vedette.messages.base import SECOND_NS
from vedette.runtime.secrets import client_tls, reveal

ENCODED = "whsec_"


class WebhookSender(Sender):
    _session: aiohttp.ClientSession | None = None

    async def start(self) -> None:
        hook = self.output.webhook
        assert hook is not None
        self._url = hook.url if isinstance(hook.url, str) else reveal(hook.url, self.place.site_dir)
        secret = reveal(hook.secret, self.place.site_dir)
        try:
            parts = urlsplit(self._url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
        except ValueError:
            raise InputError("its url must start with http:// or https://") from None
        self._key = secret.encode()
        if secret.startswith(ENCODED):
            try:
                self._key = base64.b64decode(secret.removeprefix(ENCODED), validate=True)
            except ValueError:
                raise InputError(f"a secret that starts with {ENCODED} must be base64") from None
        # Notices are rare, and a connection kept for hours is often found dead.
        connector = aiohttp.TCPConnector(
            ssl=client_tls(hook.ca_file, self.place.site_dir), force_close=True
        )
        self._session = aiohttp.ClientSession(connector=connector)

    async def send(self, notice: Notice) -> None:
        assert self._session is not None
        body, stamp = as_json(self.place.site, notice), str(self.place.now_ns() // SECOND_NS)
        digest = hmac.digest(self._key, f"{notice.key}.{stamp}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": notice.key,
            "webhook-id": notice.key,
            "webhook-timestamp": stamp,
            "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
        }
        # A redirect would lead somewhere that the site file does not name.
        post = self._session.post(self._url, data=body, headers=headers, allow_redirects=False)
        try:
            async with post as response:
                if not 200 <= response.status < 300:
                    raise SendError(f"it answered with HTTP status {response.status}")
        except aiohttp.ClientSSLError:
            raise SendError("its TLS certificate or settings were not accepted") from None
        except aiohttp.ClientConnectionError:
            raise SendError("no connection could be made or kept") from None

    async def stop(self) -> None:
        if self._session is not None:
            await self._session.close()
