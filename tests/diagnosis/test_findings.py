import pytest

from fable_loop.diagnosis.analysis import MAX_FINDINGS, analyse

TESTS = {
    "FAILED tests/test_a.py::TestA::test_b[x - y] - assert 0": "tests/test_a.py::TestA::test_b[x - y]",
    "tests/test_a.py::test_b FAILED   [ 50%]": "tests/test_a.py::test_b",
    "ERROR tests/test_a.py - ImportError": "tests/test_a.py",
    "FAIL: test_b (tests.TestA.test_b)": "test_b (tests.TestA.test_b)",
    "  ● Console\n  ● adds items\n  ● adds items": "adds items",
    " FAIL  src/a.test.ts > cart > adds": "src/a.test.ts > cart > adds",
    "    --- FAIL: TestCart/empty (0.00s)": "TestCart/empty",
    "test cart::adds ... FAILED\ntest cart::sums ... ok": "cart::adds",
    "[ERROR] shop.CartTest.adds -- Time elapsed: 0.01 s <<< FAILURE!": "shop.CartTest.adds",
    "> Task :test FAILED\nCartTest > adds() FAILED": "CartTest > adds()",
    "[ERROR] CartTest.adds(int, String)[1] -- Time elapsed: 0 s <<< FAILURE!": "CartTest.adds(int, String)[1]",
    "SUBFAILED(i=1) test_a.py::test_b - assert 0": "test_a.py::test_b",
    "==== FAILURES ====\n__ TestA.test_b __\n_ _ _ _\n==== PASSES ====\n__ test_c __": "TestA.test_b",
    " FAIL  a.test.js [ a.test.js ]": "a.test.js",
    "cart::adds --- FAILED": "cart::adds",
    '{"Action":"fail","Package":"a","Test":"TestCart"}\n{"Action":"fail","Package":"a"}': "TestCart",
    "# Subtest: cart\n    # Subtest: adds\n    not ok 1 - adds\nnot ok 1 - cart": "cart > adds",
    "▶ tax\n✔ tax (1ms)\n▶ cart\n  ✖ adds (1ms)\n✖ cart (2ms)\n✖ failing tests:\n✖ adds (1ms)": "cart > adds",
}
LOCATIONS = {
    "tests/test_a.py:12: AssertionError": "tests/test_a.py:12",
    '  File "app/cart.py", line 7, in total': "app/cart.py:7",
    "    at Object.<anonymous> (src/a.test.js:5:17)\n    at run (node_modules/x/y.js:1:1)": "src/a.test.js:5",
    "    cart_test.go:9: got 3": "cart_test.go:9",
    "warning: unused\n --> src/a.rs:1:1\nerror[E0308]: mismatched types\n --> src/b.rs:4:5": "src/b.rs:4",
    "[ERROR] /src/Cart.java:[27,12] incompatible types": "/src/Cart.java:27",
    "    java.lang.AssertionError at CartTest.java:61": "CartTest.java:61",
    "src/a.ts(3,7): error TS2322: bad type": "src/a.ts:3",
    "a.c:1:1: warning: unused\nb.c:2:1: error: expected ';'": "b.c:2",
    "/src/a.js\n  1:1  warning  Odd  no-odd\n  4:2  error  Unused  no-unused-vars": "/src/a.js:4",
    "app.py:3:1: F401 unused import\nsee example.com:443 and 10.0.0.1:80": "app.py:3",
}


@pytest.mark.parametrize(("log", "name"), TESTS.items())
def test_failed_test_is_named_once(log, name):
    assert analyse(log).failed_tests == (name,)


@pytest.mark.parametrize(("log", "location"), LOCATIONS.items())
def test_only_the_location_of_the_error_is_given(log, location):
    assert analyse(log).locations == (location,)


def test_findings_are_capped():
    analysis = analyse("\n".join(f"--- FAIL: Test{n}\n    a_test.go:{n}: wrong" for n in range(100)))
    assert len(analysis.failed_tests) == len(analysis.locations) == MAX_FINDINGS
