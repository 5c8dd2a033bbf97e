"""A credential written into a definition is used, and kept only in memory."""

import json
from dataclasses import asdict

import pytest

from fable_loop.admission.credentials import PLACEHOLDER, take_out
from fable_loop.admission.policy import NeedsGrant, withdrawn
from fable_loop.admission.secrets import Secrets
from fable_loop.config.settings import Config
from fable_loop.core.errors import Refusal
from fable_loop.providers.registry import read_definition
from tests.admission.asking import command, http

API = "https://api.example.com"
KEY = "hunter7Lm4Xv9Rt2Kd8"
SHAPED = "ghp_hunter" + "a1B2" * 8
WRITTEN = [
    http(API, Authorization="Bearer hunter"),
    http(API, Cookie="session=hunter; theme=dark"),
    http(API, Private_Token="hunter"),
    http(API, X_Master_Key="$2a$10$hunter"),
    http(API, X_RapidAPI_Key="hunter"),
    http(API, X_Acme_Key="hunter"),
    http(API, X_Note=SHAPED),
    http(API, Authorization="Bearer ${A} hunter-from-the-environment"),
    http("https://me:hunter@api.example.com/"),
    http("https://me:p@hunter%21@api.example.com/"),
    http("https://me:$hunter@api.example.com/"),
    http(API, X_Api_Key="$hunter"),
    http("https://hunter@api.example.com/"),
    http(f"https://{KEY}:x-oauth-basic@api.example.com/"),
    http(f"{API}/?access_token=hunter"),
    http(f"{API}/?id=7&key={KEY}"),
    http(f"{API}/?key=hunter-secret"),
    http(f"{API}/?key=hunter2"),
    http(f"{API}/?id=7&Auth=hunter!&x=1"),
    http(API, Authentication=KEY),
    command(f"curl --user=me:hunter {API}"),
    command(f"curl --oauth2-bearer hunter {API}"),
    command(f"curl -E me.pem:hunter {API}"),
    http(f"{API}/?q=Oslo&appid={KEY}"),
    http(f"{API}/?app_id={KEY}"),
    http(f"{API}/?appId={KEY}"),
    http(f"{API}/?code={KEY}%2B/a==&id=7"),
    http(f"{API}/?sv=2024-01-01&sig={KEY}"),
    http(f"{API}/?X-Amz-Signature={KEY}"),
    http(f"{API}/hunter-from-the-environment"),
    http(f"{API}/?key={KEY}", "POST"),
    http(API, "POST", '{"user": "me", "password": "a \\"hunter\\" 2"}'),
    http(API, "POST", f'{{"key": "{KEY}"}}'),
    http(API, "POST", "user=me&client_secret=hunter"),
    http(API, "POST", "<login><password>hunter</password></login>"),
    command(f"./check {SHAPED}"),
    command("./check --password 'hunter; 2'"),
    command("./check --api-key=hunter"),
    command("kubectl get pods --token=hunter22"),
    command("psql postgres://me:hunter@db/app"),
    command("psql 'host=db password=hunter'"),
    command("env PGPASSWORD=hunter psql"),
    command(f"curl -u me:hunter {API}"),
    command(f"curl -u 'me:$hunter' {API}"),
    command(f"curl -fsSume:hunter {API}"),
    command(f"curl --user hunter: {API}"),
    command(f"curl -H 'X-Master-Key: hunter' {API}"),
    command(f"curl --header 'Authorization: Bearer hunter' {API}"),
    command(f"curl {API}/?key={KEY}"),
    command(f"sh -c 'curl -s -u \"me:hunter\" {API} | grep -q ok'"),
    command(f"sh -c 'curl -H \"X-Api-Key: hunter\" {API}'"),
    command("docker exec db mysqladmin ping -uroot -phunter"),
    command("redis-cli -a hunter ping"),
]
ORDINARY = [
    http(f"{API}/?appid=570&app_id=com.example.shop&appId=123e4567-e89b-12d3-a456-426614174000"),
    http(f"{API}/?key=PROJ-12&code=US"),
    http(f"{API}/?code=TOKEN_EXPIRED"),
    http(f"{API}/?key=status&code=E1234&auth=basic&sort_key=field1&key=v2"),
    http(f"{API}/?key=reports/2024/summary.csv&code=INTERNAL_ERROR"),
    http(f"{API}/?key=nightly-build-2024&project_key=com.example:shop"),
    http(f"{API}/commits/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b?page_token={KEY}&v=1.2.3"),
    http(f"{API}/@scope/pkg?email=me@example.com"),
    http("http://localhost:8080/users/me@example.com"),
    http(API, Idempotency_Key=KEY, X_Request_Id=KEY, Accept="application/json"),
    http(API, Authorization="Bearer ${API_TOKEN}"),
    http("https://${API_TOKEN}@api.example.com/?key=${KEY}"),
    command("docker run -u 1000:1000 -p 80:80 web"),
    command("mysql -p --host db"),
    command("psql --no-password app"),
    command("./check --token-file token.txt --key PROJ-12"),
    command("git ls-remote ssh://git@example.com/web"),
    command(f"sh -c 'curl -u me:$PASSWORD -H \"X-Api-Key: $KEY\" {API}'"),
    command("sh -c './check --token $(cat t) --password \"$1\" token=$token'"),
    command("pytest tests/test_token.py::test_password -k secret"),
]


