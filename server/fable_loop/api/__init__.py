"""The one API that fronts and Python programs call, and the only place that wires the rest together."""
