"""What a probe looks at: the `probe` part of a definition, one model for each type."""
