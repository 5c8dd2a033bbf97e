"""What a word or a sentence that no list names commonly says of a job, in English."""

import re

from fable_loop.core.observation import Classification
from fable_loop.core.states import States

# Names and words are compared in lower case, without spaces or punctuation.
_WORDS: dict[Classification, re.Pattern[str]] = {
    "success": re.compile(
        r"true|ok|done|ready|success(?:ful)?|succeeded|completed?|finished|passed|created|active|available|healthy|up"
        r"|published|processed|live|deployed|generated|delivered|(?:job|task)completed?|completedsuccessfully"
        r"|.*(?:no|without)errors?"
    ),
    "terminal_failure": re.compile(
        r"(?:failed|error).{0,24}|.{0,24}(?:fail|failed|failures?|errors?)|faulted|fatal|crashed|timed?out|rejected"
        r"|expired|unsuccessful|partial(?:ly)?(?:success|succeeded|completed?)"
    ),
    "cancelled": re.compile(r"cancell?ed|aborted|terminated|.*killed|revoked"),
    "pending": re.compile(
        r"accepted|submitted|(?:in|en)?queued?|pending|waiting|scheduled|not(?:started|ready)|starting|started|running"
        r"|processing|inprogress|working|building|creating|provisioning|initiali[sz]ing|retrying|down|unhealthy"
        r"|(?:trans|en)coding|uploading|rendering|deploying|generating|executing|(?:ex|im)porting"
    ),
}
# Prose of any length that begins so tells of a failure.
_TELLS_FAILURE = re.compile(
    r"\W*(?:(?:[\w.]*(?:error|exception)|fatal): |traceback \(|(?-i:ERR|ERROR|FATAL|FAILED)[]\s]|could not |unable to "
    r"|something went wrong|an? (?:\w+ )?error (?:has )?occurred"
    r"|(?:[\w#'\"-]+ ){0,4}(?<!not )(?:failed|crashed|timed out)"
    r"(?:$|[.:!,]| [(-]| (?:to|with|because|due|after|at|on|while|during)\b))",
    re.IGNORECASE,
)
_DENIES_FAILURE = re.compile(
    r"\b(?:no|0|zero|without) (?:errors?|failures?|failed)\b(?: \w+)?|\b(?:errors|failures|failed) ?[:=] ?0\b"
    r"|\berror.free\b|\b(?:errors?|failures?|failed) ?[:=] ?(?:none|null)$|\b(?:no \w+|nothing|none) failed",
    re.IGNORECASE,
)
# The title of what a job made, such as "Error handling guide". "Error generating report" is none.
_ABOUT_ERRORS = re.compile(
    r"(?:errors?|failed \w+s) (?:handling |tracking |\w+s )?(?:handling(?: in \w+)?|guide|tutorial|report|summary"
    r"|analysis|overview|budget|rate|pattern|(?:best )?practice)s?(?: (?:for|of) .*|\.\w+|[\W\d]*)"
    r"|.*(?:\bof|about|common|handle|handling) (?:errors|failures)",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:unauthori[sz]ed|unauthenticated|forbidden|denied|too many requests|throttled|rate limit"
    r"|please (?:log|sign) ?in|not (?:authenticated|authori[sz]ed|logged in|allowed|found|have permission))\b"
    r"|^(?=.*\b(?:credentials?|authentication|authori[sz]ation|token|api[ _-]?key|session|log ?in)\b)"
    r".*\b(?:not|no|missing|invalid|bad|expired|require[ds])\b",
    re.IGNORECASE,
)
# Where the errors would be written, if there were any.
_PLACE = re.compile(r"(?:\w+:/)?/\S+|[\w/-]+\.(?:csv|jsonl?|log|txt|err|xml|html|pdf|md|zip|xlsx|parquet)")
_NO_ERROR = re.compile(
    r"0*|200|none|null|nil|undefined|false|ok|allgood|noerror|na|notapplicable|(?:error|failure).*(?:none|unspecified)"
    r"|(?:the)?(?:operation|request)?(?:completed)?(?:success(?:ful(?:ly)?)?|succeeded)"
)
# "The job was cancelled by Ann" says what its one word does.
_SENTENCE = re.compile(
    r"(?:the |your )?(?:job|task|build|export|import|request|operation)(?: #?\d+)?"
    r" (?:is|was|has been) (?:still )?(\w+(?:ing|ed)|in progress)\b",
    re.I,
)


def meaning_of_word(states: States, value: object) -> Classification | None:
    if listed := states.listed_as(value):
        return listed
    text = _DENIES_FAILURE.sub("", str(value)[:200])
    if _TELLS_FAILURE.match(text):
        return "terminal_failure"
    # What only denies a failure is good news.
    word = plain(text) or ("ok" if plain(value) else "")
    is_word = len(text) <= 60 and not _PLACE.fullmatch(text)
    return next((means for means, words in _WORDS.items() if is_word and words.fullmatch(word)), None)


def meaning_of_message(states: States, value: object) -> Classification | None:
    """A reply that turns us away says nothing of the job."""
    is_refusal = isinstance(value, str) and len(value) <= 200 and _REFUSAL.search(value)
    sentence = _SENTENCE.match(str(value)[:200])
    means = meaning_of_word(states, value) or ("unknown" if is_refusal else None)
    return means or (meaning_of_word(states, sentence[1]) if sentence else None)


def is_about_errors(value: object) -> bool:
    return bool(_ABOUT_ERRORS.fullmatch(str(value)[:200]))


def names_no_error(value: object) -> bool:
    """Of what a field that is called "error" holds."""
    text = _DENIES_FAILURE.sub("", str(value)[:200])
    return bool(_NO_ERROR.fullmatch(plain(text)) or _PLACE.fullmatch(text))


def plain(word: object) -> str:
    return "" if isinstance(word, dict | list) else re.sub(r"[\W_]+", "", str(word)[:200]).casefold()
