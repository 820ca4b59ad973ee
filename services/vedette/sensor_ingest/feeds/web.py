"""A feed that is a page on a web server."""

from urllib.parse import urljoin

from aiohttp import ClientError, ClientSession, ClientSSLError, ClientTimeout

from vedette.runtime.secrets import reveal
from vedette.sensor_ingest.feeds.link import CONNECT_S
from vedette.sensor_ingest.feeds.polling import MAX_PAGE_BYTES, Polling
from vedette.sensor_ingest.feeds.reader import Reader
from vedette.sensor_ingest.source import SourceError
from vedette.site.paths import Secret


class Url(Polling):
    def __init__(self, reader: Reader) -> None:
        super().__init__(reader)
        url = self.feed.url
        self._url = reveal(url, reader.place.site_dir) if isinstance(url, Secret) else str(url)

    async def serve(self) -> None:
        async with ClientSession(timeout=ClientTimeout(CONNECT_S)) as self._session:
            await super().serve()

    async def fetch(self, beside: str = "") -> bytes:
        page, url = bytearray(), urljoin(self._url, beside)
        try:
            # A redirect could lead anywhere, and only what the site file names is contacted.
            async with self._session.get(url, allow_redirects=False) as response:
                if response.status != 200:
                    raise SourceError(f"its server answers with status {response.status}")
                while len(page) <= MAX_PAGE_BYTES and (piece := await response.content.readany()):
                    page += piece
        except TimeoutError:
            raise SourceError("it does not answer") from None
        except ClientSSLError:
            raise SourceError("its TLS certificate is not trusted") from None
        except ClientError:  # whose words quote the address
            raise SourceError("its server cannot be reached, or breaks off") from None
        return bytes(page)
