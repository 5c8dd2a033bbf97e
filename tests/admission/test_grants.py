import shlex
import shutil
import subprocess
import tempfile

import pytest

from fable_loop.admission.files import check_file
from fable_loop.admission.policy import NeedsGrant
from fable_loop.config.grants import Grant, shell_line
from fable_loop.config.settings import load_config, save_grants
from fable_loop.core.errors import Refusal
from tests.admission.asking import command, http

URL = "https://api.example.com/jobs/search"
WITH_SECRET = http(URL, Authorization="Bearer ${API_TOKEN}")
OUTSIDE = "/var/log/fable-loop-absent.log"


def file(path):
    return {"type": "file", "path": str(path)}


def needed(desk, probe, **asker):
    with pytest.raises(NeedsGrant) as refusal:
        desk.admit(probe, **asker)
    return refusal.value


def test_refusal_gives_the_line_that_grants_it(desk):
    expected = {
        f"--cwd {desk.project} -- pytest -k 'a b'": command("pytest -k 'a b'"),
        f"--post {URL}": http(URL, "POST"),
        f"--path {desk.project}/.env": file(".env"),
        "--secret API_TOKEN --host api.example.com": WITH_SECRET,
    }
    for line, probe in expected.items():
        assert str(needed(desk, probe)).endswith(f"\nfable-loop allow {line}")


def test_every_missing_grant_is_asked_for_at_once(desk):
    probe = http(URL, "POST", "${B}", Authorization="Bearer ${A}")
    grants = needed(desk, probe).grants
    assert [grant.secret or grant.post for grant in grants] == ["A", "B", URL]
    assert needed(desk, probe, granted=grants[:2]).grants == grants[2:]
    assert desk.admit(probe, granted=grants)[1].idempotency == "granted by a person for this loop"


def test_command_grant_covers_only_those_words_in_that_folder(desk):
    config = {"grants": [{"command": ["pytest", "-x"], "cwd": f"{desk.project}/"}]}
    assert desk.admit(command("pytest -x"), config)[1].granted
    for other in (
        command("pytest"),
        command("pytest -x -p evil"),
        command("'pytest -x'"),
        command("pytest -x", cwd="a"),
    ):
        assert desk.decide(other, config) == "needs a grant"


def test_monitor_needs_a_grant_that_says_unattended(desk):
    attended = needed(desk, command("pytest")).grants
    refusal = needed(desk, command("pytest"), unattended=True, granted=attended)
    assert "--unattended -- pytest" in str(refusal)
    for unattended in (True, False):
        assert desk.decide(command("pytest"), unattended=unattended, granted=refusal.grants) == "runs"
    assert desk.decide(command("gh run view 1"), unattended=True) == "runs"


@pytest.mark.parametrize("host", ["api.example.com", " API.Example.com ", "https://api.example.com:443/"])
def test_secret_grant_covers_only_that_name_and_host(desk, host):
    config = {"grants": [{"secret": "API_TOKEN", "host": host}]}
    assert desk.decide(WITH_SECRET, config) == "runs"
    for other in (
        http(URL, Authorization="Bearer ${OTHER}"),
        http("https://api.example.com.other.example/${API_TOKEN}"),
        http("https://api.example.com@other.example/${API_TOKEN}"),
        http(URL, Authorization="Bearer ${API_TOKEN}", Host="other.example"),
    ):
        assert desk.decide(other, config) == "needs a grant"


def test_no_grant_admits_what_is_refused_outright(desk):
    config = {"grants": [{"command": ["git", "push"], "cwd": str(desk.project)}, {"post": URL}]}
    assert desk.decide(command("git push"), config) == "refused"
    assert desk.decide(http(URL, "POST", "mutation { a }"), config) == "refused"


@pytest.mark.parametrize(
    "table",
    [{}, {"command": ["x"]}, {"secret": "A"}, {"post": URL, "path": "/a"}, {"path": "a"}, {"command": [], "cwd": "/"}],
)
def test_grant_that_is_not_one_exact_thing_is_refused(table):
    with pytest.raises(Refusal):
        Grant.parse(table)


HIDING = ("echo", "a\nb", "\x1b[2K\rsafe", "it's \u202etxt\\", "", "x" * 3000 + "end")


def test_prompt_shows_every_character_of_a_command():
    shown = Grant(command=HIDING, cwd="/a").describe()
    assert shown.isprintable() and r"\x1b[2K\rsafe" in shown and "xend in /a" in shown


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_shell_reads_the_allow_line_back_as_the_same_words():
    printed = subprocess.run(["bash", "-c", rf"printf '%s\0' {shell_line(HIDING)}"], capture_output=True, check=True)
    assert tuple(printed.stdout.decode().split("\0")[:-1]) == HIDING


