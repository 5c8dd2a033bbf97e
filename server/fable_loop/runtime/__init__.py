"""The engine and the runner: leases, waking and commits."""
