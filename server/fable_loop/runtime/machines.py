"""Keeping a loop that means one machine on that machine, where several share the store."""

import socket
from dataclasses import replace

from fable_loop.core.definition import Definition
from fable_loop.core.errors import Refusal
from fable_loop.core.permit import Permit
from fable_loop.providers.group import admitted_members
from fable_loop.store.loops import StoredLoop
from fable_loop.store.store import Store


def placed(store: Store, definition: Definition, permit: Permit) -> Permit:
    machine = store.database.machine
    is_bound = machine and not permit.machine and is_local(store, definition, permit)
    return replace(permit, machine=machine) if is_bound else permit


def is_local(store: Store, definition: Definition, permit: Permit) -> bool:
    from fable_loop.core.placement import means_one_machine

    if not definition.probe.is_group:
        return means_one_machine(definition, permit.environ or {}, socket.gethostname())
    return bool(definition.served_by) or any(
        bool((loop := store.loops.get(member)) and loop.permit.machine and not loop.finished)
        if isinstance(member, str)
        else is_local(store, *member)
        for member in admitted_members(definition, permit)
    )


def is_for_another(store: Store, loop: StoredLoop) -> bool:
    return loop.permit.machine not in ("", store.database.machine)


def check_machine(store: Store, loop: StoredLoop) -> None:
    if is_for_another(store, loop):
        raise Refusal(
            f"{loop.id} looks at something on the machine {loop.permit.machine}, and this is "
            f"{store.database.machine}. Ask a server on that machine. From here it can be read or cancelled."
        )
