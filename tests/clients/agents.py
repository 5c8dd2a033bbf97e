"""How to point each real agent at the scripted model, install the plugin in it, and give it one turn."""

import json
from dataclasses import dataclass, field

KEY = "dummy-key"
ADD_OVER_HTTP = ["mcp", "add", "--scope", "user", "--transport", "http", "fable-loop", "{url}"]
ADD_OVER_HTTP += ["--header", "Authorization: Bearer {token}"]


@dataclass
class Setup:
    run: list
    environ: dict
    # Text by path under the home folder: the user's config, as it was before our install step.
    files: dict = field(default_factory=dict)
    plugin: list = field(default_factory=list)
    # The command that connects it to a team's server, as the manual gives it.
    team: list = field(default_factory=list)


def claude_code(url, home, repository):
    return Setup(
        ["claude", "-p", "go", "--allowedTools", "mcp__fable-loop", "mcp__plugin_fable-loop_fable-loop"],
        {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
        },
        plugin=[
            ["claude", "plugin", "marketplace", "add", repository],
            ["claude", "plugin", "install", "fable-loop@fable-loop"],
        ],
        team=["claude", *ADD_OVER_HTTP],
    )


def codex(url, home, repository):
    provider = f'name = "scripted"\nbase_url = "{url}/v1"\nwire_api = "responses"\nenv_key = "SCRIPTED_KEY"\n'
    settings = f'model = "scripted"\nmodel_provider = "scripted"\n[model_providers.scripted]\n{provider}'
    return Setup(
        ["codex", "exec", "--skip-git-repo-check", "go"],
        {"SCRIPTED_KEY": KEY},
        {".codex/config.toml": settings},
        [["codex", "plugin", "marketplace", "add", repository], ["codex", "plugin", "add", "fable-loop@fable-loop"]],
        ["codex", "mcp", "add", "fable-loop", "--url", "{url}", "--bearer-token-env-var", "FABLE_LOOP_TOKEN"],
    )


def gemini(url, home, repository):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    return Setup(
        ["gemini", "-m", "gemini-2.5-pro", "-p", "go", "--allowed-tools", "activate_skill,mcp_fable-loop_*"],
        {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        {".gemini/settings.json": json.dumps(settings)},
        [["gemini", "extensions", "install", repository, "--consent"]],
        ["gemini", *ADD_OVER_HTTP],
    )


def opencode(url, home, repository):
    provider = {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}, "models": {"scripted": {}}}
    settings = {"model": "anthropic/scripted", "provider": {"anthropic": provider}}
    return Setup(
        ["opencode", "run", "go"],
        {f"OPENCODE_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")},
        {".config/opencode/opencode.json": json.dumps(settings)},
    )


AGENTS = {"claude-code": claude_code, "codex": codex, "gemini": gemini, "opencode": opencode}
