"""The least RTSP camera (RFC 2326): H.264 in RTP (RFC 6184), inside the TCP connection."""

import asyncio
import itertools
import struct
from contextlib import suppress

SDP = "v=0\r\ns=camera\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:one\r\n"


class RtspCamera:
    """Plays a raw H.264 stream of one slice a frame, round and round, at ten frames a second."""

    def __init__(self, stream):
        self._units = [unit.rstrip(b"\0") for unit in stream.split(b"\0\0\1")[1:]]
        self.refusing = False

    async def serve(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            while not self.refusing:
                request = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()
                body = SDP if request[0].startswith("DESCRIBE") else ""
                lines = [
                    "RTSP/1.0 200 OK",
                    *(line for line in request if line.startswith("CSeq")),
                    "Session: 1",
                    "Transport: RTP/AVP/TCP;unicast;interleaved=0-1",
                    f"Content-Length: {len(body)}",
                ]
                writer.write("\r\n".join([*lines, "", body]).encode())
                if request[0].startswith("PLAY"):
                    await self._play(writer)
        writer.close()

    async def _play(self, writer):
        loop, frames = asyncio.get_running_loop(), 0
        start_s = loop.time()
        for number, unit in enumerate(itertools.cycle(self._units)):
            if self.refusing:
                return
            shown = unit[0] & 31 in (1, 5)
            packet = struct.pack("!BBHII", 128, 96 + 128 * shown, number, frames * 9000, 1) + unit
            writer.write(struct.pack("!cBH", b"$", 0, len(packet)) + packet)
            await writer.drain()
            frames += shown
            await asyncio.sleep(start_s + frames / 10 - loop.time())
