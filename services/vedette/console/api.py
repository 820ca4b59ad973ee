"""The table of routes, and who may use each. docs/api.md describes them."""

import asyncio
import sqlite3
from importlib.resources import files
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import Field

from vedette.console.access import Access
from vedette.console.actions import Actions, Deed
from vedette.console.basemap import Basemap, picture_type
from vedette.console.board import Board
from vedette.console.guard import (
    MAX_BODY_BYTES,
    Given,
    add_headers,
    body_of,
    guard,
    port_asked,
    reply,
)
from vedette.console.history import Past
from vedette.console.items import Item
from vedette.console.logins import Logins
from vedette.console.users import MAX_PASSWORD, User, UserName
from vedette.console.viewers import Viewers
from vedette.runtime.edge import Place
from vedette.scouting.routes import patrols_geojson, patrols_kml

PAGE = Path(__file__).with_name("page")
COOKIE_S = 400 * 86_400  # the longest that browsers allow; the session itself ends sooner
_ROUTES = {
    "geojson": (patrols_geojson, "application/geo+json"),
    "kml": (patrols_kml, "application/vnd.google-earth.kml+xml"),
}
_ANYONE = User(name="anyone", role="operator", hash="")


class Credentials(Given):
    name: UserName
    password: str = Field(max_length=MAX_PASSWORD)


def _file(path: Path) -> Handler:
    async def send(_request: web.Request) -> web.FileResponse:
        return web.FileResponse(path)

    return send


def page_routes() -> list[web.RouteDef]:
    """They hold nothing of the site, so they need no login."""
    leaflet = Path(str(files("xstatic.pkg.leaflet") / "data"))
    paths = [*PAGE.iterdir(), leaflet / "leaflet.js", leaflet / "leaflet.css"]
    assets = [web.get(f"/page/{path.name}", _file(path)) for path in paths]
    return [web.get("/", _file(PAGE / "index.html")), *assets]


