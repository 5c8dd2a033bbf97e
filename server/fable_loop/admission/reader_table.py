"""The status readers: commands that run without a grant. Each flag is listed, and so is what its value may be.

Left out on purpose: whatever picks a server, a login or a file (`--kubeconfig`, `--endpoint-url`, `file://`),
templates and filters that can reach the environment, and tools that obey files in the project (npm, docker compose).
"""

from fable_loop.admission.shapes import SWITCH, Shape

NAME = r"\w[\w.-]*"
NAMES = rf"{NAME}(?: {NAME})*"
NUMBER = r"\d+"
FIELDS = r"\w+(?:,\w+)*"
# An id, ARN, branch or context. With no "://" and no leading "@", no tool takes it for a file or a server.
ID = r"(?!.*://)\w[\w.:/@+-]*"
TITLE = r"\w[\w .:/()-]*"
SELECTOR = r"[\w!][\w.,/=!() -]*"
LOOPBACK = r"localhost|127\.0\.0\.1|::1"
# They choose no more than the listed flags can.
HARMLESS_VARIABLE = rf"(?:NO_COLOR|AWS_REGION|AWS_DEFAULT_REGION|AWS_PROFILE|PGPORT)={NAME}|TZ=\w+(?:/\w+)*"

# jq can print the environment, so only paths are accepted.
_JQ_PATH = r"\.(?:\w+|\[-?\d*\])?(?:\.\w+|\.?\[-?\d*\])*"
_JQ = {"-q --jq": rf"{_JQ_PATH}(?: ?\| ?(?:{_JQ_PATH}|length))*"}
# HOST/OWNER/REPO would send a token to that host.
_GH = {"-R --repo": r"[\w-]+/[\w.-]+", "--json": FIELDS, **_JQ}
_BRANCH = r"\w[\w./-]*"
_PULL = rf"(?:#?{_BRANCH}|https://github\.com/[\w.-]+/[\w.-]+/pull/\d+)?"
_GH_STATUS_PATH = (
    r"/?repos/(?!.*\.\.)[\w{}-]+/[\w.{}-]+/(?:actions/(?:runs(?:/\d+(?:/attempts/\d+)?(?:/jobs)?)?|jobs/\d+"
    r"|workflows/[\w.-]+/runs)|commits/[\w./-]+/(?:status|statuses|check-runs|check-suites)|check-runs/\d+"
    r"|pulls/\d+(?:/reviews)?|deployments/\d+/statuses|releases/(?:latest|tags/[\w.-]+)|pages/builds/latest)"
    r"(?:\?[a-z]\w*=[\w./-]+(?:&[a-z]\w*=[\w./-]+)*)?"
)
_GITHUB = (
    Shape(
        "gh run view",
        NUMBER + "|",
        {**_GH, "-a --attempt": NUMBER, "-j --job": NUMBER, "--exit-status": SWITCH, "-v --verbose": SWITCH},
    ),
    Shape(
        "gh run list",
        flags={
            **_GH,
            "-b --branch": _BRANCH,
            "-c --commit": NAME,
            "-e --event": NAME,
            "-L --limit": NUMBER,
            "-s --status": NAME,
            "-u --user": NAME,
            "-w --workflow": TITLE,
        },
    ),
    Shape("gh pr view", _PULL, _GH),
    Shape("gh pr checks", _PULL, {**_GH, "--required": SWITCH}),
    Shape("gh pr status", flags=_GH),
    Shape("gh pr list", flags={**_GH, "-H --head": _BRANCH, "-s --state": NAME, "-L --limit": NUMBER}),
    Shape("gh issue view", NUMBER, _GH),
    Shape("gh release view", f"(?:{_BRANCH})?", _GH),
    Shape("gh api", _GH_STATUS_PATH, {**_JQ, "-X --method": "GET"}),
    Shape("git rev-parse", _BRANCH, {"--verify": SWITCH, "--short": SWITCH, "-q --quiet": SWITCH}),
)

_KIND = (
    r"(?i:(?:pods?|po|deployments?|deploy|statefulsets?|sts|daemonsets?|ds|replicasets?|rs|jobs?|cronjobs?|cj"
    r"|services?|svc|ingress(?:es)?|ing|nodes?|no|namespaces?|ns|persistentvolumeclaims?|pvc|endpoints|hpa|events?)"
    r"(?:\.apps|\.batch)?)"
)
_OBJECTS = rf"{_KIND}(?:,{_KIND})*(?: {NAME})*|{_KIND}/{NAME}(?: {_KIND}/{NAME})*"
_CLUSTER = {"-n --namespace": NAME, "--context": ID, "--request-timeout": r"\d+[sm]?"}
_JSONPATH_STEP = r"""\.\w+|\[(?:\*|\d+|\?\(@\.\w+ ?== ?(?:"[\w-]+"|'[\w-]+')\))\]"""
_JSONPATH = rf"\{{(?:\.items\[(?:\*|\d+)\])?\.(?:status(?:{_JSONPATH_STEP})*|metadata\.name|spec\.replicas)\}}"
_KUBERNETES = (
    Shape(
        "kubectl get",
        _OBJECTS,
        {
            **_CLUSTER,
            "-o --output": rf"json|wide|name|jsonpath='?(?:{_JSONPATH}[ /,:]?)+'?",
            "-l --selector": SELECTOR,
            "--field-selector": SELECTOR,
            "-A --all-namespaces": SWITCH,
            "--no-headers": SWITCH,
            "--ignore-not-found": SWITCH,
        },
        scrubbed=True,
    ),
    Shape("kubectl rollout status", _OBJECTS, {**_CLUSTER, "--timeout": r"\d+[smh]?", "--watch": "false"}),
    Shape(
        "helm history",
        NAME,
        {"-n --namespace": NAME, "--kube-context": ID, "-o --output": "json|table", "--max": NUMBER},
    ),
)

