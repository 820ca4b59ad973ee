"""What every request passes: where it came from, what it holds, and how it is refused."""

import asyncio
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from pydantic import BaseModel, ConfigDict, ValidationError

from vedette.console.stored import cause_of
from vedette.console.viewers import encode
from vedette.site.console import is_loopback

MAX_BODY_BYTES = 16_384
BODY_S = 10
HEADERS = {
    # Nothing is fetched from elsewhere, no text runs as script, and no other page frames this one.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Given(BaseModel):
    """A request's body or query."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


Kind = TypeVar("Kind", bound=Given)


def reply(value: object, status: int = 200, headers: Mapping[str, str] = {}) -> web.Response:
    all_headers = {"Cache-Control": "no-store", **headers}
    body = encode(value)
    return web.Response(
        body=body, status=status, content_type="application/json", headers=all_headers
    )


async def body_of(request: web.Request, kind: type[Kind]) -> Kind:
    # No form of another site can send this type, and a script would have to ask first.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="send JSON, with Content-Type: application/json")
    try:
        async with asyncio.timeout(BODY_S):
            return kind.model_validate_json(await request.read(), strict=True)
    except ValidationError as error:
        raise web.HTTPBadRequest(text=cause_of(error)) from None
    except web.RequestPayloadError:
        raise web.HTTPBadRequest(text="the body is not in the encoding that it names") from None
    except TimeoutError:
        raise web.HTTPRequestTimeout(text=f"the body took over {BODY_S} s to come") from None


def query_of(request: web.Request, kind: type[Kind]) -> Kind:
    try:
        return kind.model_validate(dict(request.query))
    except ValidationError as error:
        raise web.HTTPBadRequest(text=cause_of(error)) from None


def port_asked(request: web.Request) -> int | None:
    """As the browser knows it, which behind a proxy or a container is not the one listened at."""
    return urlsplit(f"//{request.headers.get('Host', '')}").port


def _check_source(request: web.Request, needs_login: bool) -> None:
    host = request.headers.get("Host", "")
    try:
        name, origin = urlsplit(f"//{host}").hostname, urlsplit(request.headers.get("Origin", ""))
        port_asked(request)
    except ValueError:
        raise web.HTTPBadRequest(text="the Host or Origin header is malformed") from None
    # Or a site could point its own name at loopback, and so pass for this one.
    if not needs_login and not is_loopback(name or ""):
        raise web.HTTPForbidden(
            text="without login, the console answers only to localhost; set console.login"
        )
    foreign = "Origin" in request.headers and origin.netloc.lower() != host.lower()
    fetched = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    if foreign or (fetched and request.path != "/"):  # a link to the page may be followed
        raise web.HTTPForbidden(text="another site's page may not use this console")


def guard(needs_login: bool) -> Middleware:
    @web.middleware
    async def handle(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            _check_source(request, needs_login)
            return await handler(request)
        except web.HTTPError as error:
            cause = {
                f"404: {error.reason}": f"there is nothing at {request.path[:80]!a}",
                f"405: {error.reason}": f"this takes {error.headers.get('Allow')}",
            }.get(error.text or "", error.text)
            if error.status == 413:
                cause = f"a request may have at most {MAX_BODY_BYTES} bytes"
            kept = {
                key: error.headers[key] for key in ("Allow", "Retry-After") if key in error.headers
            }
            return reply({"error": cause}, error.status, kept)

    return handle


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
