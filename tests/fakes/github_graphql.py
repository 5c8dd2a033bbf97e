"""GraphQL for the fake GitHub. Objects are dicts, and a field with arguments is a function of them.

Queries are validated and executed against GitHub's published schema. Without that file they are only executed.
"""

import lzma
from functools import cache
from pathlib import Path

import graphql

SCHEMA_FILE = Path(__file__).parents[3] / "shared" / "data" / "github-graphql" / "schema.graphql.xz"
# From "Troubleshooting required status checks": jobs of other runs do not show on a pull request.
SHOWN_EVENTS = "push pull_request pull_request_review pull_request_target deployment deployment_status dynamic"


def answer(root, query, variables):
    document = _parsed(query)
    if not SCHEMA_FILE.exists():
        return {"data": _selected(root, document.definitions[0], variables)}
    result = graphql.execute_sync(_schema(), document, root, variable_values=variables, field_resolver=_resolve)
    assert not result.errors, result.errors
    return result.formatted


def connection(nodes):
    def page(first, after=None):
        assert first <= 100
        end = int(after or 0) + first
        info = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"pageInfo": info, "totalCount": len(nodes), "nodes": nodes[int(after or 0) : end]}

    return page


def check_node(body, run, is_required):
    """`body` is the check run as REST gives it."""
    workflow_run = run and {"databaseId": run.id, "event": run.event}
    return {
        "__typename": "CheckRun",
        "databaseId": body["id"],
        "name": body["name"],
        "status": body["status"].upper(),
        "conclusion": body["conclusion"] and body["conclusion"].upper(),
        "title": body["output"]["title"],
        "detailsUrl": body["details_url"],
        "checkSuite": {"workflowRun": workflow_run},
        "isRequired": lambda **_: is_required,
    }


def status_node(body, is_required):
    return {
        "__typename": "StatusContext",
        "context": body["context"],
        "state": body["state"].upper(),
        "description": body["description"],
        "targetUrl": body["target_url"],
        "isRequired": lambda **_: is_required,
    }


def state_of(node):
    """How a context counts towards the rollup's state."""
    word = node.get("state") or (node["conclusion"] if node["status"] == "COMPLETED" else "PENDING")
    return "SUCCESS" if word in ("SUCCESS", "NEUTRAL", "SKIPPED") else "PENDING" if word == "PENDING" else "FAILURE"


def rollup(nodes):
    states = set(map(state_of, nodes))
    state = next((each for each in ("FAILURE", "PENDING", "SUCCESS") if each in states), None)
    return state and {"state": state, "contexts": connection(nodes)}


@cache
def _schema():
    return graphql.build_schema(lzma.decompress(SCHEMA_FILE.read_bytes()).decode(), assume_valid=True, no_location=True)


@cache
def _parsed(query):
    document = graphql.parse(query)
    errors = graphql.validate(_schema(), document) if SCHEMA_FILE.exists() else []
    assert not errors, errors
    return document


def _resolve(parent, info, **arguments):
    value = parent.get(info.field_name)
    return value(**arguments) if callable(value) else value


def _selected(value, node, variables):
    if isinstance(value, list):
        return [_selected(each, node, variables) for each in value]
    if value is None or not node.selection_set:
        return value
    found = {}
    for part in node.selection_set.selections:
        if isinstance(part, graphql.InlineFragmentNode):
            found |= _selected(value, part, variables) if part.type_condition.name.value == value["__typename"] else {}
            continue
        field = value.get(part.name.value)
        given = {
            each.name.value: graphql.value_from_ast_untyped(each.value, variables) for each in part.arguments or ()
        }
        found[(part.alias or part.name).value] = _selected(
            field(**given) if callable(field) else field, part, variables
        )
    return found
