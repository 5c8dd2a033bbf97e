import pytest

from fable_loop.diagnosis.analysis import analyse

EXIT = "##[error]Process completed with exit code 1."


@pytest.mark.parametrize(
    ("cause", "line"),
    [
        (
            "infrastructure",
            "fatal: unable to access 'https://git.example/': Could not resolve host: git.example",
        ),
        ("infrastructure", "curl: (22) The requested URL returned error: 503"),
        ("infrastructure", "Downloading cart.tgz failed: connection reset"),
        ("code", "Would reformat: cart.py"),
        ("infrastructure", "npm error code ECONNRESET"),
        ("infrastructure", "##[error]The runner has received a shutdown signal."),
        ("code", "src/cart.c:3:1: error: unknown type name 'itn'"),
        ("code", "FAILED tests/test_cart.py::test_total"),
        ("code", "AssertionError: expected 'connection refused' in the message"),
    ],
)
def test_cause_comes_with_the_line_that_suggests_it(cause, line):
    analysis = analyse(f"starting\n{line}\n{EXIT}")
    assert (analysis.cause, analysis.cause_line) == (cause, line)


def test_full_disk_outranks_the_compile_error_that_it_caused():
    log = "LLVM ERROR: No space left on device\nerror: could not compile `cart`"
    assert analyse(log).cause == "infrastructure"


@pytest.mark.parametrize(
    "log",
    [
        "something odd happened",
        "ERROR: Job failed: failed to pull image cart:9: manifest unknown",
        "WARNING: Retrying after connection reset\ninstalled\nsh: 1: pnpm: not found\n" + EXIT,
        "✓ survives connection refused\n" + EXIT,
        "FAILED tests/test_db.py::test_load - OSError: Connection refused",
        "curl: Could not resolve host\n##[group]Run ./check\n##[endgroup]\n" + EXIT,
        "##[group]Run ./check\n./check || echo 'connection refused'\nshell: bash\n##[endgroup]\n" + EXIT,
    ],
)
def test_weak_evidence_blames_nothing(log):
    assert analyse(log).cause == "unknown"