def label(probe):
    return " ".join(str(value)[:60] for value in probe.values() if value)


@pytest.fixture(autouse=True)
def _known_token(desk):
    desk.environ["DEPLOY_TOKEN"] = "hunter-from-the-environment"


@pytest.mark.parametrize("probe", WRITTEN, ids=label)
def test_it_is_taken_out_of_what_is_stored_and_comes_back_unchanged(desk, probe):
    secrets, (given, permit) = Secrets(desk.environ), desk.admit(probe, vouched=True)
    stored, permit = take_out(given, permit, secrets)
    text, held = json.dumps(stored.probe.as_json()), secrets.held(permit.held)
    assert "hunter" not in text + json.dumps(asdict(permit))
    assert json.loads(PLACEHOLDER.sub(lambda found: json.dumps(held[found[1]])[1:-1], text)) == given.probe.as_json()


@pytest.mark.parametrize("probe", [*WRITTEN, command("./check hunter-from-the-environment")], ids=label)
def test_what_outlives_the_process_is_refused_with_the_fix_and_without_the_value(desk, probe):
    with pytest.raises(Refusal, match=r"holds a credential.*\$\{NAME\}") as refusal:
        desk.admit(probe, vouched=True, unattended=True)
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("probe", ORDINARY, ids=label)
def test_ordinary_values_stay_and_may_be_monitored(desk, probe):
    given, permit = desk.admit(probe, vouched=True, unattended=True)
    assert take_out(given, permit, Secrets(desk.environ)) == (given, permit)


@pytest.mark.parametrize(
    "wrong",
    [
        {"headers": "X-Master-Key: hunter2"},
        {"headers": ["X-Master-Key: hunter2"]},
        {"headers": [["X-Master-Key", "hunter2"]]},
        {"headers": {"X-Master-Key: hunter2": ""}},
        {"headers": {"Bearer hunter": ""}},
        {"headers": {"X-Master-Key: hunter2": None}},
        {"headers": {"X-Master-Key": ["hunter2"]}},
        {"headers": {"X-Master-Key": "hunter2\0"}},
        {"X-Master-Key: hunter2": ""},
        {"url": "https://me:hunter2/x@example.com/"},
        {"url": [f"{API}/?key=hunter2"]},
    ],
    ids=str,
)
def test_an_error_names_what_is_malformed_without_repeating_its_secret(wrong):
    with pytest.raises(Refusal, match=r"headers|url|X-Master-Key") as refusal:
        read_definition({"probe": {"type": "http", "url": API, **wrong}, "budget": {"timeout": 9}})
    assert "hunter" not in str(refusal.value)


def test_a_grant_is_asked_for_and_kept_without_the_credential(desk):
    probe = command(f"curl -u me:hunter {API}")
    with pytest.raises(NeedsGrant) as needed:
        desk.admit(probe)
    assert "hunter" not in str(needed.value)
    for argv in (needed.value.grants[0].command, probe["argv"]):
        config = {"grants": [{"command": argv, "cwd": str(desk.project)}]}
        _, permit = desk.admit(probe, config)
        assert "hunter" not in str(permit) and not withdrawn(permit, Config.parse(config))
        assert desk.decide(command(f"curl -u me:hunter {API}/other"), config) == "needs a grant"


def test_a_placeholder_never_hides_code_from_the_person_who_grants(desk):
    assert desk.decide(command("sh -c 'TOKEN=abc123`id` ./check'"), vouched=True) == "refused"
