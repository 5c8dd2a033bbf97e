"""The engine and the runner: leases, waking and commits.

A look is one poll, which may take several requests, and its observation is all that a probe tells the machine. A lease
is one process's right to run a loop, and its fence is a number that each new claim raises.

1. A front calls `Service.define`. The probe's `admit` refuses it or gives a permit, which binds whichever process runs
   the loop. `pin` fixes what is meant now, and it is stored.
2. `Service.run` attaches to the loop. The engine claims its lease and starts a runner, unless another process has one.
3. The runner sends `Wake` to `step`, which answers look, sleep or stop.
4. The probe's `look` reads. Each request is charged and committed before it leaves, so a crash cannot refill a budget.
5. `step` takes the observation, and stops the loop or plans the next look.
6. State, events, iteration and memory are committed together, unless the fence is old.
7. After a stop, the probe's `evidence` becomes the diagnosis, and the lease is freed.
"""
