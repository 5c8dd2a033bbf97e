"""Wait for a job from a Python program: python wait_from_python.py URL"""

import sys

import fable_loop

try:
    record = fable_loop.wait(
        {
            "probe": {"type": "http", "url": sys.argv[1]},
            "states": {"field": "status", "success": ["done"], "pending": ["queued", "running"], "failure": ["failed"]},
            "budget": {"timeout": "10m"},
        }
    )
except fable_loop.Refusal as refusal:
    sys.exit(f"Nothing ran: {refusal}")

print(record.outcome, record.stop_reason, record.polls)
if not record.condition_satisfied:
    sys.exit(record.text)
