import pytest

from fable_loop.core.placement import means_one_machine
from fable_loop.providers.registry import read_definition


def is_bound(probe, **environ):
    states = {"states": {"success": [200]}} if probe["type"] == "http" else {}
    return means_one_machine(read_definition({"probe": probe, "budget": {"timeout": 5}, **states}), environ, "Box")


@pytest.mark.parametrize(
    "host", ["localhost", "app.LOCALHOST.", "127.0.0.9", "127.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]", "box"]
)
def test_an_address_of_the_machine_itself_means_that_machine(host):
    assert is_bound({"type": "http", "url": f"http://{host}:8000/"})
    assert is_bound({"type": "tcp", "host": host.strip("[]"), "port": 80})


@pytest.mark.parametrize("host", ["ci.example", "10.0.0.7", "[2001:db8::1]", "localhost.example"])
def test_any_machine_may_look_at_another_address_unless_by_a_proxy_of_its_own(host):
    probe = {"type": "http", "url": f"https://{host}/"}
    assert not is_bound(probe, no_proxy="localhost", https_proxy="http://proxy.example:3128")
    assert is_bound(probe, HTTPS_PROXY="127.0.0.1:3128")


def test_a_checkout_means_one_machine_and_a_named_repository_does_not():
    probe = {"type": "github", "repo": "acme/shop", "ref": "main", "host": "github.com"}
    assert not is_bound(probe)
    assert is_bound(probe | {"cwd": "/src/shop"})
    assert is_bound(probe, GITHUB_API_URL="http://127.0.0.1:9000")
