"""Proxies, certificates and forbidden addresses. No name is looked up, and nothing leaves loopback."""

import shutil
import socket
import ssl
import subprocess

import anyio
import httpx2
import psutil
import pytest

from fable_loop.core.addresses import forbidden
from fable_loop.core.observation import LookFailed
from fable_loop.probing import pool
from fable_loop.probing.context import Request
from fable_loop.probing.network import HttpNetwork
from tests.fakes.job import fake_job
from tests.faults.raw import DONE, definition, head, raw_server, whole
from tests.support.harness import wait

LINK_LOCAL = "169.254.10.10"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The only names that resolve. A connection to anything but loopback fails the test before it is tried."""
    known, look_up, connect = (
        {"direct.test": "127.0.0.1", "127.0.0.1": "127.0.0.1"},
        socket.getaddrinfo,
        socket.socket.connect,
    )
    strayed = []

    def resolve(host, *rest, **options):
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(*entry[:4], (known[host], entry[4][1])) for entry in look_up("127.0.0.1", *rest, **options)]

    def on_loopback_only(sock, address):
        if address[0] != "127.0.0.1":
            strayed.append(address)
            raise ConnectionRefusedError
        return connect(sock, address)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket.socket, "connect", on_loopback_only)
    monkeypatch.setattr(pool, "_SYSTEM_SETTINGS", None)
    yield known
    assert strayed == []


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """A server's TLS settings for direct.test, and the certificate that a client must be given."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    key, certificate = (tmp_path_factory.mktemp("tls") / name for name in ("key.pem", "certificate.pem"))
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=direct.test -addext subjectAltName=DNS:direct.test"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, str(certificate)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
async def test_a_request_goes_through_the_proxy_with_its_login(tmp_path, variable):
    async with raw_server(lambda _: whole(DONE)) as (proxy, requests):
        environ = {variable: proxy.replace("//", "//me:word@")}
        record, _ = await wait(definition("http://behind.test/jobs/1"), home=tmp_path, environ=environ)
    assert record["outcome"] == "success"
    assert requests[0].startswith("GET http://behind.test/jobs/1 ")
    assert "Proxy-Authorization: Basic bWU6d29yZA==" in requests[0]


@pytest.mark.parametrize(
    ("host", "no_proxy"), [("direct.test", "a.test, direct.test"), ("direct.test", ".test"), ("127.0.0.1", "")]
)
async def test_no_proxy_and_loopback_go_direct(tmp_path, host, no_proxy):
    async with raw_server(lambda _: []) as (proxy, proxied), fake_job("done") as job:
        environ = {"HTTP_PROXY": proxy, "NO_PROXY": no_proxy}
        record, _ = await wait(definition(job.url.replace("127.0.0.1", host)), home=tmp_path, environ=environ)
    assert (record["outcome"], proxied) == ("success", [])


def test_no_proxy_takes_address_ranges():
    environ = {"HTTP_PROXY": "proxy.test:3128", "NO_PROXY": "a.test, 10.0.0.0/8"}
    chosen = [pool.proxy_for(httpx2.URL(f"http://{host}"), environ) for host in ("10.1.2.3", "11.1.2.3")]
    assert chosen == [None, "http://proxy.test:3128"]


async def test_the_proxy_and_certificates_of_the_process_itself_are_not_used(tmp_path, monkeypatch, company):
    async with raw_server(lambda _: []) as (proxy, proxied), fake_job("done", tls=company[0]) as job:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        monkeypatch.setenv("SSL_CERT_FILE", company[1])
        record, _ = await wait(definition(job.url.replace("127.0.0.1", "direct.test")), home=tmp_path)
    assert (record["last_transport"], proxied) == ("TLS error", [])


@pytest.mark.parametrize(("status", "reason"), [(407, "probe_error"), (502, "deadline")])
async def test_a_proxy_that_refuses_a_tunnel_is_told_from_the_target(tmp_path, status, reason):
    async with raw_server(lambda _: whole(b"", status=status)) as (proxy, requests):
        record, text = await wait(definition("https://behind.test/"), home=tmp_path, environ={"HTTPS_PROXY": proxy})
    assert requests[0].startswith("CONNECT behind.test:443 ")
    assert (record["stop_reason"], "proxy" in text) == (reason, True)


async def test_a_socks_proxy_is_named_as_unsupported(tmp_path):
    environ = {"ALL_PROXY": "socks5://proxy.test:1080"}
    record, text = await wait(definition("http://behind.test/"), home=tmp_path, environ=environ)
    assert (record["stop_reason"], "SOCKS" in text) == ("probe_error", True)


@pytest.mark.parametrize(
    ("variable", "host", "reason"),
    [
        ("SSL_CERT_FILE", "direct.test", "condition_met"),
        ("NODE_EXTRA_CA_CERTS", "direct.test", "condition_met"),
        ("UNRELATED", "direct.test", "probe_error"),
        ("SSL_CERT_FILE", "127.0.0.1", "probe_error"),
    ],
)
async def test_a_company_certificate_is_trusted_only_when_given_and_for_its_name(
    tmp_path, company, variable, host, reason
):
    async with fake_job("done", tls=company[0]) as job:
        url = job.url.replace("127.0.0.1", host)
        record, text = await wait(definition(url), home=tmp_path, environ={variable: company[1]})
    assert (record["stop_reason"], record["polls"]) == (reason, 1)
    assert ("certificate" in text) == (reason == "probe_error") == (not job.requests) == ("SSL_CERT_FILE" in text)


