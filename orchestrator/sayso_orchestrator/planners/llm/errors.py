"""Decides whether a failed model request is retried, stops the run, or needs a shorter prompt.

A provider's own message may quote the key or the prompt, so it is neither shown nor logged.
"""

import math
import random
import re
from dataclasses import dataclass

from pydantic_ai import exceptions as errors

from sayso.config.planners import Model
from sayso.models import StopReason
from sayso.times import backoff
from sayso_orchestrator.planners.base import Malformed, Stop, TryLater

BLOCKED = Stop(StopReason.PROVIDER_BLOCKED, "The model or its provider refused to go on with this request.")
UNREADABLE_CALL = Malformed(
    "Your tool call could not be read, and nothing was run. "
    "Call one of your tools by its exact name, with valid JSON that fits its schema."
)

# What servers say when they cannot parse their own model's call: Groq, Ollama and llama.cpp.
_UNREADABLE_CALL_CODES = {"tool_use_failed", "output_parse_failed"}
_UNREADABLE_CALL_WORDS = re.compile(r"error parsing tool call|failed to parse tool call", re.IGNORECASE)
# The wordings that pydantic-ai does not know, or knows only from one provider's own API.
_TOO_LONG_WORDS = re.compile(
    r"(exceed|longer than|greater than|larger than|too large for).{0,40}context[ _](length|size|window|limit)"
    r"|context[ _](length|size|window|limit).{0,20}exceeded|context (the )?overflow|context shift is disabled"
    r"|(prompt|input) (is )?too long|maximum (context|prompt|model) length|model token limit"
    r"|input (token count|length).{0,60}(exceeds|supports up to|should be)"
    r"|`inputs` (tokens \+|must have less than)",
    re.IGNORECASE,
)
_MESSAGE_LENGTH = 2000
_BLOCKING_CODE = re.compile(r"_policy|policy_violation|content_filter|invalid_prompt|moderation|safety")
_PLAIN_CODE = re.compile(r"[a-z]+(_[a-z]+){0,7}")
_FIRST_WAIT, _LONGEST_WAIT, _SHORTEST_WAIT = 1.0, 30.0, 0.05
_ADVICE: dict[type[BaseException], str] = {
    errors.ModelQuotaExceededError: "The account's quota or credit is used up.",
    errors.ModelAuthenticationError: "Check the API key, and that it may use this model.",
    errors.ModelNotFoundError: "Check the model's name and its base_url.",
    errors.ModelSchemaTooComplexError: "Its tools' schemas are too complex for it.",
    errors.UserError: "Check its tools' schemas: one may use a feature that this model cannot take.",
}
_GENERAL_ADVICE = "Check that it takes tool calls through this API, and allows this max_output_tokens."


@dataclass(frozen=True)
class ContextOverflow:
    """The provider found the prompt too long."""


@dataclass(frozen=True)
class Outage(Stop):
    """A stop because a model is out of service, and not because of anything in the request."""


def was_surely_free(error: BaseException) -> bool:
    """Return True if the provider cannot have charged for the request."""
    if _is_unreadable_call(error):
        return False  # the model did write a reply
    if isinstance(error, errors.ModelHTTPError):
        # A gateway that gave up, as with 502 or 504, says nothing of what the model did behind it.
        status = error.status_code
        return not error.in_stream and status != 408 and (status < 502 or status in (503, 529))
    if isinstance(error, errors.ModelConnectionError):
        return error.phase in ("pool", "connect")
    # The library refuses some requests itself, before sending them.
    is_refused_here = isinstance(error, errors.ModelRequestRejectedError) and not _codes(error)
    return is_refused_here or isinstance(error, errors.UserError)


def classify(
    error: BaseException, model: Model, attempt: int, seconds_left: float
) -> Stop | TryLater | Malformed | ContextOverflow:
    if _is_blocked(error):
        return BLOCKED
    if _is_unreadable_call(error):
        return UNREADABLE_CALL
    if _is_too_long(error):
        return ContextOverflow()
    if _is_transient(error):
        retry_after = error.retry_after if isinstance(error, errors.ModelAPIError) else None
        return try_later(describe(error), model, attempt, seconds_left, retry_after)
    advice = next((text for kind, text in _ADVICE.items() if isinstance(error, kind)), _GENERAL_ADVICE)
    detail = f"The model {model.name} could not be used ({describe(error)}). {advice}"
    return _outage(detail) if isinstance(error, errors.ModelQuotaExceededError) else unavailable(detail)


