"""HTTP/1.1, server and client. The manual is docs/http.md."""

from collections.abc import Mapping

from ferrule._native.http import BodyEnd, Client, Headers, Request, Response, Server, call, start_call

__all__ = ["BodyEnd", "Client", "Headers", "Request", "Response", "Server", "call", "start_call"]

Mapping.register(Headers)
