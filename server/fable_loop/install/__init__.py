"""Client set-up, service files and the doctor."""
