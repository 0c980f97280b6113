"""What a client does by itself while Arbiter cannot be reached. src/client/retry/local-rule.ts is the same rule."""

import random

from ._json import JsonObject
from ._mask import WORDS_OF_DOUBT
from ._tool import Tool

RETRIES = 2
FIRST_WAIT = 0.25
# A service that asks for a longer pause is left alone.
LONGEST_WAIT = 10.0

NOT_SENT = {"ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH", "UND_ERR_CONNECT_TIMEOUT"}
CUT_OFF = {"ECONNRESET", "ECONNABORTED", "EPIPE", "ETIMEDOUT"}
HIGH_RISKS = ("high", "critical")


def may_pass(error: JsonObject) -> bool:
    """A plain 429, 5xx or failed connection."""
    status: int = error.get("http_status", 0)
    return status == 429 or status >= 500 or error.get("code") in NOT_SENT | CUT_OFF


def may_have_applied(tool: Tool, error: JsonObject) -> bool:
    """As Arbiter judges doubt, with only the plainest signs."""
    status: int = error.get("http_status", 0)
    if tool.is_idempotent or error.get("code") in NOT_SENT:
        return False
    if status >= 500 or status == 408 or error.get("code") in CUT_OFF or WORDS_OF_DOUBT.search(error["message"]):
        return True
    is_strict = tool.settings.get("idempotency") == "non_idempotent" or tool.settings.get("risk") in HIGH_RISKS
    return is_strict and not error.get("answered") and status < 400


def asked_wait(error: JsonObject) -> int:
    asked = error.get("headers", {}).get("retry-after", "")
    return int(asked) if asked.isdecimal() else 0


def wait_before_retry(error: JsonObject, retries_made: int) -> float | None:
    """None if an idempotent call that failed so is not tried again."""
    wait: float = max(asked_wait(error), FIRST_WAIT * 2**retries_made * (1 + random.random()))
    return wait if retries_made < RETRIES and may_pass(error) and wait <= LONGEST_WAIT else None
