"""A stand-in for kubectl that answers from scenes.json in the folder that it is given. See kubectl.py."""

import json
import sys

folder, *arguments = sys.argv[1:]
KINDS = {"pods": "Pod", "events": "Event", "replicasets.apps": "ReplicaSet"}
KINDS["controllerrevisions.apps"] = "ControllerRevision"
FLAGS = {"output", "context", "namespace", "selector", "field-selector", "container", "tail", "previous", "minify"}


def is_look(call):
    return call[0] == "get" and "/" in call[1]


def selected(item, flags):
    if "field-selector" in flags:
        return flags["field-selector"] == f"involvedObject.uid={item['involvedObject']['uid']}"
    terms = (term.split("=") for term in flags["selector"].split(","))
    return all(item["metadata"].get("labels", {}).get(key) == value for key, value in terms)


def answer(scene, words, flags):
    if words == ["config", "view"]:
        return f"{flags.get('context', 'staging')}\nshop"
    if error := scene["errors"].get(words[1]) or scene["errors"].get("*"):
        sys.exit(error)
    kind, _, name = words[1].partition("/")
    if words[0] == "logs":
        key = f"{name}/{flags['container']}{' previous' * ('previous' in flags)}"
        return scene["logs"].get(key) or sys.exit(f"Error from server (BadRequest): no log for {key}")
    if not name:
        items = [item for item in scene["objects"] if item["kind"] == KINDS[kind] and selected(item, flags)]
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    for item in scene["objects"]:
        if (item["kind"].lower(), item["metadata"].get("name")) == (kind, name):
            return json.dumps(item)
    sys.exit(f'Error from server (NotFound): {kind}s "{name}" not found')


def main():
    with open(f"{folder}/calls", "a+") as calls, open(f"{folder}/scenes.json") as script:
        print(json.dumps(arguments), file=calls)
        calls.seek(0)
        looks = sum(is_look(json.loads(line)) for line in calls)
        scenes = json.load(script)
    flags = dict(word[2:].partition("=")[::2] for word in arguments if word.startswith("--"))
    if unknown := flags.keys() - FLAGS:
        sys.exit(f"error: unknown flag: --{unknown.pop()}")
    words = [word for word in arguments if not word.startswith("-")]
    sys.stdout.write(answer(scenes[min(max(looks, 1), len(scenes)) - 1], words, flags))


main()
