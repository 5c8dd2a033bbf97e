import pytest

from fable_loop.admission.variables import is_secret_variable, may_be_secret, secrets_in_variable
from fable_loop.admission.written import mask_header
from fable_loop.core.masking import mask_credentials

HEX, MIXED = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "Qz7pLm4Xv9Rt2Kd8Wn5HsJc3Yb6Fg1Ve"
SECRETS = [
    ("SECRET_KEY_BASE", "{}", HEX),
    ("STRIPE_KEY_LIVE", "{}", "live_4eC39HqLyjWD"),
    ("AWS_SECRET_ACCESS_KEY", "{}", "/Jalr7UtnFEMI/K7MDENG/bPxRfiCYzq3Lm8Tw2Xv"),
    ("TOKEN_FOR_DEPLOYS", "{}", "correct-horse-battery"),
    ("SIGNING_SECRET", "{}", f"/{HEX[:12]}/{HEX[12:]}"),
    ("API_KEY", "{}", "/abc/defghijk123"),
    ("STRIPE_KEY_LIVE", "{}", "correct-horse-battery"),
    ("OTLP_HEADERS", "Authorization=Bearer {}", HEX),
    ("OTLP_HEADERS", "x-acme-team={}", MIXED),
    ("TOKEN_FOR_USER", "{}", HEX),
    ("PGPASSWORD", "{}", "swordfish"),
    ("MYSQL_PWD", "{}", "p@ss word!"),
    ("VAULT_SECRET_ID", "{}", "841771dc-11c9-bbc7-bcac-6a3945a69cd9"),
    ("npm_config__authToken", "{}", HEX),
    ("ACME_LIVE", "{}", MIXED),
    ("DATABASE_URL", "postgres://app:{}@db:5432/main", "s3cr/et@pw9"),
    ("HTTPS_PROXY", "http://me:{}@proxy:3128", "Tr0ub4dor%263"),
    ("REDIS_URL", "redis://:{}@cache", "hunter22"),
    ("SENTRY_DSN", "https://{}@o1.ingest.example.com/42", HEX),
    ("DSN", "app:{}@tcp(db:3306)/main", "hunter22"),
    ("JDBC_URL", "jdbc:mysql://db/main?user=app&password={}&ssl=true", "hunter22"),
    ("ODBC", "Server=db;Uid=app;Pwd={};Encrypt=yes", "hunter22"),
    ("STORAGE", "AccountName=shop;AccountKey={};Suffix=x", MIXED + "=="),
    ("JAVA_OPTS", "-Xmx1g -Ddb.password={}", "hunter22"),
    ("SETTINGS", '{{"user": "app", "clientSecret": "{}"}}', "hunter22"),
    ("DB_PSW", "{}", "hunter22"),
    ("ADMINPASS", "{}", "hunter22"),
    ("SMTP_LOGIN", "bob:{}", "hunter22"),
    ("ORACLE_CONN", "scott/{}@db:1521/main", "hunter22"),
    ("CURL_OPTS", "-u bob:{}", "hunter22"),
    ("ARGS", "--password {}", "hunter22"),
    ("RPC_URL", "https://rpc.example.com/v3/{}", MIXED),
    ("CHAT_WEBHOOK_URL", "https://chat.example.com/hooks/{}", MIXED),
]
ORDINARY = {
    "PATH": "/usr/local/bin:/home/me/.local/bin",
    "PWD": "/home/me/Shop2Go/i18n",
    "OLDPWD": "/srv",
    "AWS_PROFILE": "staging",
    "KUBECONFIG": "/home/me/.kube/prod",
    "DOCKER_HOST": "ssh://deploy@build-01",
    "HTTPS_PROXY": "http://proxy:3128",
    "SSH_AUTH_SOCK": "/tmp/ssh-XXa8Kq2LmZ/agent.41",
    "GOOGLE_APPLICATION_CREDENTIALS": "/run/secrets/shop",
    "AWS_WEB_IDENTITY_TOKEN_FILE": "token",
    "SSH_KEY": "~/.ssh/id_ed25519",
    "GIT_AUTHOR_NAME": "Test Runner",
    "GIT_ASKPASS": "echo",
    "GITHUB_SHA": HEX,
    "REVISION": HEX,
    "IMAGE_TAG": HEX,
    "DB_PASSWORD_PARAMETER": "/prod/db/password",
    "AZURE_CREDENTIALS": "login.json",
    "CACHE_KEY": f"linux-{HEX}",
    "JIRA_KEY": "PROJ-1234",
    "DEPLOYMENT_ID": MIXED,
    "TOKENIZERS_PARALLELISM": "false",
    "USE_TOKEN": "true",
    "PYTEST_CURRENT_TEST": "tests/test_token.py::test_expired (call)",
    "TEST_FILTER": "TestRefreshesTheOAuthTokenAfter401",
    "TERM_SESSION_ID": "w0t0p0:841771DC-11C9-BBC7-BCAC-6A3945A69CD9",
    "DBUS_SESSION_BUS_ADDRESS": f"unix:path=/run/user/1000/bus,guid={HEX[:32]}",
    "AWS_CREDENTIAL_EXPIRATION": "2027-01-05T10:00:00Z",
    "IMAGE": f"registry:5000/web@sha256:{HEX}",
}


