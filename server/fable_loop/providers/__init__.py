"""Services that are read and then judged by rules of their own, and the registry of every probe.

To add one, write a module and name its class in registry.py. Tools, files, monitors and the tool list then have it, and
tests/providers/test_registry.py is a whole example. The module holds:

- a `Target` model, with its arguments, their help, and what success is;
- a `Memory` model for what it keeps between looks, which later releases must still parse;
- `Probe.admit`, which shows from the checks of `Admission` why it only reads;
- `Probe.look`, one read through `look.fetch` or `look.run`, judged by a pure function.
"""
