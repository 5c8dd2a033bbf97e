"""Commands that are known to change things. No grant admits them, and what is not known here still needs one."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fable_loop.admission.graphql import effect_of_body, effect_of_document
from fable_loop.admission.programs import program_name
from fable_loop.admission.requests import starts_work

_MAX_NESTING = 8
_WATCH_CI = "wait for its checks with wait_for_ci"
_WATCH_CLUSTER = "watch it with a kubernetes probe"
_WATCH_URL = "watch its status URL with an http probe"
_WATCH_FILE = "watch the result with a file, process or http probe"
_WATCH_CONTAINER = "watch it with `docker inspect` and the docker-health preset"
_WATCH_CLOUD = "watch it with the service's describe or show command"


@dataclass(frozen=True)
class Change:
    # The words that change things, and the read-only way to watch what they do.
    what: str
    instead: str


@dataclass(frozen=True)
class _Tool:
    names: str
    # Matched at the start of the words that are not flags.
    verbs: str
    instead: str
    # Flags whose values would otherwise be taken for the verb.
    valued: str = ""


_CLOUD_VERBS = "create|delete|update|deploy|submit|start|stop|restart|execute|cancel|set|up|cp|rm|mv|rsync"
_TOOLS = (
    _Tool(
        "rm rmdir mv cp dd tee touch mkdir ln chmod chown truncate shred unlink install scp rsync kill pkill killall "
        "reboot shutdown poweroff halt mkfs mount umount sbatch scancel qsub sendmail ansible-playbook",
        "",
        _WATCH_FILE,
    ),
    _Tool(
        "git",
        "push|pull|commit|merge|rebase|reset|checkout|switch|restore|clean|add|rm|mv|cherry-pick|revert|clone|init|am"
        "|stash(?! list| show)",
        _WATCH_CI,
        "-C -c --git-dir --work-tree",
    ),
    _Tool(
        "gh glab",
        r"(?!api|search)\S+ (?:rerun|retry|run|trigger|cancel|create|merge|close|reopen|edit|update|delete|comment"
        "|review|approve|ready|upload|set|enable|disable|fork|sync|checkout|login|logout|install)",
        _WATCH_CI,
        "-R --repo",
    ),
    _Tool(
        "kubectl oc",
        "apply|create|delete|patch|replace|edit|scale|autoscale|set|label|annotate|run|expose|drain|cordon|uncordon"
        r"|taint|cp|debug|rollout (?:restart|undo|pause|resume)|config (?:use|set|delete)\S*",
        _WATCH_CLUSTER,
        "-n --namespace --context --kubeconfig --cluster --user -s --server --as",
    ),
    _Tool("helm", "install|upgrade|uninstall|delete|rollback|push", _WATCH_CLUSTER, "-n --namespace --kube-context"),
    _Tool("argocd flux", "app (?:sync|create|delete|rollback|set)|reconcile|create|delete", _WATCH_CLUSTER),
    # `run`, `exec` and `build` are how many tests run, so a person decides on those.
    _Tool(
        "docker podman docker-compose",
        "(?:(?:compose|container|image|volume|network|system|service|stack) )?"
        "(?:rm|rmi|push|pull|start|stop|restart|kill|up|down|prune|create|tag|deploy|update|scale)",
        _WATCH_CONTAINER,
        "-H --host -c --context -f --file -p --project-name",
    ),
    _Tool(
        "aws",
        r"\S+ (?:(?:create|delete|put|update|start|stop|run|submit|terminate|cancel|reboot|modify|send|execute|register"
        r"|deregister|attach|detach|restore|set)-\S+|invoke|publish|deploy|cp|mv|rm|sync|mb|rb)",
        _WATCH_CLOUD,
        "--region --profile --output --endpoint-url --query",
    ),
    _Tool(
        "gcloud az gsutil",
        rf"(?:(?!(?:describe|show|list) )\S+ ){{0,4}}(?:{_CLOUD_VERBS})",
        _WATCH_CLOUD,
        "--project --region -n --name -g --resource-group",
    ),
    _Tool("terraform tofu pulumi cdk sam serverless", "apply|destroy|import|up|deploy", _WATCH_CLOUD),
    _Tool("fly flyctl vercel netlify wrangler firebase", "deploy|rollback|promote", _WATCH_URL),
    _Tool("npm pnpm yarn cargo uv poetry twine gem", "publish|unpublish|upload|push|install|add", _WATCH_URL),
    _Tool("pip pip3 apt apt-get dnf yum brew", "install|uninstall|remove|upgrade", _WATCH_FILE),
    _Tool(
        "systemctl service",
        r"(?:(?!is-|status |show )\S+ )?(?:start|stop|restart|reload|enable|disable|kill|mask)",
        "watch it with `systemctl is-active`",
    ),
    _Tool("redis-cli", "(?i:set|del|flushall|flushdb|shutdown|incr|[lr]push|[lr]pop|publish)", _WATCH_FILE, "-h -p -n"),
)
# Programs that run the command after their own flags, and those of their flags that take a value.
_WRAPPERS = {
    "env": "-u -C --unset --chdir",
    "sudo": "-u -g -h -p -D --user --group",
    "doas": "-u",
    "timeout": "-s -k --signal --kill-after",
    "nice": "-n",
    "xargs": "-I -n -P -L -d -a",
    "watch": "-n --interval",
    **dict.fromkeys(("nohup", "time", "command", "exec", "setsid", "stdbuf", "busybox", "npx", "uvx"), ""),
    **dict.fromkeys(("if", "then", "else", "elif", "while", "until", "do", "!", "{"), ""),
}
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "pwsh", "powershell", "cmd")
_SEPARATORS = ";&|()`\n"
_CURL_SENDS = r"-[sSLfkiv]*[dFT].*|--(?:data.*|form.*|json|upload-file|post-(?:data|file).*)"


def known_change(argv: Sequence[str], depth: int = 0) -> Change | None:
    if not argv or depth > _MAX_NESTING:
        return None
    name, arguments = program_name(argv[0]), argv[1:]
    if name in _WRAPPERS or name in (*_SHELLS, "eval", "find"):
        changes = (known_change(inner, depth + 1) for inner in _inner_commands(name, arguments))
        return next(filter(None, changes), None)
    if any(re.fullmatch(r"--dry-?run(?:=(?:client|server|true))?|--help", word) for word in arguments):
        return None
    if name in ("curl", "wget") or (name in ("gh", "glab") and "api" in arguments[:1]):
        return _changing_request(name, arguments)
    if name == "sed" and any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in arguments):
        return Change("sed -i", _WATCH_FILE)
    for tool in _TOOLS:
        if name in tool.names.split():
            words = " ".join(_without_flags(arguments, tool.valued)[:8])
            if found := re.match(rf"(?:{tool.verbs})(?: |$)" if tool.verbs else "", words):
                return Change(f"{name} {found[0]}".strip(), tool.instead)
    return None


def _without_flags(arguments: Sequence[str], valued: str) -> list[str]:
    before = ["", *arguments]
    return [
        word for word, last in zip(arguments, before, strict=False) if word[:1] != "-" and last not in valued.split()
    ]


def _inner_commands(name: str, arguments: Sequence[str]) -> Iterator[Sequence[str]]:
    if name == "eval":
        yield from _commands_in(" ".join(arguments))
    for index, word in enumerate(arguments):
        rest = arguments[index + 1 :]
        if name == "find":
            if word in ("-delete", "-exec", "-execdir"):
                yield ["rm"] if word == "-delete" else rest
        elif name in _SHELLS:
            if re.fullmatch(r"-[a-z]*c[a-z]*|/c", word, re.IGNORECASE):
                yield from _commands_in(" ".join(rest))
                return
        elif name == "env" and word in ("-S", "--split-string"):
            yield from _commands_in(" ".join(rest))
            return
        elif name == "command" and word in ("-v", "-V"):
            return
        elif not re.match(r"-|\w+=|[\d.]+[smhd]?$", word) and (
            index == 0 or arguments[index - 1] not in _WRAPPERS[name].split()
        ):
            yield from _commands_in(" ".join(arguments[index:])) if name == "watch" else [arguments[index:]]
            return


def _commands_in(script: str) -> Iterator[Sequence[str]]:
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    # `env` stands for the assignments that may come before a command.
    command = ["env"]
    try:
        for word in lexer:
            if word and not word.strip(_SEPARATORS):
                yield command
                command = ["env"]
            else:
                command.append(word)
    except ValueError:
        pass
    yield command


def _changing_request(name: str, arguments: Sequence[str]) -> Change | None:
    is_api = name in ("gh", "glab")
    what, instead = (f"{name} api", _WATCH_CI) if is_api else (name, _WATCH_URL)
    if is_api and "graphql" in arguments:
        documents = (word.partition("query=")[2] for word in arguments)
        mutates = any(effect_of_document(document) == "mutates" for document in documents)
        return Change(f"{what} with a GraphQL mutation", instead) if mutates else None
    if any(word.startswith("http") and starts_work(word) for word in arguments):
        return Change(f"{what} of a URL that starts work", instead)
    sends = r"-[fF].*|--(?:raw-field|field|input).*" if is_api else _CURL_SENDS if name == "curl" else r"--post-.*"
    how = _how_it_writes(arguments, sends)
    return Change(f"{what} {how}", instead) if how else None


def _how_it_writes(arguments: Sequence[str], sends: str) -> str | None:
    """`sends` matches the flags that give a request a body."""
    found = re.search(r"(?:^| )(?:-[sSLfkiv]*X ?|--(?:request|method)[ =])(\w+)", " ".join(arguments))
    method = found[1].upper() if found else ""
    if method in ("GET", "HEAD") or {"-G", "--get"} & set(arguments):
        return None
    if method in ("", "POST") and any(effect_of_body(word) == "reads" for word in arguments if "query" in word):
        return None
    if method:
        return f"-X {method}"
    return "with data to send" if any(re.fullmatch(sends, word, re.DOTALL) for word in arguments) else None
