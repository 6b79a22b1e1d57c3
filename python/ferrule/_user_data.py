"""A channel's user data as a mapping."""

from collections.abc import Iterator, MutableMapping
from typing import Any

from ferrule._native import Channel


class UserData(MutableMapping[str, Any]):
    """A view of the values that the engine keeps for one channel."""

    __slots__ = ("_channel",)

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def __getitem__(self, key: str) -> Any:
        return self._channel._get_data(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._channel._set_data(key, value)

    def __delitem__(self, key: str) -> None:
        self._channel._remove_data(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._channel._data_keys())

    def __len__(self) -> int:
        return len(self._channel._data_keys())

    def __repr__(self) -> str:
        return f"<data of {self._channel!r}>"
