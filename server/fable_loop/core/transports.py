"""The values of `Observation.transport` that decisions rest on. They are stored, so they are never reworded."""

TIMEOUT = "timeout"
REFUSED = "connection refused"
NOT_SENT = "not sent"
NOT_STARTED = "not started"
MEMBER_UNSEEN = "a member not read"
NO_TESTS = "no tests"
# A sample counts these as neither a pass nor a failure.
NEVER_RAN = (NOT_STARTED, NOT_SENT, NO_TESTS)
