"""One connection to PostgreSQL that never keeps its caller long, and comes back by itself."""

import re
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from fable_loop.core.errors import StoreError
from fable_loop.store.clock import uptime
from fable_loop.store.database import URL_VARIABLE, Unreachable

SCHEMA = "fable_loop"
# How long a statement may go unanswered. After that, calls fail at once until there is a new connection.
PATIENCE = 5.0
_RECONNECT_WAIT, _RECONNECT_EVERY, _CLOCK_EVERY = 1.0, 0.25, 60.0
# A frozen process loses the lock before anyone tires of waiting for it. Every query was written for an index.
SETTINGS = (
    f"SET search_path = {SCHEMA}; SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '4500ms';"
    " SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; SET jit = off"
)
_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @, /, ? or % in the password percent-encoded"


class Address:
    """Only `name` and what has been through `explain` may be shown."""

    def __init__(self, url: str) -> None:
        malformed = StoreError(f"{URL_VARIABLE} is not a PostgreSQL URL. Write {_FORM}.")
        # libpq's complaints quote the URL. And it would take the rest of such a password for a host or a database.
        if not (parts := re.fullmatch(r"(?i:postgres(?:ql)?)(?:\+\w+)?://((?:[^@/]*@)?[^@?]*(?:\?.*)?)", url)):
            raise malformed
        try:
            given = conninfo_to_dict(f"postgresql://{parts[1]}")
        except (psycopg.Error, UnicodeError):
            raise malformed from None
        if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise malformed
        defaults = {"connect_timeout": int(PATIENCE), "application_name": "fable-loop", "client_encoding": "UTF8"}
        self.parameters: dict[str, Any] = defaults | given
        host, port = given.get("host", "localhost"), given.get("port", 5432)
        self.name = f"The database {host}:{port}/{given.get('dbname', '')}"

    def explain(self, error: BaseException) -> str:
        text = (str(error).strip().splitlines() or [type(error).__name__])[0]
        if password := self.parameters.get("password"):
            text = text.replace(password, "***").replace(unquote(password), "***")
        return " ".join(text.rpartition("failed: ")[2].split()).rstrip(".")


class _Connection(psycopg.Connection[Any]):
    patience: float | None = PATIENCE

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        return super().wait(gen, interval, timeout or self.patience)


class Link:
    def __init__(self, address: Address) -> None:
        self._address, self._is_closed, self._why = address, False, ""
        self._connection: _Connection | None = None
        self._reconnecting: threading.Thread | None = None
        try:
            self._connect()
        except psycopg.Error as error:
            why = address.explain(error)
            raise Unreachable(f"{address.name} cannot be opened: {why}. Check it, and {URL_VARIABLE}.") from None

    def wall(self) -> float:
        """The database's time of day, as machines' clocks differ."""
        return uptime() + self._offset

    def ready(self) -> _Connection:
        """Between transactions: a connection that is not known to be broken."""
        if connection := self._connection:
            try:
                # A server that has restarted has left a farewell, and then the end of the stream.
                connection.pgconn.consume_input()
                connection.pgconn.consume_input()
                if uptime() > self._timed_at + _CLOCK_EVERY:
                    self._read_clock(connection)
                return connection
            except psycopg.Error as error:
                self.lose(error)
                assert self._reconnecting
                self._reconnecting.join(_RECONNECT_WAIT)
        if not self._connection:
            raise self._unreachable()
        return self._connection

    def lose(self, error: BaseException) -> Unreachable:
        is_silence = isinstance(error, psycopg.errors._WaitTimeout)
        self._why = f"no answer within {PATIENCE:g}s" if is_silence else self._address.explain(error)
        if connection := self._connection:
            self._connection = None
            connection.close()
            self._reconnecting = threading.Thread(target=self._reconnect, daemon=True)
            self._reconnecting.start()
        return self._unreachable()

    def close(self) -> None:
        self._is_closed = True
        if self._connection:
            self._connection.close()

    def _unreachable(self) -> Unreachable:
        return Unreachable(f"{self._address.name} cannot be reached: {self._why}. Work resumes when it is back.")

    def _reconnect(self) -> None:
        while not self._is_closed:
            with suppress(psycopg.Error):
                self._connect()
                break
            time.sleep(_RECONNECT_EVERY)
        if self._is_closed:
            self.close()

    def _connect(self) -> None:
        connection = _Connection.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **self._address.parameters)
        try:
            connection.execute(SETTINGS)
            self._read_clock(connection)
        except BaseException:
            connection.close()
            raise
        self._connection = connection

    def _read_clock(self, connection: _Connection) -> None:
        ((now,),) = connection.execute("SELECT extract(epoch FROM clock_timestamp())::float8").fetchall()
        # Counted from the reply, so that a slow one can only put this clock behind, which the next reading mends.
        self._timed_at = uptime()
        self._offset: float = now - self._timed_at
