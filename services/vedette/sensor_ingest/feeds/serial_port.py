"""A feed over a serial port. Nothing is ever written to it."""

import asyncio

from serial import Serial, SerialException

from vedette.sensor_ingest.feeds.link import PIECE_BYTES, Link, readable
from vedette.sensor_ingest.source import SourceError


class SerialPort(Link):
    async def serve(self) -> None:
        reader, framer = self.reader, self.reader.framer()
        try:
            path, baud = self.feed.serial, self.feed.baud
            with await asyncio.to_thread(Serial, path, baud, timeout=0, exclusive=True) as port:
                self.up = True
                reader.connected()
                while True:
                    await readable(port.fileno())
                    async with self.batch():
                        reader.take(port.read(PIECE_BYTES), framer)
        except SerialException as error:
            if error.errno:
                raise
            raise SourceError("its serial port has gone, or is not one") from None
        finally:
            self.up = False
