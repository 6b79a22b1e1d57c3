from collections.abc import Callable
from typing import TypedDict, final

from typing_extensions import Self, Unpack

from ferrule._native import Engine, Promise
from ferrule._native.tls import Client
from ferrule.redis import BridgeStats, Gap

__all__ = ["Bridge"]

class _BridgeKeywords(TypedDict, total=False):
    prefix: str
    max_message: int
    max_pending: int
    linger: float
    ping_interval: float
    timeout: float
    min_delay: float
    max_delay: float

@final
class Bridge:
    """An engine's connection to Redis, which makes its named groups span nodes. Any thread may use it.

    It connects again by itself, and runs until the engine stops, whether or not this is kept.
    """

    def __new__(
        cls,
        engine: Engine,
        url: str,
        *,
        tls: Client | None = None,
        on_gap: Callable[[Gap], object] | None = None,
        **options: Unpack[_BridgeKeywords],
    ) -> Self:
        """Begins to connect to `redis://[[user]:password@]host[:port]`, or to `rediss://` with TLS.

        An engine can have one bridge. `on_gap` runs on a loop, once when a gap begins and once when it has
        ended; without it, both are logged as warnings.
        """
    @property
    def address(self) -> tuple[str, int]:
        """The URL's host and port."""
    def ready(self) -> Promise[None]:
        """Kept as soon as the bridge has logged in and subscribed. It waits while Redis cannot be reached.

        It fails if a login or a TLS handshake does. The bridge goes on trying even then.
        """
    def stats(self) -> BridgeStats:
        """The bridge's figures."""
