"""Keeps stock in SQLite, and applies a retried request once. Usage: inventory.py [PORT] [DATABASE]

Each line is a request. ID is the client's own name for it, and stays the same when the client retries.

    ID add ITEM COUNT    ->  ID ok LEFT
    ID take ITEM COUNT   ->  ID ok LEFT, or ID short LEFT
    ID count ITEM        ->  ID ok LEFT
    ping                 ->  pong, from the loop, even while every worker is busy

A line that makes no sense gets `error`. After `ID busy`, or no answer at all, the client should retry.
"""

import re
import signal
import sqlite3
import sys
from contextlib import closing

import ferrule
from ferrule import codecs
from ferrule.offload import Offload, WorkerPool, worker_state

PORT = int(sys.argv[1]) if sys.argv[1:] else 9000
DATABASE = sys.argv[2] if sys.argv[2:] else "inventory.db"

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS stock (item TEXT PRIMARY KEY, count INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS answers (id TEXT PRIMARY KEY, request TEXT NOT NULL, answer TEXT NOT NULL);
"""
REQUEST = re.compile(r"([\w-]+) (?:(add|take) ([\w-]+) (\d{1,9})|count ([\w-]+))", re.ASCII)


def connect() -> sqlite3.Connection:
    return sqlite3.connect(DATABASE, timeout=5, isolation_level=None)


def stock_of(database: sqlite3.Connection, item: str) -> int:
    row = database.execute("SELECT count FROM stock WHERE item = ?", (item,)).fetchone()
    return int(row[0]) if row else 0


def change_once(database: sqlite3.Connection, request_id: str, request: str, item: str, change: int) -> str:
    """The answer is stored in the transaction that makes the change, so both happen or neither does."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        known = database.execute("SELECT request, answer FROM answers WHERE id = ?", (request_id,)).fetchone()
        if known:
            return str(known[1]) if known[0] == request else "error this id named another request"
        left = stock_of(database, item)
        if left + change < 0:
            answer = f"short {left}"
        else:
            answer = f"ok {left + change}"
            database.execute("REPLACE INTO stock VALUES (?, ?)", (item, left + change))
        database.execute("INSERT INTO answers VALUES (?, ?, ?)", (request_id, request, answer))
        return answer


class Heartbeat(ferrule.Handler):
    def on_message(self, ctx: ferrule.Context, line: bytes) -> None:
        if line == b"ping":
            ctx.write(b"pong")
        else:
            ctx.pass_on(line)


class Inventory(ferrule.Handler):
    """An ordinary handler. It runs on the workers, so it may wait for the disk."""

    def on_message(self, ctx: ferrule.Context, line: bytes) -> None:
        request = REQUEST.fullmatch(line.decode("latin-1"))
        if not request:
            ctx.write("error expected ID add ITEM COUNT, ID take ITEM COUNT or ID count ITEM")
            return
        request_id, verb, item, count, counted_item = request.groups()
        try:
            if verb:
                change = int(count) if verb == "add" else -int(count)
                answer = change_once(worker_state(), request_id, request[0], item, change)
            else:
                answer = f"ok {stock_of(worker_state(), counted_item)}"
        except sqlite3.OperationalError as error:
            print(f"request {request_id} failed: {error}", file=sys.stderr)
            answer = "busy"
        ctx.write(f"{request_id} {answer}")


def setup(pipeline: ferrule.Pipeline) -> None:
    pipeline.add(codecs.Lines(max_frame=256), Heartbeat(), Offload(pool, Inventory()))


with closing(connect()) as first:
    first.executescript(SCHEMA)

with ferrule.Engine() as engine:
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: engine.request_stop())
    pool = WorkerPool(engine, workers=4, on_start=connect, on_stop=sqlite3.Connection.close)
    listener = engine.listen("127.0.0.1", PORT, setup)
    print(f"listening on 127.0.0.1:{listener.port}", flush=True)
    engine.wait()
