"""What a request would do if a GraphQL server read it."""

import json
import re
from typing import Any, Literal

Effect = Literal["reads", "mutates", "unclear"]
_PLAIN_KEYS = {"query", "variables", "operationName"}
_MAX_TOKENS = 20_000


def effect_of_document(text: str) -> Effect:
    if "{" not in text:
        return "unclear"
    import graphql

    try:
        definitions = graphql.parse(text, no_location=True, max_tokens=_MAX_TOKENS).definitions
    except (graphql.GraphQLError, RecursionError):
        return "mutates" if re.match(r"\s*mutation\b", text) else "unclear"
    kinds = {
        node.operation.value if isinstance(node, graphql.OperationDefinitionNode) else node.kind for node in definitions
    }
    if "mutation" in kinds:
        return "mutates"
    return "reads" if kinds - {"fragment_definition"} == {"query"} else "unclear"


def effect_of_body(body: str) -> Effect:
    """A body is a bare document, a JSON request or a batch of them."""
    try:
        # Objects stay as pairs, since servers disagree on which of two equal keys wins.
        parsed = json.loads(body.removeprefix("\ufeff"), object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return effect_of_document(body)
    effects = {_effect_of_request(request) for request in (parsed if isinstance(parsed, list) else [parsed])}
    return "mutates" if "mutates" in effects else "reads" if effects == {"reads"} else "unclear"


def _effect_of_request(pairs: Any) -> Effect:
    if not isinstance(pairs, tuple):
        return "unclear"
    effects = [effect_of_document(text) for key, text in pairs if key.lower() == "query" and isinstance(text, str)]
    if "mutates" in effects:
        return "mutates"
    keys = [key for key, _ in pairs]
    # Any other key, such as a persisted query's hash, could choose another operation.
    return "reads" if effects == ["reads"] and keys.count("query") == 1 and set(keys) <= _PLAIN_KEYS else "unclear"
