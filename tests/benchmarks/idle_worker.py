"""Measure the worker with 100 idle HTTPS monitors, after a delivery: python -m tests.benchmarks.idle_worker"""

import asyncio
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

from tests.fakes.github import FakeGitHub, Job
from tests.fakes.job import fake_job
from tests.monitors.rig import Rig, configure, stop_workers, webhook, worker_process
from tests.support.clients import eventually
from tests.support.harness import open_service

MONITORS, SECONDS = 100, 60
MOST_CPU_PERCENT, MOST_MEGABYTES = 0.5, 70


def loopback_tls(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=loopback -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, {"NODE_EXTRA_CA_CERTS": str(certificate)}


async def measure(home, repeat):
    tls, trust = loopback_tls(home)
    async with (
        FakeGitHub() as hub,
        webhook() as hook,
        fake_job("done" if repeat else "running", tls=tls) as job,
        open_service(home, hub.environ | trust) as service,
    ):
        configure(home, team=hook.url)
        rig, schedule = Rig(service), {"expires": "7d", "every": "1h", "repeat": repeat}
        await asyncio.gather(*(rig.monitor(job.definition(), **schedule) for _ in range(MONITORS)))
        # A failed build makes it load a provider and the diagnosis, and send a message.
        hub.run(hub.push("main"), "CI", [Job("test", conclusion="failure", log="error: no such file\n" * 1000)])
        probe = {"type": "github", "repo": hub.repo, "ref": "main"}
        await rig.monitor({"probe": probe, "budget": {"timeout": "1m"}}, notify="team")
        await eventually(lambda: hook.messages)
        await asyncio.sleep(2)

        worker = worker_process(home)
        began, spent, busy = time.monotonic(), sum(worker.cpu_times()[:2]), worker.memory_info().rss
        await asyncio.sleep(SECONDS)
        percent = 100 * (sum(worker.cpu_times()[:2]) - spent) / (time.monotonic() - began)
        assert len(job.requests) == MONITORS and not worker.children()
        return percent, worker.memory_info().rss / 1e6, busy / 1e6


def main():
    within = True
    for repeat, kind in ((False, "with an open loop each"), (True, "repeating")):
        with tempfile.TemporaryDirectory() as folder, stop_workers(Path(folder)) as home:
            percent, megabytes, busy = asyncio.run(measure(home, repeat))
        print(f"{MONITORS} idle monitors, {kind}, over {SECONDS} s: {percent:.2f}% of a core, {megabytes:.1f} MB")
        print(f"  just after all had looked at once, with their connections still open: {busy:.1f} MB")
        within &= percent < MOST_CPU_PERCENT and megabytes < MOST_MEGABYTES
    return int(not within)


if __name__ == "__main__":
    raise SystemExit(main())
