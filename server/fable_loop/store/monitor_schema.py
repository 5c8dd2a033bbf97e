"""The tables of monitors and their events."""

MONITOR_TABLES = ""