@pytest.mark.parametrize(
    "host",
    [LINK_LOCAL, "0xa9fe0a0a", "2851998218", "0251.254.10.10", "[::ffff:a9fe:a0a]", "64:ff9b::a9fe:a0a", "fe80::1%lo"],
)
def test_a_link_local_address_is_known_in_every_spelling(host):
    assert "link-local" in forbidden(host)


async def test_a_name_is_checked_again_for_every_new_connection(names):
    network = HttpNetwork({})
    async with raw_server(lambda _: whole(DONE)) as (url, requests):
        request = Request(url.replace("127.0.0.1", "direct.test"))
        await network.send(request, public_only=False)
        with pytest.raises(LookFailed, match="private network"):
            await network.send(request, public_only=True)
        names["direct.test"] = LINK_LOCAL
        with pytest.raises(LookFailed, match="link-local"):
            await network.send(request, public_only=False)
    assert len(requests) == 1


async def test_an_address_goes_out_byte_for_byte_also_after_a_redirect(tmp_path):
    signed = "/a%2Fb/./c%7e//d?x=%2f%3D+a|b&y=[1]&z=%zz"

    def script(request):
        return whole(DONE) if "/then" in request else whole(b"", f"Location: {url}/then{signed}", status=302)

    async with raw_server(script) as (url, requests):
        await wait(definition(f"{url}{signed}&name=é x#part"), home=tmp_path)
    assert [request.split()[1] for request in requests] == [f"{signed}&name=%C3%A9%20x", f"/then{signed}"]


async def test_a_login_in_the_address_is_sent_as_basic_authentication():
    async with raw_server(lambda _: whole(DONE)) as (url, requests):
        await HttpNetwork({}).send(Request(url.replace("//", "//me:w%6Frd@")), public_only=False)
    assert "Authorization: Basic bWU6d29yZA==" in requests[0] and f"Host: {url[7:]}" in requests[0]


async def test_a_request_on_a_kept_connection_that_drops_is_not_sent_again():
    network, kept = HttpNetwork({}), [b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 5]
    async with raw_server(lambda _: kept) as (url, connections):
        await network.send(Request(url), public_only=False)
        with pytest.raises(LookFailed, match="broke off"):
            await network.send(Request(url), public_only=False)
    assert len(connections) == 1


@pytest.mark.parametrize(("slots", "transport"), [(1000, "HTTP 200"), (200, "not sent")])
async def test_200_hung_requests_delay_no_other_and_our_own_limit_is_not_blamed_on_it(monkeypatch, slots, transport):
    monkeypatch.setattr(pool, "_IN_FLIGHT", slots)
    network = HttpNetwork({})

    async def look(address):
        try:
            return (await network.send(Request(address), public_only=False)).transport
        except LookFailed as failed:
            return failed.observation.transport

    async with (
        raw_server(lambda request: [999] if "hang" in request else whole(DONE)) as (url, requests),
        anyio.create_task_group() as hung,
    ):
        for _ in range(200):
            hung.start_soon(look, f"{url}/hang")
            await anyio.sleep(0.01)
        with anyio.fail_after(0.5):
            assert (await look(url), sum("hang" in request for request in requests)) == (transport, 200)
        hung.cancel()


@pytest.mark.parametrize("host", [LINK_LOCAL, "inside.test"])
async def test_a_redirect_to_a_link_local_address_or_a_name_for_one_is_not_followed(tmp_path, names, host):
    names["inside.test"] = LINK_LOCAL
    async with fake_job((302, {"Location": f"http://{host}/"})) as job:
        record, text = await wait(job.definition(), home=tmp_path)
    assert (record["stop_reason"], "link-local" in text) == ("probe_error", True)


async def test_a_tcp_probe_checks_what_its_name_resolves_to(tmp_path, names):
    names["inside.test"] = LINK_LOCAL
    probe = {"type": "tcp", "host": "inside.test", "port": 80}
    record, text = await wait({"probe": probe, "budget": {"timeout": 60}}, home=tmp_path)
    assert (record["stop_reason"], "link-local" in text) == ("probe_error", True)


async def test_a_kept_connection_that_the_server_has_closed_is_replaced():
    network = HttpNetwork({})
    async with raw_server(lambda _: [b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 1]) as (url, requests):
        for _ in range(2):
            assert (await network.send(Request(url), public_only=False)).status == 200
            await anyio.sleep(2)
    assert len(requests) == 2


async def test_a_look_that_is_cut_short_leaves_no_socket_open():
    network, sockets = HttpNetwork({}), psutil.Process().net_connections
    async with raw_server(lambda request: [head(), 999] if "body" in request else [999]) as (url, _):
        for path in ("head", "body"):
            with anyio.move_on_after(1):
                await network.send(Request(f"{url}/{path}"), public_only=False)
        await anyio.sleep(1)
        assert not [each for each in sockets() if each.raddr and url.endswith(f":{each.raddr.port}")]
