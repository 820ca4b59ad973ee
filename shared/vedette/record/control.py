"""The local socket through which a person lists alerts and acts on them.

A connection carries one `Request` and then one `Reply`, each a line of JSON. Only the node's own
user can reach it.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

from pydantic import ValidationError

from vedette.errors import InputError
from vedette.messages.alerts import Reply, Request

SOCKET_NAME = "alerts-v1.sock"
MAX_REQUEST_BYTES = 8192
PATIENCE_S = 30.0


async def serve(socket_dir: Path, answer: Callable[[Request], Awaitable[Reply]]) -> asyncio.Server:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async with asyncio.timeout(PATIENCE_S):
                try:
                    request = Request.model_validate_json(await reader.readline())
                except ValidationError as error:
                    first = error.errors()[0]
                    reply = Reply(refusal=" ".join([*map(str, first["loc"]), first["msg"]]))
                except ValueError:
                    reply = Reply(refusal=f"a request may have at most {MAX_REQUEST_BYTES} bytes")
                else:
                    reply = await answer(request)
                writer.write(reply.model_dump_json().encode() + b"\n")
                await writer.drain()
        except OSError:
            pass  # the client went away, or never spoke
        finally:
            writer.close()

    path = socket_dir / SOCKET_NAME
    path.unlink(missing_ok=True)  # left by a broker that was killed
    server = await asyncio.start_unix_server(talk, path, limit=MAX_REQUEST_BYTES)
    path.chmod(0o600)
    return server


def ask(socket_dir: Path, request: Request) -> Reply:
    """The client's side. It blocks."""
    path = socket_dir / SOCKET_NAME
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(PATIENCE_S)
        try:
            link.connect(str(path))
        except (FileNotFoundError, ConnectionRefusedError) as error:
            raise InputError(
                "no alert-broker is running for this node: start the node, or give its --data "
                f"(nothing answers at {path})"
            ) from error
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from error
        try:
            link.sendall(request.model_dump_json().encode() + b"\n")
            with link.makefile("rb") as stream:
                return Reply.model_validate_json(stream.readline())
        except (OSError, ValidationError):
            return Reply(unsaved="alert-broker stopped before it answered")
