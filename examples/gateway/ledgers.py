"""Two ways to bill a record once. In both, noting the record and charging for it are one atomic step."""

import sqlite3
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import ferrule
from ferrule import codecs


class Record(NamedTuple):
    station: str
    number: int
    watt_hours: int


class SqliteLedger:
    SCHEMA = """
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = FULL;
        CREATE TABLE IF NOT EXISTS records (
            station TEXT, number INTEGER, watt_hours INTEGER, PRIMARY KEY (station, number)
        ) WITHOUT ROWID;
        CREATE TABLE IF NOT EXISTS accounts (station TEXT PRIMARY KEY, watt_hours INTEGER);
    """
    CHARGE = """
        INSERT INTO accounts VALUES (?, ?)
        ON CONFLICT (station) DO UPDATE SET watt_hours = watt_hours + excluded.watt_hours
    """

    def __init__(self, path: str) -> None:
        self.database = sqlite3.connect(path)
        self.database.executescript(self.SCHEMA)

    def apply(self, records: list[Record]) -> None:
        with self.database:
            for record in records:
                if self.database.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?)", record).rowcount:
                    self.database.execute(self.CHARGE, (record.station, record.watt_hours))


class RedisLedger:
    """Needs `appendonly yes`, `appendfsync always` and no eviction. Its keys never expire."""

    # With SET NX here and the charge in another store, a crash between the two would lose the charge.
    SCRIPT = """
        if redis.call('SET', KEYS[1], ARGV[2], 'NX') then redis.call('HINCRBY', KEYS[2], ARGV[1], ARGV[2]) end
        return 1
    """

    def __init__(self, url: str) -> None:
        self.url = urlsplit(url)

    def apply(self, records: list[Record]) -> None:
        commands = [
            ["EVAL", self.SCRIPT, "2", f"billed:{station}:{number}", "accounts", station, str(watt_hours)]
            for station, number, watt_hours in records
        ]
        if self.url.password:
            commands.insert(0, ["AUTH", unquote(self.url.username or "default"), unquote(self.url.password)])
        host, port = self.url.hostname or "127.0.0.1", self.url.port or 6379
        with ferrule.connect(host, port, codecs.Lines(encode=False)) as redis:
            redis.send(b"".join(map(self.encode, commands)))
            for _ in commands:
                if (reply := redis.receive(10)).startswith(b"-"):
                    raise ConnectionError(f"Redis answered {reply!r}")

    @staticmethod
    def encode(command: list[str]) -> bytes:
        words = [word.encode() for word in command]
        return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)
