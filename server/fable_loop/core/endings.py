"""Telling the ending of the awaited run from one that was there long before the wait. No I/O."""

# An ending this soon before a wait is taken for that of the work which the caller has just started.
RECENT = 300.0
