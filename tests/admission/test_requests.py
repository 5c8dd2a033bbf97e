import json

import pytest

from fable_loop.admission.requests import starts_work
from fable_loop.core.errors import Refusal
from tests.admission.asking import http

API = "https://api.example.com"
GRAPHQL = f"{API}/graphql"


def graphql(query, url=GRAPHQL, **more):
    return http(url, "POST", json.dumps({"query": query, **more}))


READS = [
    http(f"{API}/jobs/42"),
    http(f"{API}/jobs/42", " head "),
    http("http://localhost:8080/build"),
    http("http://10.0.0.5/builds/42"),
    http(f"{API}/job/build/12/api/json"),
    http(f"{API}/job/team/job/build/lastBuild/api/json?tree=building,result"),
    http(f"{API}/job/web/job/feature%2Fbuild/3/api/json"),
    http(f"{API}/jobs?page_token=abc123def456&key=name"),
    http(f"{API}/search?query=mutation"),
    http(f"{GRAPHQL}?query=%7Bjob%7Bstate%7D%7D"),
    http("http://localhost/health", Host="web.example.com:8080", Idempotency_Key="a1b2c3d4"),
    graphql("{ job(id: 1) { state } }"),
    graphql("query Q($id: ID) { job(id: $id) { ...F } } fragment F on Job { state }", variables={"id": 1}),
    graphql('# mutation\n{ mutation: job(note: "mutation { x }") { state } }'),
    http(GRAPHQL, "POST", json.dumps([{"query": "{a}"}, {"query": "{b}"}])),
    http(GRAPHQL, "POST", "{ job { state } }", Content_Type="application/graphql"),
    {"type": "tcp", "port": 5432},
    {"type": "process", "pid": 1},
    {"type": "kubernetes", "resource": "deployment/web"},
    {"type": "github", "repo": "octo/web", "pr": 1},
]
NEED_A_GRANT = [
    http(f"{API}/jobs", "POST"),
    http(f"{API}/jobs/search", "POST", '{"id": 1}'),
    graphql("{a}", url=f"{API}/deploy"),
    graphql("{a}", url=f"{API}/graphql/../deploy"),
    graphql("{a}", url=f"{GRAPHQL}?documentId=7"),
    graphql("{a}", extensions={"persistedQuery": {"sha256Hash": "1"}}),
    graphql("subscription { a }"),
    graphql("fragment F on Job { state }"),
    graphql("{a} type T { a: Int }"),
    graphql("{ unclosed"),
    graphql("{a" * 3000 + "}" * 3000),
    http(GRAPHQL, "POST", "[]"),
    http(GRAPHQL, "POST", "[" * 50_000),
    http(GRAPHQL, "POST", '{"query": "{a}"}', Content_Type="application/x-www-form-urlencoded"),
    http(f"{API}/jobs/1", Authorization="Bearer ${API_TOKEN}"),
    http(f"{API}/jobs/1?access_token=${{API_TOKEN}}"),
    http("https://me:${API_TOKEN}@api.example.com/jobs/1"),
    graphql("{a}", variables={"token": "${API_TOKEN}"}),
]
REFUSED = [
    *(http(f"{API}/jobs/1", method) for method in ("PUT", "patch", "DELETE", "CONNECT", "PURGE", "GET /x")),
    graphql("mutation { deploy }"),
    graphql("query A { a } mutation B { deploy }", operationName="A"),
    graphql("\ufeff,,# query\rmutation{deploy}"),
    graphql("mutation { unclosed"),
    http(GRAPHQL, "POST", '{"query": "\\u006dutation { deploy }"}'),
    http(GRAPHQL, "POST", '{"query": "mutation { deploy }", "query": "{a}"}'),
    http(GRAPHQL, "POST", '{"query": "{a}", "Query": "mutation { deploy }"}'),
    http(GRAPHQL, "POST", json.dumps([{"query": "{a}"}, {"query": "mutation { deploy }"}])),
    http(GRAPHQL, "POST", "mutation { deploy }"),
    http(GRAPHQL, "POST", "query=mutation%7Bdeploy%7D"),
    graphql("{a}", url=f"{GRAPHQL}?query=mutation%7Bdeploy%7D"),
    http(f"{GRAPHQL}?query=mutation%7Bdeploy%7D"),
    http(GRAPHQL, "GET", '{"query": "mutation { deploy }"}'),
    http(f"{API}/jobs/1?_method=delete"),
    http(f"{API}/jobs/1", "POST", "_method=DELETE"),
    http(f"{API}/jobs/1", X_HTTP_Method_Override="DELETE"),
    http(f"{API}/jobs/1", x_http_method="DELETE"),
    http(f"{API}/jobs/1", X_Original_URL="/job/web/build"),
    http(f"{API}/jobs/1", Transfer_Encoding="chunked"),
    http(f"{API}/job/web/build"),
    http(f"{API}/job/web/build", "POST"),
    http(f"{API}/ci/job/team/job/web/buildWithParameters?a=1", "HEAD"),
    http(f"{API}/job/web//%62uild/"),
    http(f"{API}/job/web/1/../build;x=1"),
    http(f"{API}/job/web/build/api/json"),
    http(f"{API}/job/web/12/stop"),
    http(f"{API}/git/notifyCommit?url=x"),
    http("https://api.vercel.com/v1/integrations/deploy/prj_1/x"),
    http("https://api.render.com./deploy/srv-1"),
    http("https://ec2.amazonaws.com/?Action=RunInstances"),
    http("http://169.254.169.254/"),
    http("http://2852039166/"),
    http("http://0xa9.0xfe.0xa9.0xfe/"),
    http("http://[::ffff:169.254.169.254]/"),
    http("http://[fd00:ec2::254]/"),
    http("http://example.com@169.254.169.254./"),
    http("http://Metadata.Google.Internal./"),
    http("http://localhost/", Host="169.254.169.254:80"),
    http("http://localhost/", X_Forwarded_Host="metadata.google.internal"),
    http("http://localhost/", X_Forwarded_Host="example.com, 169.254.169.254"),
    http("http://localhost/", Host="${WHERE}"),
    {"type": "tcp", "host": "fe80::1", "port": 80},
    {"type": "gitlab", "url": "http://169.254.169.254/o/r/-/pipelines/1"},
]


def label(probe):
    return " ".join(str(value)[:50] for value in probe.values() if value)


@pytest.mark.parametrize("probe", READS, ids=label)
def test_read_runs_without_a_grant(desk, probe):
    assert desk.decide(probe) == "runs"


@pytest.mark.parametrize("probe", NEED_A_GRANT, ids=label)
def test_other_post_or_a_secret_needs_a_grant(desk, probe):
    assert (desk.decide(probe), desk.decide(probe, vouched=True)) == ("needs a grant", "runs")


@pytest.mark.parametrize("probe", REFUSED, ids=label)
def test_write_or_metadata_address_is_refused_even_when_vouched_for(desk, probe):
    assert desk.decide(probe, vouched=True) == "refused"


@pytest.mark.parametrize("probe", [http(f"{API}/jobs", "POST"), http(f"{API}/jobs/1", "PUT")], ids=label)
def test_submitting_the_job_again_is_told_the_read_only_way(desk, probe):
    with pytest.raises(Refusal, match=r"once yourself, then watch the status URL"):
        desk.admit(probe)


def test_redirect_target_is_judged_without_raising():
    assert "Jenkins" in starts_work(f"{API}/job/web/build?delay=0")
    assert starts_work(f"{API}/job/web/12/") is None
    assert starts_work("http://[broken") is None
