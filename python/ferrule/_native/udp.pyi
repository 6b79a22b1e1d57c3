from typing import Any, final

from _typeshed import ReadableBuffer
from typing_extensions import Self

from ferrule._native import Buffer

__all__ = ["Datagram"]

@final
class Datagram:
    """Bytes, and the peer that they came from or go to. It can be kept, and used from any thread.

    Writing one that was received sends it back.
    """

    def __new__(cls, data: ReadableBuffer | Buffer | str, address: tuple[Any, ...]) -> Self:
        """`address` is an IP address and a port, as the `socket` module has them. Text goes as UTF-8."""
    @property
    def data(self) -> bytes:
        """The bytes."""
    @property
    def address(self) -> tuple[Any, ...]:
        """The peer's IP address and port, and for a link-local IPv6 one also 0 and its scope."""
    def make_reply(self, data: ReadableBuffer | Buffer | str, /) -> Datagram:
        """A datagram for this one's sender, which leaves from the address that this one came to."""
