"""Debian's PostgreSQL on loopback: python -m tests.support.postgres start | stop

`start` prints a URL for FABLE_LOOP_DATABASE_URL. Tests start servers of their own, and need no `start`.
"""

import getpass
import itertools
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path()).parent
PASSWORD = "pw-7Hq2xLm9Zr4T"
_numbers = itertools.count()


def missing():
    """Why these tests cannot run here, if they cannot."""
    if not (PROGRAMS / "initdb").exists():
        return "needs Debian's PostgreSQL: apt-get install postgresql"
    return None if find_spec("psycopg") and find_spec("procrastinate") else "needs the extra fable-loop[postgres]"


class Server:
    def __init__(self, folder):
        self.folder, self.data = Path(folder), Path(folder) / "data"
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None

    def create(self, durable=False):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
            shutil.chown(self.folder / "password", self._user)
        self._run("initdb", "-U", "fable", "-A", "password", "--pwfile=password", "-E", "UTF8", "--locale=C", "-N")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
            settings.write(f"fsync = {durable}\n")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "-l", "log")

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "stop", "-m", mode)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def remove(self):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, database="postgres", port=None):
        return f"postgresql://fable:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def sql(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True, options="-c search_path=fable_loop") as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.sql(f"CREATE DATABASE {(name := f'store_{next(_numbers)}')}")
        return name

    def _run(self, program, *arguments):
        command = [PROGRAMS / program, *arguments, "-D", self.data]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Cable:
    """A way to the server that can be cut: while `carries` is clear, both ends hear nothing."""

    def __init__(self, server):
        self._server, self._listener = server, socket.create_server(("127.0.0.1", 0))
        self.port, self.carries = self._listener.getsockname()[1], threading.Event()
        self.carries.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.carries.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=[self._listener.accept()[0]], daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._server.port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([near, far], [], [])[0]:
                    self.carries.wait()
                    if not (data := end.recv(65536)):
                        return
                    (far if end is near else near).sendall(data)


@contextmanager
def running(durable=False):
    # Each database is hundreds of files.
    in_memory = not durable and os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2**31
    server = Server(tempfile.mkdtemp(prefix="fable-loop-postgres-", dir="/dev/shm" if in_memory else None))
    try:
        server.create(durable)
        yield server
    finally:
        server.remove()


if __name__ == "__main__":
    if sys.argv[1:] not in (["start"], ["stop"]) or missing():
        sys.exit(missing() or __doc__)
    own = Server(Path(tempfile.gettempdir()) / f"fable-loop-postgres-of-{getpass.getuser()}")
    if sys.argv[1] == "stop":
        own.remove()
    elif own.data.exists():
        sys.exit("It has been started already. `stop` ends it and deletes its data.")
    else:
        own.create(durable=True)
        print(own.url())
