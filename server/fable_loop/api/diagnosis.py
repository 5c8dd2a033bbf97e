"""Diagnosing a log that no loop fetched."""

import os
from dataclasses import asdict
from typing import Any, BinaryIO

from fable_loop.admission.secrets import Secrets
from fable_loop.diagnosis.analysis import analyse_stream


def diagnose_log(stream: BinaryIO, max_chars: int) -> dict[str, Any]:
    redact = Secrets(os.environ).redact
    packet = {
        name: redact(value) if isinstance(value, str) else list(map(redact, value))
        for name, value in asdict(analyse_stream(stream, max_chars)).items()
    }
    return packet | {"excerpt": packet["excerpt"][:max_chars]}
