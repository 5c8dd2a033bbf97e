"""A look and its means, and the plain probes."""
