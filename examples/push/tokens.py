"""Signed tokens, so that the server needs no table of users. Usage: tokens.py SECRET_FILE ROLE NAME

ROLE is `user`, who may listen, or `publisher`, who may push. The token is good for a day.
"""

import hmac
import re
import sys
import time
from pathlib import Path

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
ROLES = ("user", "publisher")


def read_secret(path: str) -> bytes:
    secret = Path(path).read_bytes().strip()
    if len(secret) < 32:
        raise ValueError(f"{path} must hold at least 32 random bytes")
    return secret


def sign(secret: bytes, role: str, name: str, expiry: str) -> str:
    return hmac.new(secret, f"{role}.{name}.{expiry}".encode(), "sha256").hexdigest()


def issue(secret: bytes, role: str, name: str, lifetime: int = 24 * 3600) -> str:
    if role not in ROLES or not NAME.fullmatch(name):
        raise ValueError("the role is user or publisher, and a name has 1 to 64 letters, digits, _ or -")
    expiry = str(int(time.time()) + lifetime)
    return f"{name}.{expiry}.{sign(secret, role, name, expiry)}"


def verify(secret: bytes, role: str, token: str) -> str | None:
    """The name in the token, if it is good for this role now."""
    if not token.isascii() or token.count(".") != 2:
        return None
    name, expiry, signature = token.split(".")
    # With `==`, the time of a refusal would tell how much of a guess was right.
    is_ours = hmac.compare_digest(signature, sign(secret, role, name, expiry))
    return name if is_ours and time.time() < int(expiry) else None


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        print(issue(read_secret(sys.argv[1]), sys.argv[2], sys.argv[3]))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