def try_later(
    cause: str, model: Model, attempt: int, seconds_left: float, retry_after: float | None = None
) -> Stop | TryLater:
    """Schedule a retry, or stop the run if no attempt or no time is left."""
    problem = f"The model {model.name} was unavailable ({cause})"
    if attempt >= model.max_attempts:
        return _outage(f"{problem} after {attempt} {'attempt' if attempt == 1 else 'attempts'}.")
    if retry_after is None or math.isnan(retry_after):
        ceiling = backoff(attempt, _FIRST_WAIT, _LONGEST_WAIT)
        wait = random.uniform(ceiling / 2, ceiling)  # noqa: S311 - jitter, so that runs do not return together
    else:
        wait = max(retry_after, _SHORTEST_WAIT)
    if wait >= seconds_left:
        return _outage(f"{problem}, and waiting for it would have passed the deadline.")
    return TryLater(wait)


def unavailable(detail: str) -> Stop:
    return Stop(StopReason.DEPENDENCY_UNAVAILABLE, detail)


def _outage(detail: str) -> Outage:
    return Outage(StopReason.DEPENDENCY_UNAVAILABLE, detail)


def describe(error: BaseException) -> str:
    """Name the error without quoting the provider, for example "HTTP 429, rate_limit_exceeded"."""
    if isinstance(error, errors.ModelHTTPError):
        codes = [code for code in _codes(error) if _PLAIN_CODE.fullmatch(code)]
        return ", ".join([f"HTTP {error.status_code}", *codes[:1]])
    if isinstance(error, errors.ModelConnectionError):
        return "the connection failed"
    return type(error).__name__


def _codes(error: errors.ModelAPIError) -> list[str]:
    codes = [error.provider_error_code, error.provider_error_type]
    match error.body:
        case {"error": {"details": {"error_code": code}}} | {"error": {"code": code}}:
            codes.insert(0, code)
    return [code for code in codes if isinstance(code, str)]


def _is_blocked(error: BaseException) -> bool:
    if isinstance(error, errors.ModelHTTPError) and error.status_code == 403:
        # OpenRouter's moderation has no code. The library tells it from a key that lacks permission.
        is_rejected = isinstance(error, errors.ModelRequestRejectedError)
        if is_rejected and not isinstance(error, errors.ModelAuthenticationError):
            return True
    if isinstance(error, errors.ModelAPIError):
        return any(_BLOCKING_CODE.search(code) for code in _codes(error))
    return isinstance(error, errors.ContentFilterError)


def _is_unreadable_call(error: BaseException) -> bool:
    if not isinstance(error, errors.ModelHTTPError):
        return False
    has_code = not _UNREADABLE_CALL_CODES.isdisjoint(_codes(error))
    return has_code or _UNREADABLE_CALL_WORDS.search(_message(error.body)) is not None


def _is_too_long(error: BaseException) -> bool:
    if isinstance(error, errors.ModelContextWindowExceededError):
        return True
    # A limit on tokens for each minute is worded much the same, but passes with time.
    if not isinstance(error, errors.ModelHTTPError) or error.status_code == 429:
        return False
    return error.status_code == 413 or _TOO_LONG_WORDS.search(_message(error.body)) is not None


def _message(body: object) -> str:
    """Return an error's own words. Its other fields may quote the prompt or the reply."""
    match body:
        case str():
            return body[:_MESSAGE_LENGTH]
        case {"metadata": {"raw": str() as inner}}:
            return _message(inner)  # OpenRouter passes on the error of the provider behind it
        case {"message": inner} | {"error": inner} | {"detail": inner} | [inner, *_]:
            return _message(inner)
    return ""


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, errors.ModelQuotaExceededError):
        return False
    if isinstance(error, errors.ModelHTTPError):
        return error.status_code in (408, 409, 429) or error.status_code >= 500
    is_provider_fault = isinstance(error, errors.ModelAPIError | errors.UnexpectedModelBehavior)
    return is_provider_fault and not isinstance(error, errors.ModelRequestRejectedError)
