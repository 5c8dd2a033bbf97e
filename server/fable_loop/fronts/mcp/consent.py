"""Asking the person, not the model, for a grant."""

from typing import Any

from mcp.server import ServerRequestContext
from mcp_types import (
    CallToolRequestParams,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from fable_loop.api.service import NeedsGrant
from fable_loop.api.settings import Grant
from fable_loop.core.errors import Refusal
from fable_loop.core.text import digest

_ANSWER = "grant"
_ALWAYS = {
    "type": "boolean",
    "title": "Always allow this",
    "description": "Keep the grant in config.toml. Otherwise it is for this loop only.",
    "default": False,
}


class MustAsk(Exception):
    """The question goes back as the call's result, and the client calls again with the answer."""

    def __init__(self, result: InputRequiredResult) -> None:
        self.result = result


async def ask_for_grants(
    context: ServerRequestContext[Any], call: CallToolRequestParams, needed: NeedsGrant, how_often: str
) -> tuple[Grant, ...]:
    """Returns the grants to keep. Raises `needed` if the client cannot ask, and `Refusal` on a no."""
    capabilities = context.session.client_capabilities
    can_ask = capabilities and capabilities.elicitation
    if not can_ask or (can_ask.form is None and can_ask.url is not None):
        raise needed
    what = ", and to ".join(grant.describe() for grant in needed.grants)
    question = f"Allow fable-loop to {what}?\nIt may do so {how_often}. Agree only if that is safe to repeat."
    wider = tuple(filter(None, (grant.widened() for grant in needed.grants)))
    form = _form(wider)
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        # The server seals the state, so an answer counts only for the very question that was asked.
        answer = (call.input_responses or {}).get(_ANSWER) if call.request_state == digest(question) else None
        if not isinstance(answer, ElicitResult):
            request = ElicitRequest(params=ElicitRequestFormParams(message=question, requested_schema=form))
            raise MustAsk(InputRequiredResult(input_requests={_ANSWER: request}, request_state=digest(question)))
    elif context.session.can_send_request:
        answer = await context.session.elicit_form(question, form, context.request_id)
    else:
        raise needed
    if answer.action != "accept":
        raise Refusal(f"The user was asked, and did not allow it. {needed}")
    ticked = {name for name, value in (answer.content or {}).items() if value is True}
    return (wider if "prefix" in ticked else ()) + (needed.grants if "always" in ticked else ())


def _form(wider: tuple[Grant, ...]) -> dict[str, Any]:
    choices = {"always": _ALWAYS}
    for grant in wider:
        description = f"Keep a grant to {grant.describe()}."
        choices["prefix"] = _ALWAYS | {"title": "Always allow it, for any tests", "description": description}
    return {"type": "object", "properties": choices}
