"""Which remarks are feedback, and their text as a person sees it on the page."""

import html
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import regex

from fable_loop.core.text import strip_controls
from fable_loop.providers.forge.excuses import says_it_did_not_run
from fable_loop.providers.pulls.review import Remark

_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
_ENTITY = re.compile(r"&#?\w{1,32};")
# One that is never closed hides the rest only where it begins a line.
_COMMENT, _UNCLOSED = re.compile(r"(?s)<!--.*?-->"), re.compile(r"(?ms)^ {0,3}<!--.*")
_UNSHOWN = (
    # Alternative text, a link's title, a definition that serves as a comment, and the attributes of a tag.
    (re.compile(r"!\[[^\[\]]*+\](?=[(\[])"), "![]"),
    (re.compile(r"""(\]\([^\s()]*+)\s++(?:"[^"]*+"|'[^']*+')\)"""), r"\1)"),
    (re.compile(r"""(?m)^ {0,3}\[[^\]\n]++\]: *+(?:#|<>|\S++ ++["'(]).*"""), ""),
    (
        re.compile(
            r"""(?i)\s(?:alt|title|aria-label|placeholder|data-[\w-]++)=(?:"[^"]*+"|'[^']*+')(?=[^<>]{0,999}>)"""
        ),
        "",
    ),
    (re.compile(r"(?i)</?(?:details|summary|blockquote|sub|sup)>"), ""),
    (re.compile(r"\n(?:[ \t]*+\n)++"), "\n"),
)
_PRAISE = re.compile(
    r"(?i)(?::[\w+]+:|\+1|\W|lgtm|looks? (?:good|great|fine)(?: to me)?(?: now)?|approved?|ship ?it|"
    r"thank(?:s| you)(?: for (?:the|this|your) \w+)?|(?:all |very )?(?:nice|great|good)(?: work| job| catch)?)*+"
)
_FOR_A_BOT = re.compile(r"(?i)[@/](?:codex|coderabbitai|cursor|greptile\w*|claude|copilot|gemini) (?:full )?review\W*")
# What bots keep in a review's body alone, and how they say that they found nothing.
_BODY_FINDINGS = re.compile(r"(?i)(?:nitpick|outside diff range|low confidence|suppressed)[^\n(]{0,30}\([1-9]")
_OVERVIEW = re.compile(r"(?i)actionable comments posted: 0|pull request overview|generated (?:no|0) (?:new )?comments")
_ALL_CLEAR = re.compile(
    r"(?i)\b(?:no|found 0) (?:new |major |actionable |review )?(?:comments|bugs|issues|findings|feedback)\b|"
    r"n[o']t find any|they look great|(?:wasn't able|unable) to review"
)
_RESERVATION = re.compile(r"(?i)\b(?:but|however|except|apart from|concerns?|consider|should|must|nits?|minor)\b")
_ABOUT_ITSELF = re.compile(
    r"(?i)\b(?:your|their|usage|review) (?:\w+ ){0,2}(?:limit|quota|skipped)|rate limit exceeded"
)


@dataclass(frozen=True)
class Feedback:
    # Fit to be quoted: people's first.
    news: tuple[Remark, ...] = ()
    # A link to each remark that may not be quoted.
    withheld: tuple[str, ...] = ()
    # Review bots whose last word is that they did not review.
    absent_bots: tuple[str, ...] = ()


def visible(text: str) -> str:
    text = _ENTITY.sub(lambda entity: "" if _INVISIBLE.match(html.unescape(entity[0])) else entity[0], text)
    # Split so that no search for a comment's end is in vain, which would take quadratic time.
    closed, end, rest = _INVISIBLE.sub("", strip_controls(text.replace("\r\n", "\n"))).rpartition("-->")
    text = _UNCLOSED.sub("", _COMMENT.sub("", closed + end) + rest)
    for pattern, replacement in _UNSHOWN:
        text = pattern.sub(replacement, text)
    return text.strip()


def own_answers(remarks: Sequence[Remark]) -> list[str]:
    """The keys of what the agent may have written. A thread or review under its login is its owner's."""
    return [remark.key for remark in remarks if remark.author.is_own and remark.kind in ("reply", "comment")]


def sort_out(remarks: Sequence[Remark], told: Container[str]) -> Feedback:
    outside = [remark for remark in remarks if not remark.author.trusted and remark.text.strip()]
    untold = (remark for remark in remarks if remark.author.trusted and may_matter(remark) and remark.key not in told)
    news = [remark for remark in untold if _asks_something(remark, visible(remark.text))]
    their_words = "\n".join(visible(remark.text) for remark in outside if not remark.author.is_bot) if news else ""
    return Feedback(
        news=tuple(_quotable(remark, their_words) for remark in sorted(news, key=lambda each: each.author.is_bot)),
        withheld=tuple(remark.link for remark in outside if may_matter(remark)),
        absent_bots=_absent_bots(remarks),
    )


def _absent_bots(remarks: Sequence[Remark]) -> tuple[str, ...]:
    by_bots = (remark for remark in remarks if remark.author.trusted and remark.author.is_bot)
    last_words = {remark.author.name: remark for remark in sorted(by_bots, key=lambda remark: remark.at or 0)}
    return tuple(name for name, remark in last_words.items() if _is_excuse(remark))


def may_matter(remark: Remark) -> bool:
    """Whatever its text. Previews, coverage reports and walkthroughs are bots' plain comments."""
    if remark.kind == "comment":
        return not remark.author.is_bot
    return remark.kind == "review" or not remark.resolved


def _asks_something(remark: Remark, text: str) -> bool:
    if remark.opinion == "requested changes":
        return True
    if remark.kind == "review" and remark.author.is_bot:
        is_clear = _OVERVIEW.search(text) or (_ALL_CLEAR.search(text) and not _RESERVATION.search(text))
        is_over = remark.opinion or remark.resolved or is_clear or _is_excuse(remark)
        return bool(_BODY_FINDINGS.search(text) or (text and not is_over))
    return bool(text) and not (_PRAISE if remark.opinion else _FOR_A_BOT).fullmatch(text)


def _is_excuse(remark: Remark) -> bool:
    """A finding can be about rate limits too, but an excuse comes first and outside any thread."""
    opening = visible(remark.text[:2000])[:200] if remark.kind in ("review", "comment") else ""
    return says_it_did_not_run(opening) and bool(_ABOUT_ITSELF.search(opening))


def _quotable(remark: Remark, their_words: str) -> Remark:
    """A reply may begin by quoting an outsider."""
    lines = visible(remark.text).split("\n")
    kept = (line for line in lines if not (line.lstrip().startswith(">") and line.lstrip("> ").strip() in their_words))
    return replace(remark, shown="\n".join(kept))
