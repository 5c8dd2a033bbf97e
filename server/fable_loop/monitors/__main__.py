"""Starts the worker's process. Service files name this module, so it stays where it is."""

import os
import runpy
import sys

if sys.argv[1] == "detached" and sys.platform != "win32" and os.fork():
    os._exit(0)
runpy.run_module("fable_loop.api.worker", run_name="__main__")
