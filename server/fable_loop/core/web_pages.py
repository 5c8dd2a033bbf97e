"""Telling an answer from a page that stands in front of it: a sign-in form, or a gateway's excuse."""

import re
from urllib.parse import parse_qs, parse_qsl, urlsplit

from fable_loop.core.http_rules import Reply
from fable_loop.core.observation import Observation, probe_error, retryable
from fable_loop.core.states import States
from fable_loop.core.text import quote

# A page gives itself away this early, or not at all.
START = 128 * 1024
_SIGN_IN = r"(?:log|sign)[-_ ]?[io]n"
_SIGN_IN_ADDRESS = re.compile(
    rf"^(?:{_SIGN_IN}|sso)\.|/(?:(?:\w+[-_])?{_SIGN_IN}|sso|saml2?|authorize|commenceLogin)(?:\.\w+)?(?:[/;]|$)", re.I
)
_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|!--|html|head|body|form|h1|script)", re.I
)
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|template|dialog)\b.*?(?:</\1>?|\Z)", re.I | re.S)
_HEADING = re.compile(r"<(?:title|h1)\b[^<>]*>\s*([^<]{1,200})", re.I)
_INPUT = re.compile(r"<input\b[^<>]*", re.I)
_PASSWORD = re.compile(r"\btype\s*=\s*[\"']?password", re.I)
_HANDS_OVER = re.compile(r"\bname\s*=\s*[\"']?SAMLRequest|autocomplete\s*=\s*[\"']?(?:username|one-time-code)", re.I)
# "Acme login" and "Sign in to Acme" ask for it. "Login report" does not.
_ASKS = re.compile(
    rf"\b{_SIGN_IN}\s*(?:$|[|:·•\u2013—!/(-]|page\b|required\b)|^(?:please )?{_SIGN_IN} (?:to|with|using|or|via)\b"
    r"|authentication required",
    re.I,
)
_FORM = re.compile(r"<form\b.*?(?:</form|\Z)", re.I | re.S)
_AROUND_CONTENT = re.compile(r"<(header|nav|aside|footer)\b.*?(?:</\1>?|\Z)", re.I | re.S)
_BUTTON = re.compile(r"(?:<button\b[^<>]*>\s*|type=\W?submit\b[^<>]{0,200}?\bvalue=[\"'])([^<\"']{1,80})", re.I)
_REFRESH = re.compile(r"<meta\b[^<>]{0,200}?content=[\"']\d+; ?url=([^\"'<>\[\]]+)", re.I)
_NAMES_SIGN_IN = re.compile(rf"{_SIGN_IN}|\b(?:sso|saml|oauth2?|oidc|authorize)\b", re.I)
_SINGLE_SIGN_ON = re.compile(
    rf"\b(?:{_SIGN_IN}|authenticate) (?:with|via|using)\b|\bSSO\b|single sign.on"
    r"|continue with (?:google|github|gitlab|microsoft|okta|apple|saml)",
    re.I,
)
_CONTROL = re.compile(r"<(a|button)\b.*?(?:</\1>|\Z)|<input\b[^<>]*>", re.I | re.S)
_NO_TEXT = re.compile(r"<(title|noscript)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.I | re.S)
_WAITING = re.compile(r"\W*(?:(?:loading|redirecting|please wait|one moment)\b.{0,60})?", re.I)
# A page with more to say than this is the app's own, whatever it offers.
_FEW_WORDS = 40
_SIGNED_IN = re.compile(r"\b(?:log|sign)[-_ ]?(?:out|off)\b", re.I)
_EXCUSE = re.compile(
    r"\b(?:bad gateway|gateway time-?out|service (?:temporarily )?unavailable|internal server error|proxy error"
    r"|application error|(?:page|404) not found|access denied|403 forbidden|too many requests|just a moment"
    r"|(?:under|for|scheduled) maintenance|no healthy upstream|upstream connect error|could not be retrieved)\b"
    r"|^(?:error|maintenance|not found|forbidden)(?: \d{3})?\s*$",
    re.I,
)


def in_its_place(states: States, asked_url: str, reply: Reply) -> Observation | None:
    """None if, for all that can be seen, the target itself answered."""
    if not is_sign_in_address(asked_url) and (seen := _sign_in(states, asked_url, reply)):
        return seen
    if not states.reads_content and 200 <= reply.status < 300 and (heading := _excuse(reply)):
        return retryable(f"An error page answered in its place: {quote(heading, 120)}.", reply.transport)
    return None


def _sign_in(states: States, asked_url: str, reply: Reply) -> Observation | None:
    # To a job, a redirect that is not followed means "the result is there".
    led_to = (states.is_job_status and reply.status == 303 and reply.location) or (reply.redirect and reply.url)
    if led_to and (is_sign_in_address(led_to) or is_sign_in_page(reply) or _is_detour(asked_url, reply)):
        detail = f"Authentication is needed: it redirects to a sign-in at {quote(led_to.partition('?')[0], 120)}."
        by_status = states.success and not (states.reads_content or states.is_job_status)
        advice = f" If it only has to be up, list {reply.redirect} in success." if by_status else ""
        return probe_error(detail + advice)
    if states.is_job_status and is_sign_in_page(reply):
        return probe_error("Authentication is needed: it answers with a sign-in page.")
    if led_to and reply.truncated and len(reply.body) < START and "html" in reply.headers.get("content-type", ""):
        return retryable("The page that it redirects to came too slowly to be read.", reply.transport)
    return None


def _is_detour(asked_url: str, reply: Reply) -> bool:
    """Sent elsewhere, or with the way back in hand, to a page that shows nothing of its own."""
    asked, there, source = urlsplit(asked_url), urlsplit(reply.url), reply.body[:START].decode(errors="replace")
    if not (reply.redirect and is_html(reply)) or _SIGNED_IN.search(page := _visible(reply)):
        return False
    ways_back = (asked.path or "/", f"{asked.scheme}://{asked.netloc}")
    given = [value.partition("?")[0] for _, value in parse_qsl(there.query) if there.query != asked.query]
    leads_back = any(value in ways_back or value.startswith(f"{ways_back[1]}/") for value in given)
    is_elsewhere = there.netloc.removeprefix("www.") != asked.netloc.removeprefix("www.")
    # An app that has moved keeps its paths, and may well be drawn by a script.
    has_moved = there.path.rstrip("/") == asked.path.rstrip("/") and not _NAMES_SIGN_IN.search(source)
    offers = [control[0] for control in _CONTROL.finditer(page) if _NAMES_SIGN_IN.search(control[0])]
    is_blank = _WAITING.fullmatch(" ".join(_words(page))) and (offers or "<script" in source.lower())
    return bool((leads_back and (is_blank or offers)) or (is_elsewhere and is_blank and not has_moved))


def _words(page: str) -> list[str]:
    """What there is to read, beside its buttons and links."""
    return _NO_TEXT.sub(" ", _CONTROL.sub(" ", page)).split()


def is_html(reply: Reply) -> bool:
    """Servers call all sorts of things text/html, so it must also hold markup."""
    labelled = "html" in reply.headers.get("content-type", "").lower() and reply.body[:1000].lstrip()[:1] == b"<"
    return labelled or bool(_HTML.match(reply.body[:1000]))


def is_sign_in_address(url: str) -> bool:
    parts = urlsplit(url)
    query = parse_qs(parts.query).keys()
    by_protocol = "SAMLRequest" in query or {"client_id", "redirect_uri"} <= query
    return by_protocol or bool(
        _SIGN_IN_ADDRESS.search(f"{parts.hostname}{parts.path}/{parts.fragment.partition('?')[0]}")
    )


def is_sign_in_page(reply: Reply) -> bool:
    """An app's own page may link to a sign-in, or have a form that sets a password."""
    page = _visible(reply)
    if any(map(_ASKS.search, _HEADING.findall(page))) or any(map(_SIGN_IN_ADDRESS.search, _REFRESH.findall(page))):
        return True
    content = _AROUND_CONTENT.sub("", page)
    forms = _FORM.findall(content)
    has_button = any(_ASKS.search(label) for form in forms for label in _BUTTON.findall(form))
    if len(_words(content)) <= _FEW_WORDS:
        has_button |= any(_SINGLE_SIGN_ON.search(control[0]) for control in _CONTROL.finditer(content))
    return not _SIGNED_IN.search(page) and (has_button or any(map(_takes_credentials, [content, *forms])))


def _takes_credentials(markup: str) -> bool:
    inputs = _INPUT.findall(markup)
    passwords = [field for field in inputs if _PASSWORD.search(field) and "new-password" not in field]
    return len(passwords) == 1 or any(map(_HANDS_OVER.search, inputs))


def headline(reply: Reply) -> str:
    """A job's page may tell its state in a word or two."""
    return "".join(_HEADING.findall(_visible(reply))[:2][-1:])


def _excuse(reply: Reply) -> str | None:
    """The heading of an error page that came with a good status."""
    is_short_text = len(reply.body) < 200 and reply.body.lstrip()[:1] not in b'{["<'
    # A longer heading is that of an article about errors.
    headings, most = ([reply.text], 30) if is_short_text else (_HEADING.findall(_visible(reply))[:2], 6)
    return next((heading for heading in headings if len(heading.split()) <= most and _EXCUSE.search(heading)), None)


def _visible(reply: Reply) -> str:
    return _UNSEEN.sub("", reply.body[:START].decode(errors="replace")) if is_html(reply) else ""
