"""What may run, and secrets."""
