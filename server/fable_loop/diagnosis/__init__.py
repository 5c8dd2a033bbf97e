"""From a log to its excerpt, signature and cause."""
