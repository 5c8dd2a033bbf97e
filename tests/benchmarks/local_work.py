"""From a server's listening, or crashing, until the waiting command has exited; and what `start` itself costs.

wait-on runs with its defaults, from WAIT_ON or PATH (`npm install -g wait-on`).
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from statistics import median

from tests.benchmarks.common import against, scratch, table
from tests.support.clients import COMMAND, environment

RUNS, TIMEOUT = 6, 3
SERVER = """
import os, socket, sys, time
event, port, delay = sys.argv[1:]
time.sleep(float(delay))
with open("event", "w") as file:
    file.write(repr(time.time()))
if event == "crashes":
    os.write(2, b"Error: Cannot find module vite\\n")
    os._exit(1)
server = socket.create_server(("127.0.0.1", int(port)))
connections = [server.accept() for _ in range(100)]
"""


def delay_of(home, waiter, event, delay):
    """In milliseconds. `waiter` gives the shell line that starts the server and waits."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = waiter(shlex.join([sys.executable, "-c", SERVER, event, str(port), str(delay)]), port)
    with (home / "printed").open("w+") as printed:
        streams = {"stdout": printed, "stderr": printed, "start_new_session": True}
        shell = subprocess.Popen(line, shell=True, cwd=home, env=environment(home), **streams)
        code, answered = shell.wait(), time.time()
    if job := re.search(r"job_\w+", (home / "printed").read_text()):
        ours(home, "stop", job[0])
    elif event == "listens":
        os.killpg(shell.pid, 15)
    assert (code == 0) == (event == "listens"), (home / "printed").read_text()
    return 1000 * (answered - float((home / "event").read_text()))


def ours(home, *words):
    began = time.perf_counter()
    subprocess.run([*COMMAND, *words], cwd=home, env=environment(home), check=True, capture_output=True)
    return 1000 * (time.perf_counter() - began)


def main():
    wait_on = os.environ.get("WAIT_ON") or shutil.which("wait-on")
    start = f"exec {shlex.join(COMMAND)} start --timeout {TIMEOUT}s"
    waiters = {
        "start --port": lambda server, port: f"{start} --port {port} -- {server}",
        "wait-on": lambda server, port: f"{server} & exec {wait_on} -t {TIMEOUT * 1000} tcp:127.0.0.1:{port}",
        "shell's wait": lambda server, port: f"{server} & wait $!",
    }
    if not wait_on:
        print("wait-on is not installed, so it is left out.")
        del waiters["wait-on"]
    # After every waiter has started, and spread evenly over wait-on's interval of 250 ms.
    delays = [1 + 0.25 * run / RUNS for run in range(RUNS)]
    rows = []
    with scratch() as home:
        for event in ("listens", "crashes"):
            able = [name for name in waiters if (name, event) != ("shell's wait", "listens")]
            took = {name: median(delay_of(home, waiters[name], event, delay) for delay in delays) for name in able}
            peers = [f"{took[name]:.0f}" if name in took else "-" for name in ("wait-on", "shell's wait")]
            ratio = against(took["start --port"] / took["wait-on"], 0.5) if wait_on else "-"
            rows.append((f"the server {event}", against(took["start --port"], 100), *peers, ratio))
        alone = median(ours(home, "start", "--", "true", str(run)) for run in range(RUNS))
        waited = median(ours(home, "start", "--timeout", "1m", "--", "true", f"-{run}") for run in range(RUNS))
    table((f"ms, median of {RUNS}", "start --port", "wait-on", "shell's wait", "ours over wait-on"), rows)
    print(f"wait-on cannot see a crash, and waits out its timeout of {TIMEOUT} s. A shell's wait cannot see a port.")
    print(f"start -- true: {against(alone, 300, ' ms')}; with --timeout, to the result: {waited:.0f} ms")