class Api:
    def __init__(
        self,
        place: Place,
        board: Board,
        viewers: Viewers,
        past: Past,
        actions: Actions,
        basemap: Basemap,
        logins: Logins | None,
    ) -> None:
        self._place, self._board, self._viewers, self._past = place, board, viewers, past
        self._actions, self._basemap, self._logins = actions, basemap, logins
        self._access = Access(place)

    def application(self) -> web.Application:
        app = web.Application(
            middlewares=[guard(self._logins is not None)], client_max_size=MAX_BODY_BYTES
        )
        app.on_response_prepare.append(add_headers)
        app.add_routes(page_routes())
        app.router.add_get("/api/v1/session", self._session)
        app.router.add_post("/api/v1/session", self._log_in)
        app.router.add_delete("/api/v1/session", self._log_out)
        app.router.add_post("/api/v1/alerts/{alert_id}/actions", self._act)
        for path, handler in (
            ("state", self._state),
            ("live", self._live),
            ("incidents", self._past.incidents),
            ("incidents/{alert_id}", self._past.incident),
            ("incidents/{alert_id}/evidence", self._evidence),
            ("activity", self._past.activity),
            ("patrols.{form:geojson|kml}", self._patrols),
            ("map", self._map),
            ("map/{zoom:[0-9]{1,2}}/{column:[0-9]{1,10}}/{row:[0-9]{1,10}}", self._tile),
        ):
            app.router.add_get(f"/api/v1/{path}", self._for_users(handler), allow_head=False)
        return app

    def _cookie(self, request: web.Request) -> str:
        """A browser keeps one jar for all of a host's ports, and so for all of its sites."""
        return f"vedette-{self._place.node_id}-{port_asked(request) or 0}"

    def _token(self, request: web.Request) -> str:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return (
            token if scheme.lower() == "bearer" else request.cookies.get(self._cookie(request), "")
        )

    def _user(self, request: web.Request) -> User | None:
        return self._logins.user_of(self._token(request)) if self._logins else _ANYONE

    def _need_user(self, request: web.Request) -> User:
        if (user := self._user(request)) is None:
            raise web.HTTPUnauthorized(text="log in first")
        return user

    def _for_users(self, handler: Handler) -> Handler:
        async def checked(request: web.Request) -> web.StreamResponse:
            self._need_user(request)
            return await handler(request)

        return checked

    def _who(self, user: User, claimed: str = "") -> str:
        """A name that nobody checked must not pass for one that logged in."""
        if user is not _ANYONE:
            return user.name
        return f"{claimed.strip() or 'Someone'} (no login, at {self._place.node_id})"

    def _describe(self, user: User | None) -> Item:
        if self._logins is None:
            return {"login": False, "name": None, "role": _ANYONE.role}
        return {"login": True, "name": user and user.name, "role": user and user.role}

    async def _session(self, request: web.Request) -> web.Response:
        return reply(self._describe(self._user(request)))

    async def _log_in(self, request: web.Request) -> web.Response:
        given = await body_of(request, Credentials)
        if self._logins is None:
            raise web.HTTPConflict(text="this console has no login")
        token, user = await self._logins.log_in(given.name, given.password, request.remote or "")
        await self._access.record("login", user.name, request.remote)
        response = reply(self._describe(user) | {"token": token})
        secure = request.secure or request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(
            self._cookie(request),
            token,
            max_age=COOKIE_S,
            httponly=True,
            samesite="Strict",
            secure=secure,
        )
        return response

    async def _log_out(self, request: web.Request) -> web.Response:
        if self._logins is not None and (user := self._user(request)):
            await self._logins.log_out(self._token(request))
            self._viewers.review()
            await self._access.record("logout", user.name, request.remote)
        response = reply(self._describe(None))
        response.del_cookie(self._cookie(request))
        return response

    def _everything(self) -> list[Item]:
        return self._board.everything(self._place.now_ns())

    async def _state(self, _request: web.Request) -> web.Response:
        return reply(self._everything())

    async def _live(self, request: web.Request) -> web.StreamResponse:
        return await self._viewers.serve(
            request, self._everything, lambda: self._user(request) is not None
        )

    async def _act(self, request: web.Request) -> web.Response:
        user = self._need_user(request)
        if user.role != "operator":
            raise web.HTTPForbidden(text=f"{user.name} is a viewer, and only an operator may act")
        deed = await body_of(request, Deed)
        alert_id = request.match_info["alert_id"]
        return await self._actions.act(alert_id, deed, self._who(user, deed.by))

    async def _evidence(self, request: web.Request) -> web.StreamResponse:
        by, alert_id = self._who(self._need_user(request)), request.match_info["alert_id"]
        response = await self._past.evidence(alert_id)
        await self._access.record("evidence", by, request.remote, alert_id=alert_id)
        return response

    async def _patrols(self, request: web.Request) -> web.Response:
        if self._board.risk is None:
            raise web.HTTPNotFound(text="this node has no risk map")
        write, kind = _ROUTES[request.match_info["form"]]
        text = write(self._board.risk.patrols, self._place.site.origin.frame)
        return web.Response(text=text, content_type=kind)

    async def _map(self, _request: web.Request) -> web.StreamResponse:
        if self._basemap.item["kind"] not in ("picture", "geojson"):
            raise web.HTTPNotFound(text="this site's map is not a picture or GeoJSON")
        return web.FileResponse(self._basemap.path)

    async def _tile(self, request: web.Request) -> web.Response:
        zoom, column, row = (int(request.match_info[key]) for key in ("zoom", "column", "row"))
        if self._basemap.item["kind"] != "tiles" or zoom > 30:
            raise web.HTTPNotFound(text="this site's map has no such tiles")
        try:
            tile = await asyncio.to_thread(self._basemap.tile, zoom, column, row)
        except sqlite3.Error as error:
            raise web.HTTPServiceUnavailable(text=f"the map cannot be read: {error}") from None
        if tile is None:
            return web.Response(status=204)
        headers = {"Cache-Control": "private, max-age=3600"}
        return web.Response(body=tile, content_type=picture_type(tile), headers=headers)
