from typing import final

from _typeshed import FileDescriptorLike, StrOrBytesPath
from typing_extensions import Self

__all__ = ["FileRegion"]

@final
class FileRegion:
    """A range of a regular file, which is written like any message, any number of times.

    Its bytes go out by sendfile, in order with other writes; a handler with `on_write` gets them as messages
    of up to 64 KiB. A file that shrinks meanwhile aborts the channel with an error.
    """

    def __new__(
        cls, file: StrOrBytesPath | FileDescriptorLike, offset: int = 0, length: int | None = None
    ) -> Self:
        """`length` bytes from `offset` on, or all that the file has there now.

        An open file stays the caller's to close, and its position is neither used nor moved.
        """
    def part(self, offset: int, length: int | None = None) -> FileRegion:
        """`length` bytes of this region from `offset` on, or the rest."""
    def __len__(self) -> int: ...
