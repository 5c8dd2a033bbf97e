"""Records as MCP resources."""

import json

import mcp_types as types

from fable_loop.api import records
from fable_loop.api.service import Service
from fable_loop.core.errors import Refusal
from fable_loop.core.text import quote

_PREFIX = "fable-loop://records/"
_JSON = "application/json"
TEMPLATE = types.ResourceTemplate(
    name="record",
    uri_template=_PREFIX + "{id}{?page}",
    description="The record of a loop or monitor. A page holds 100 iterations.",
    mime_type=_JSON,
)


def listed(service: Service) -> list[types.Resource]:
    return [
        types.Resource(
            uri=_PREFIX + loop["loop_id"],
            name=loop["loop_id"],
            description=f"{loop['label']}: {loop['stop_reason'] or loop['status']}",
            mime_type=_JSON,
        )
        for loop in service.own_loops()
    ]


async def read(service: Service, uri: str) -> types.TextResourceContents:
    some_id, paged, page = uri.removeprefix(_PREFIX).partition("?page=")
    if not uri.startswith(_PREFIX) or (paged and not (page.isdecimal() and len(page) < 10 and int(page))):
        raise Refusal(f"There is no resource {quote(uri, 120)}. Records are at {TEMPLATE.uri_template}.")
    return types.TextResourceContents(
        uri=uri, mime_type=_JSON, text=await record_json(service, some_id, int(page or 1))
    )


async def record_json(service: Service, some_id: str, page: int) -> str:
    return json.dumps(await records.as_json(service, some_id, page), separators=(",", ":"))