def test_overlong_command_path_or_headers_are_refused(desk):
    assert desk.decide(http(URL, A="x" * 40_000, B="x" * 40_000)) == "refused"
    assert desk.decide(command(shlex.join(["echo", "x " * 5000]))) == "refused"
    assert desk.decide(file("." * 8000)) == "refused"


@pytest.mark.parametrize("before", ["", "# mine\r\nwindow = '5m'\r\n[http]\r\nallow_files = true\r\n", "Grants = []\n"])
def test_saving_twice_keeps_one_grant_and_the_rest_of_the_file(tmp_path, before):
    path = tmp_path / "config.toml"
    path.write_text(before)
    settings = load_config(path)
    grants = (Grant(command=HIDING, cwd="/a"), Grant(secret="A", host="::1"))
    for _ in range(2):
        save_grants(path, grants)
    assert load_config(path) == settings.changed(grants=grants)
    assert ("# mine" in path.read_text()) == ("# mine" in before)


def test_paths_are_made_absolute_from_the_project(desk, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert desk.admit(file("out/a.log"))[0].probe.path == str(desk.project / "out/a.log")
    assert desk.admit(file("~/a.log"), vouched=True)[0].probe.path == str(tmp_path / "home/a.log")
    assert desk.admit({"type": "process", "pid": 1, "log": "a.log"})[0].probe.log == str(desk.project / "a.log")
    assert desk.admit(command("gh run view 1"))[0].probe.cwd == str(desk.project)


@pytest.mark.parametrize(
    "path", ["a.log", "out/status.json", "tokenizer.json", "keys.log", tempfile.gettempdir() + "/a"]
)
def test_ordinary_file_in_the_project_or_temp_folder_is_read(desk, path):
    assert desk.decide(file(path)) == "runs"


PRIVATE = ".env .git/config a/.npmrc id_ed25519 tls.KEY a.pem prod.env secrets.yaml credentials terraform.tfstate"


@pytest.mark.parametrize(
    "path", [*PRIVATE.split(), "prod.env.local", "a.pem::$DATA", OUTSIDE, "../" * 20 + OUTSIDE, "/proc/self/environ"]
)
def test_dotfile_key_file_or_outside_file_needs_a_grant(desk, path):
    assert desk.decide(file(path)) == "needs a grant"
    assert desk.decide({"type": "process", "pid": 1, "log": path}) == "needs a grant"


def test_project_inside_a_hidden_folder_is_still_a_project(desk, tmp_path):
    assert desk.decide(file("a.log"), project=tmp_path / ".worktrees/a") == "runs"


@pytest.mark.parametrize("project", ["/", "/home", "/home/someone"])
def test_home_or_root_as_the_project_opens_nothing(desk, tmp_path, monkeypatch, project):
    monkeypatch.setenv("HOME", "/home/someone")
    assert desk.decide(file("/home/someone/notes.txt"), project=type(tmp_path)(project)) == "needs a grant"


def test_link_is_judged_by_where_it_leads_at_admission_and_at_each_look(desk):
    (desk.project / "out.log").symlink_to(OUTSIDE)
    assert desk.decide(file("out.log")) == "needs a grant"
    _, plain = desk.admit(file("a.log"))
    assert check_file(str(desk.project / "a.1.log"), plain) is None
    assert "outside the project" in check_file(OUTSIDE, plain)
    _, granted = desk.admit(file("out.log"), vouched=True)
    assert check_file(granted.resolved, granted) is None
    assert check_file(f"{OUTSIDE}.other", granted)


def test_granted_file_that_becomes_a_link_does_not_grant_where_it_leads(desk):
    config = {"grants": [{"path": str(desk.project / ".status")}]}
    assert desk.decide(file(".status"), config) == "runs"
    (desk.project / ".status").symlink_to(OUTSIDE)
    assert desk.decide(file(".status"), config) == "needs a grant"


@pytest.mark.parametrize(
    ("setting", "probe"),
    [
        ("allow_commands", command("gh run view 1")),
        ("allow_commands", {"type": "kubernetes", "resource": "job/a"}),
        ("allow_files", file("a.log")),
        ("allow_files", {"type": "process", "pid": 1}),
        ("allow_files", {"type": "github", "cwd": "a"}),
        ("allow_private_network", http("http://localhost/")),
        ("allow_private_network", {"type": "tcp", "host": "10.0.0.5", "port": 22}),
        ("allow_credentials", WITH_SECRET),
    ],
)
def test_request_over_http_may_do_only_what_the_config_allows(desk, setting, probe):
    with pytest.raises(Refusal, match=f"http.{setting}"):
        desk.admit(probe, person=1, vouched=True)
    assert desk.admit(probe, {"http": {setting: True}}, person=1, vouched=True)[1].remote