_STATE_TEMPLATE = r"(?:\{\{ ?(?:json )?\.(?:State(?:\.\w+)*|RestartCount|Name|Id|Image|Config\.Image) ?\}\}[ /,:]?)+"
_INSPECT = {"-f --format": rf"json|\{{\{{ ?json \. ?\}}\}}|{_STATE_TEMPLATE}", "--type": "container|image"}
_PS = {
    "-a --all": SWITCH,
    "-q --quiet": SWITCH,
    "-f --filter": r"\w+=[\w.=/:^$-]+",
    "--format": r"json|(?:\{\{ ?\.(?:ID|Names|Image|State|Status) ?\}\}[ /,:]?)+",
}
_CONTAINERS = tuple(
    Shape(f"{program} {words}", operands, flags, scrubbed=True)
    for program in ("docker", "podman")
    for words, operands, flags in (
        ("inspect", rf"{ID}(?: {ID})*", _INSPECT),
        ("container inspect", NAMES, _INSPECT),
        ("image inspect", ID, _INSPECT),
        ("ps", "", _PS),
    )
)

# A query could rename an environment so that it is no longer recognised, so it must end at a status.
_STATUS_QUERY = r"(?i:(?!.*env)(?:\w+(?:\[(?:\*|\d*)\])?\.)*\w*(?:status|state|count|state\.name))"
_AWS = {
    "--region": NAME,
    "--profile": NAME,
    "--output": "json|text",
    "--query": _STATUS_QUERY,
    "--no-cli-pager": SWITCH,
}


def _aws(words: str, *flags: str) -> Shape:
    return Shape(f"aws {words}", flags={**_AWS, **dict.fromkeys(flags, ID)}, lists=flags, scrubbed=True)


_GCLOUD = {"--project": NAME, "--region": NAME, "--location": NAME, "--format": r"json|value\((?:status|state|done)\)"}
_AZ = {"-n --name": NAME, "-g --resource-group": NAME, "--subscription": NAME, "-o --output": "json|tsv"}
_CLOUDS = (
    _aws("batch describe-jobs", "--jobs"),
    _aws("cloudformation describe-stacks", "--stack-name"),
    _aws("cloudfront get-invalidation", "--distribution-id", "--id"),
    _aws("codebuild batch-get-builds", "--ids"),
    _aws("codepipeline get-pipeline-execution", "--pipeline-name", "--pipeline-execution-id"),
    _aws("deploy get-deployment", "--deployment-id"),
    _aws("dynamodb describe-table", "--table-name"),
    _aws("ec2 describe-images", "--image-ids"),
    _aws("ec2 describe-instance-status", "--instance-ids"),
    _aws("ec2 describe-instances", "--instance-ids"),
    _aws("ec2 describe-snapshots", "--snapshot-ids"),
    _aws("ecs describe-service-deployments", "--service-deployment-arns"),
    _aws("ecs describe-services", "--cluster", "--services"),
    _aws("ecs describe-tasks", "--cluster", "--tasks"),
    _aws("eks describe-cluster", "--name"),
    _aws("elbv2 describe-target-health", "--target-group-arn"),
    _aws("rds describe-db-instances", "--db-instance-identifier"),
    _aws("route53 get-change", "--id"),
    _aws("s3api head-object", "--bucket", "--key"),
    _aws("sagemaker describe-training-job", "--training-job-name"),
    Shape("gcloud builds describe", NAME, _GCLOUD, scrubbed=True),
    Shape("gcloud run services describe", NAME, _GCLOUD, scrubbed=True),
    Shape("gcloud run jobs executions describe", NAME, _GCLOUD, scrubbed=True),
    Shape("az deployment group show", flags={**_AZ, "--query": _STATUS_QUERY}, scrubbed=True),
)

_UNITS = r"\w[\w.@:-]*(?: \w[\w.@:-]*)*"
_SYSTEMD = {"--user": SWITCH, "-q --quiet": SWITCH}
_SLURM = {"-j --jobs": r"\d[\d_,.]*"}
_LOCAL = (
    Shape(
        "pg_isready",
        flags={
            "-h --host": r"\w[\w.-]*|::1|/[\w./-]+",
            "-p --port": NUMBER,
            "-d --dbname": NAME,
            "-U --username": NAME,
            "-t --timeout": NUMBER,
            "-q --quiet": SWITCH,
        },
    ),
    # It sends the password in REDISCLI_AUTH to whichever host is named.
    Shape("redis-cli", "(?i:ping)", {"-h": LOOPBACK, "-p": NUMBER}),
    Shape("systemctl is-active", _UNITS, _SYSTEMD, leading=("--user", "--quiet")),
    Shape("systemctl is-failed", _UNITS, _SYSTEMD, leading=("--user", "--quiet")),
    Shape("systemctl is-system-running", flags=_SYSTEMD, leading=("--user", "--quiet")),
    Shape("squeue", flags={**_SLURM, "-h --noheader": SWITCH, "-o --format": r"%[Tt]"}),
    Shape(
        "sacct",
        flags={
            **_SLURM,
            "-n --noheader": SWITCH,
            "-X --allocations": SWITCH,
            "-P --parsable2": SWITCH,
            "-o --format": r"(?i:(?:(?:jobid|state|exitcode|elapsed),?)+)",
        },
    ),
    Shape("dig", rf"(?:\+short )?{NAME}(?: {NAME})?(?: \+short)?"),
)

READERS = (*_GITHUB, *_KUBERNETES, *_CONTAINERS, *_CLOUDS, *_LOCAL)