@pytest.mark.parametrize(("name", "template", "secret"), SECRETS)
def test_a_secret_is_found_by_any_word_of_the_name_or_by_the_value(name, template, secret):
    value = template.format(secret)
    assert secret in secrets_in_variable(name, value) and is_secret_variable(name, value)


@pytest.mark.parametrize(("name", "value"), ORDINARY.items())
def test_what_selects_a_target_or_names_a_thing_is_no_secret(name, value):
    assert not is_secret_variable(name, value)


DOUBTFUL = {
    "HEROKU": "841771dc-11c9-bbc7-bcac-6a3945a69cd9",
    "DEPLOYER": f"0x{HEX}",
    "MAILER": f"{HEX[:32]}-us6",
    "OTEL_EXPORTER_OTLP_HEADERS": f"x-team={MIXED[:22]}",
    "NODE_URL": f"https://node.example.com/{MIXED}/rpc",
    "JWT_KEY": "supersecret",
    "CARD_PIN": "4829",
    "DB_PASSWORD": "123",
    "ADMIN": "x8#Lq!2z$Pw9@vT4",
    "SETTINGS": "user: app\npassword: hunter",
}
SETTINGS = {
    **{name: value for name, value in ORDINARY.items() if name not in ("PWD", "OLDPWD", "CACHE_KEY", "JIRA_KEY")},
    "TMPDIR": "/var/folders/zz/k3j4h5g6f7d8s9a0q1w2e3r40000gn/T/",
    "PATH": "/nix/store/k3j4h5g6f7d8s9a0q1w2e3r4t5y6u7i8-go/bin:/bin",
    "AWS_ENDPOINT_URL": f"https://{HEX[:32]}.storage.example.com",
    "AWS_PROFILE": "AdministratorAccess-123456789012",
    "AZURE_TENANT": DOUBTFUL["HEROKU"],
    "RANDOM_SEED": "42",
    "SORT_KEY": "name",
}


def test_doubt_is_enough_to_keep_a_value_out_of_the_store_but_settings_are_kept():
    assert [name for name, value in (DOUBTFUL | SETTINGS).items() if may_be_secret(name, value)] == list(DOUBTFUL)


@pytest.mark.parametrize(
    "line",
    [
        "--- PASS: TestLogin2FA_withBackup (0.01s)",
        '"jsonwebtoken": "^9.0.2"',
        "credentials: /home/u1/.aws/credentials",
        "sk-learn-pipeline-integration-tests-2027",
    ],
)
def test_tests_versions_and_paths_survive_a_word_that_labels_secrets(line):
    assert mask_credentials(line) == line


def test_a_generated_value_in_a_header_of_any_name_is_a_credential_unless_it_is_an_id():
    headers = {"X-Acme-Team": MIXED, "X-Request-Id": MIXED, "X-Build": HEX, "User-Agent": "deploy-watcher-for-the-shop"}
    assert [name for name, value in headers.items() if not mask_header(name, value, lambda _: "")] == ["X-Acme-Team"]
