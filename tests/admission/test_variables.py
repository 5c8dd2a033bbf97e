import pytest

from fable_loop.admission.variables import is_secret_variable, secrets_in_variable

HEX, MIXED = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "Qz7pLm4Xv9Rt2Kd8Wn5HsJc3Yb6Fg1Ve"
SECRETS = [
    ("SECRET_KEY_BASE", "{}", HEX),
    ("STRIPE_KEY_LIVE", "{}", "live_4eC39HqLyjWD"),
    ("AWS_SECRET_ACCESS_KEY", "{}", "/Jalr7UtnFEMI/K7MDENG/bPxRfiCYzq3Lm8Tw2Xv"),
    ("TOKEN_FOR_DEPLOYS", "{}", "correct-horse-battery"),
    ("SIGNING_SECRET", "{}", f"/{HEX[:12]}/{HEX[12:]}"),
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
    "CACHE_KEY": f"linux-{HEX}",
    "JIRA_KEY": "PROJ-1234",
    "DEPLOYMENT_ID": MIXED,
    "TOKENIZERS_PARALLELISM": "false",
    "USE_TOKEN": "true",
    "PYTEST_CURRENT_TEST": "tests/test_token.py::test_expired (call)",
    "TEST_FILTER": "TestRefreshesTheOAuthTokenAfter401",
    "IMAGE": f"registry:5000/web@sha256:{HEX}",
}


@pytest.mark.parametrize(("name", "template", "secret"), SECRETS)
def test_a_secret_is_found_by_any_word_of_the_name_or_by_the_value(name, template, secret):
    value = template.format(secret)
    assert secret in secrets_in_variable(name, value) and is_secret_variable(name, value)


@pytest.mark.parametrize(("name", "value"), ORDINARY.items())
def test_what_selects_a_target_or_names_a_thing_is_no_secret(name, value):
    assert not is_secret_variable(name, value)
