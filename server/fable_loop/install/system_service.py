"""Making the worker survive a reboot, through the system's own service manager."""

import getpass
import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from fable_loop.config.files import write_private
from fable_loop.config.paths import Paths
from fable_loop.core.errors import Refusal
from fable_loop.core.text import quote
from fable_loop.monitors.launch import log_path, worker_command
from fable_loop.monitors.overview import INSTALLED
from fable_loop.store.database import URL_VARIABLE
from fable_loop.store.opening import database_url

NAME = "fable-loop-worker"
_RESTART_SECONDS = 10
# Controls, and bytes of a path that are not UTF-8.
_UNPRINTABLE = r"\x00-\x1f\x7f\udc80-\udcff"
Command = list[str]


@dataclass(frozen=True)
class SystemService:
    file: Path
    content: bytes
    enable: list[Command]
    # May fail, as when the service was never enabled.
    disable: list[Command]
    note: str = ""


def users_service() -> tuple[SystemService, Paths]:
    return service_for(sys.platform, paths := Paths.of_user(), os.environ, Path.home()), paths


def service_for(platform: str, paths: Paths, environ: Mapping[str, str], home: Path) -> SystemService:
    """Only PATH is written into it: monitors bring their own settings, and secrets stay in their sources."""
    argv, path = worker_command(paths, resident=True), environ.get("PATH", "")
    if platform == "darwin":
        return _launchd(argv, path, home, paths)
    if platform == "win32":
        return _task_scheduler(argv, paths)
    return _systemd(argv, path, Path(environ.get("XDG_CONFIG_HOME") or home / ".config"))


def install(service: SystemService, paths: Paths) -> None:
    if database_url(os.environ):
        raise Refusal(
            f"The service would not have {URL_VARIABLE}, which is a secret, and so would use another store. "
            "Run `fable-loop worker` from a unit with an environment file, as examples/team-server.md shows."
        )
    if service.file.exists():
        uninstall(service, paths)
    try:
        service.file.parent.mkdir(parents=True, exist_ok=True)
        service.file.write_bytes(service.content)
        paths.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        for command in service.enable:
            _run(command)
        write_private(paths.state / INSTALLED, str(service.file))
    except (OSError, Refusal) as error:
        with suppress(OSError):
            uninstall(service, paths)
        raise Refusal(
            f"The service was not installed: {error}. Without a service manager, as in a container, "
            "have whatever starts your programs run `fable-loop worker`."
        ) from None


def uninstall(service: SystemService, paths: Paths) -> bool:
    """Whether there was one."""
    (paths.state / INSTALLED).unlink(missing_ok=True)
    if not service.file.exists():
        return False
    for command in service.disable:
        with suppress(Refusal):
            _run(command)
    service.file.unlink()
    return True


def _run(command: Command) -> None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"{command[0]} could not be run ({getattr(error, 'strerror', 'it hung')})") from None
    if done.returncode:
        raise Refusal(f"`{' '.join(command)}` said {quote(done.stderr or done.stdout, 300)}")


def _systemd(argv: Command, path: str, config_home: Path) -> SystemService:
    def word(text: str) -> str:
        escaped = re.sub(r'["\\]', r"\\\g<0>", text).replace("%", "%%")
        return '"{}"'.format(re.sub(f"[{_UNPRINTABLE}]", lambda found: f"\\x{ord(found[0]) % 256:02x}", escaped))

    if re.search(f"""["'\\\\{_UNPRINTABLE}]""", argv[0]):
        # However it is quoted, systemd refuses a program whose path holds one of these.
        argv = ["/bin/sh", "-c", 'exec "$0" "$@"', *argv]
    # Variables are expanded in a command's arguments, but not in its program.
    command = " ".join([word(argv[0]), *(word(each).replace("$", "$$") for each in argv[1:])])
    unit = (
        "[Unit]\nDescription=Runs fable-loop's monitors\nStartLimitIntervalSec=0\n\n"
        f"[Service]\nExecStart={command}\nEnvironment={word(f'PATH={path}')}\n"
        f"Restart=on-failure\nRestartSec={_RESTART_SECONDS}\n\n"
        "[Install]\nWantedBy=default.target\n"
    )
    control = ["systemctl", "--user"]
    return SystemService(
        config_home / "systemd" / "user" / f"{NAME}.service",
        unit.encode(),
        [[*control, "daemon-reload"], [*control, "enable", "--now", f"{NAME}.service"]],
        [[*control, "disable", "--now", f"{NAME}.service"]],
        "To have it start at boot, before you log in, run `loginctl enable-linger`.",
    )


def _launchd(argv: Command, path: str, home: Path, paths: Paths) -> SystemService:
    file = home / "Library" / "LaunchAgents" / f"{NAME}.plist"
    agent = {
        "Label": NAME,
        "ProgramArguments": argv,
        "EnvironmentVariables": {"PATH": path},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ThrottleInterval": _RESTART_SECONDS,
        "StandardErrorPath": str(log_path(paths)),
    }
    domain = "gui"
    if sys.platform != "win32":
        domain += f"/{os.getuid()}"
    return SystemService(
        file,
        plistlib.dumps(agent),
        # One that was ever disabled cannot be bootstrapped until it is enabled.
        [["launchctl", "enable", f"{domain}/{NAME}"], ["launchctl", "bootstrap", domain, str(file)]],
        [["launchctl", "bootout", f"{domain}/{NAME}"]],
    )


def _task_scheduler(argv: Command, paths: Paths) -> SystemService:
    file, user = paths.state / f"{NAME}.xml", escape(getpass.getuser())
    # pythonw opens no console window.
    program = escape(argv[0].replace("python.exe", "pythonw.exe"))
    task = f"""<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions>
    <Exec><Command>{program}</Command><Arguments>{escape(subprocess.list2cmdline(argv[1:]))}</Arguments></Exec>
  </Actions>
</Task>
"""
    return SystemService(
        file,
        task.encode("utf-16"),
        [["schtasks", "/Create", "/F", "/TN", NAME, "/XML", str(file)], ["schtasks", "/Run", "/TN", NAME]],
        [["schtasks", "/End", "/TN", NAME], ["schtasks", "/Delete", "/F", "/TN", NAME]],
    )
