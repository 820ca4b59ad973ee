"""What a person does at the console. alert-broker records it, and takes it to the other nodes."""

import asyncio
from collections.abc import Callable
from typing import Literal

from aiohttp import web
from pydantic import Field

from vedette.console import items
from vedette.console.board import Board
from vedette.console.guard import Given, reply
from vedette.console.history import Past
from vedette.errors import InputError
from vedette.messages.alerts import MAX_SNOOZE_S, RemarkVerb, Reply, Request, Verb
from vedette.messages.base import Message
from vedette.messages.threat import Level
from vedette.messages.twin import Decision, TrackAdvice
from vedette.record import control
from vedette.runtime.edge import Place

MAX_AT_ONCE = 4  # each takes a thread


class Seen(Given):
    level: Level
    zone: str = Field("", max_length=200)


class Deed(Given):
    verb: Literal[Verb, RemarkVerb]
    note: str = Field("", max_length=500)
    for_s: float = Field(600, ge=1, le=MAX_SNOOZE_S)
    option: str | None = Field(None, max_length=80)
    seen: Seen | None = None
    token: str = Field("", max_length=64)
    by: str = Field("", max_length=64)


def _decided(deed: Deed, advice: TrackAdvice | None) -> str:
    """In words, with what the model said at the time."""
    options = advice.options if advice else ()
    best = next((option.option for option in options if option.advised), None)
    words = [f"Chose: {deed.option}." if deed.option else "Took none of the options."]
    if chosen := next((option for option in options if option.option == deed.option), None):
        words.append(f"The model put its chance at {chosen.success:.0%}.")
    if advice is None:
        words.append("No advice stood by then.")
    elif best != deed.option:
        words.append(f"First advised: {best}." if best else "None was advised.")
    return " ".join([*words, deed.note]).strip()[:500]


class Actions:
    def __init__(
        self, place: Place, board: Board, past: Past, feed: Callable[[Message], None]
    ) -> None:
        self._place, self._board, self._past, self._feed = place, board, past, feed
        self._turns = asyncio.Semaphore(MAX_AT_ONCE)

    async def ask(self, request: Request) -> Reply:
        try:
            async with self._turns:
                return await asyncio.to_thread(control.ask, self._place.socket_dir, request)
        except InputError:
            return Reply(unsaved="this node's alert-broker is not running")

    async def act(self, alert_id: str, deed: Deed, by: str) -> web.Response:
        place, view = self._place, self._board.alerts.get(alert_id)
        if len(alert_id) > 200 or not (view or await self._past.may_hold(alert_id)):
            raise web.HTTPNotFound(text=f"node {place.node_id} has no alert {alert_id[:200]!a}")
        if (deed.verb == "decision") != (deed.option is not None):
            raise web.HTTPBadRequest(text='option: a decision needs one, or ""; no other verb does')
        if deed.option and deed.option not in [option.name for option in place.site.twin.options]:
            raise web.HTTPBadRequest(text=f"option: the site has none called {deed.option!a}")
        standing = self._board.advice(place.now_ns()) if view else ()
        advice = next((a for a in standing if view and a.subject == view.threat.subject), None)
        answer = await self.ask(
            Request(
                verb=deed.verb,
                alert_id=alert_id,
                by=by,
                note=deed.note if deed.option is None else _decided(deed, advice),
                for_s=deed.for_s,
                token=deed.token,
                seen=(deed.seen.level, deed.seen.zone) if deed.seen else None,
                recorded=True,
            )
        )
        if answer.refusal:
            raise web.HTTPConflict(text=answer.refusal)
        if not answer.is_brokers:
            raise web.HTTPServiceUnavailable(text=answer.unsaved)
        if advice is not None and deed.option is not None:
            self._feed(
                Decision(
                    origin=place.node_id,
                    time_ns=place.now_ns(),
                    advice=advice,
                    option=deed.option,
                    by=by,
                    note=deed.note,
                )
            )
        alert = next((items.of_alert(now, now.threat) for now in answer.alerts), None)
        return reply({"alert": alert, "by": by, "unsaved": answer.unsaved})
