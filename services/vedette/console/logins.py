"""Sessions, and the limit on guesses.

Sessions are kept on disk, as hashes, so that a wall screen comes back by itself after a restart.
"""

import asyncio
import hashlib
import logging
import math
import secrets
from collections import Counter, deque

from aiohttp import web
from pydantic import BaseModel, Field

from vedette.console.stored import Stored, load
from vedette.console.users import User, Users, folded, is_password, users_path
from vedette.errors import InputError
from vedette.messages.base import SECOND_NS
from vedette.runtime.edge import Place

WINDOW_S = 300
TRIES_FROM_AN_ADDRESS = 5
TRIES_AT_A_NAME = 20  # from all addresses; higher, so that one stranger cannot lock a guard out
MAX_FAILURES = 1000
MAX_WAITING = 8
MAX_SESSIONS_EACH = 50
SAVE_S = 300

log = logging.getLogger(__name__)


class Session(BaseModel):
    name: str
    stamp: str  # of the password's hash, so that a new password ends it
    used_s: float


class Sessions(Stored):
    sessions: dict[str, Session] = Field(default_factory=dict)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Logins:
    def __init__(self, place: Place, counts: Counter[str]) -> None:
        self._place, self._counts = place, counts
        self._path = place.data_dir / "sessions.json"
        self._idle_s = place.site.console.session_hours * 3600
        self.users = Users()
        self._problem = ""
        self._kept = Sessions()
        self._saved_s = self._now_s()
        self._failures: deque[tuple[float, str, str]] = deque(maxlen=MAX_FAILURES)
        self._hashing, self._saving = asyncio.Lock(), asyncio.Lock()
        self._waiting = 0

    async def start(self) -> None:
        try:
            self._kept = await asyncio.to_thread(load, Sessions, self._path)
        except InputError as error:
            log.warning("everyone must log in again: %s", error)
        await self.refresh()

    async def refresh(self) -> None:
        """Follows the file of users. While it cannot be read, nobody is let in."""
        path = users_path(self._place.site_dir)
        try:
            self.users = await asyncio.to_thread(load, Users, path)
            problem = "" if self.users.users else f"{path} has no user; run `vedette users add`"
        except InputError as error:
            self.users, problem = Users(), str(error)
        if problem and problem != self._problem:
            log.error("nobody can log in to the console: %s", problem)
        self._problem = problem
        if self._kept.sessions and self._now_s() - self._saved_s > min(SAVE_S, self._idle_s / 2):
            await self.save()

    def user_of(self, token: str) -> User | None:
        session, now_s = self._kept.sessions.get(_digest(token)), self._now_s()
        if session is None or now_s - session.used_s > self._idle_s:
            return None
        user = self.users.find(session.name)
        if user is None or _digest(user.hash) != session.stamp:
            return None
        session.used_s = now_s
        return user

    async def log_in(self, name: str, password: str, address: str) -> tuple[str, User]:
        self._limit(name, address)
        if self._waiting >= MAX_WAITING:
            raise web.HTTPTooManyRequests(text="too many logins at once; try again")
        self._waiting += 1
        try:
            async with self._hashing:  # each takes 64 MB
                self._limit(name, address)
                user = self.users.find(name)
                right = await asyncio.to_thread(is_password, user, password)
                if user is None or not right:
                    self._failures.append(
                        (asyncio.get_running_loop().time(), folded(name), address)
                    )
                    self._counts["logins_failed"] += 1
                    # An unknown name may be a password, typed into the wrong field.
                    tried = repr(user.name) if user else "an unknown name"
                    log.warning("a login as %s from %s failed", tried, address)
                    raise web.HTTPUnauthorized(text="the name or the password is wrong")
        finally:
            self._waiting -= 1
        token, sessions = secrets.token_urlsafe(32), self._kept.sessions
        own = sorted((s.used_s, key) for key, s in sessions.items() if s.name == user.name)
        for _, key in own[: -MAX_SESSIONS_EACH + 1]:
            del sessions[key]
        stamp = _digest(user.hash)
        sessions[_digest(token)] = Session(name=user.name, stamp=stamp, used_s=self._now_s())
        await self.save()
        return token, user

    async def log_out(self, token: str) -> None:
        if self._kept.sessions.pop(_digest(token), None):
            await self.save()

    async def save(self) -> None:
        self._saved_s = now_s = self._now_s()
        sessions = self._kept.sessions.items()
        self._kept.sessions = {k: s for k, s in sessions if now_s - s.used_s <= self._idle_s}
        try:
            async with self._saving:
                await asyncio.to_thread(self._kept.model_copy(deep=True).save, self._path)
        except OSError as error:
            log.error("%s: logins will not outlast a restart: %s", self._path, error.strerror)

    def _limit(self, name: str, address: str) -> None:
        now_s = asyncio.get_running_loop().time()
        recent = [failure for failure in self._failures if now_s - failure[0] < WINDOW_S]
        for limit, times_s in (
            (TRIES_FROM_AN_ADDRESS, [at_s for at_s, _, source in recent if source == address]),
            (TRIES_AT_A_NAME, [at_s for at_s, tried, _ in recent if tried == folded(name)]),
        ):
            if len(times_s) >= limit:
                self._counts["logins_refused"] += 1
                wait_s = math.ceil(times_s[-limit] + WINDOW_S - now_s)
                raise web.HTTPTooManyRequests(
                    text=f"too many wrong passwords; try again in {wait_s} s",
                    headers={"Retry-After": str(wait_s)},
                )

    def _now_s(self) -> float:
        return self._place.now_ns() / SECOND_NS
