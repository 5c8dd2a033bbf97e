"""Services that are read and then judged by rules of their own, and the registry of every probe."""
