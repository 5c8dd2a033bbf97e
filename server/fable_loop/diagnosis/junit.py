"""Read a JUnit XML report, which most test runners can write."""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, iterparse

_FAILED = {"failure", "error"}
# Maven's marks on a test that failed and then passed when it was retried.
_RETRIED = {"flakyFailure", "flakyError"}


def outcomes(report: bytes) -> Iterator[tuple[str, bool]]:
    """Each test that ran, and whether it failed. Raises ValueError if this is no such report."""
    element, suites = None, list[str]()
    try:
        for event, element in iterparse(io.BytesIO(report), ("start", "end")):
            if _tag(element) == "testsuite":
                if event == "start":
                    suites.append(element.get("name", ""))
                else:
                    suites.pop()
            elif _tag(element) == "testcase" and event == "end":
                marks = set(map(_tag, element))
                failed = bool(marks & (_FAILED | _RETRIED))
                if failed or ("skipped" not in marks and element.get("status") not in ("notrun", "disabled")):
                    yield _name(element, suites), failed
                element.clear()
    except (ParseError, LookupError) as error:
        raise ValueError(f"it is not XML ({error})") from None
    if element is None or _tag(element) not in ("testsuite", "testsuites"):
        raise ValueError("it is not a JUnit report")


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _name(case: Element, suites: list[str]) -> str:
    group, name = case.get("classname", "").strip(), case.get("name", "").strip()
    # Node.js gives every test this one class, and tells them apart by their suites.
    group = " > ".join(suites) if group == "test" else group
    return name if name == group or name.startswith((f"{group}.", f"{group} ")) else f"{group}.{name}".lstrip(".")
