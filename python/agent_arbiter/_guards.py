import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from ._io import Io
from ._json import JsonObject, as_evidence, checksum, digest
from ._local import asked_wait, may_pass
from ._tool import Applied, Call, Partly, Tool
from ._tool_error import to_tool_error

logger = logging.getLogger("agent_arbiter")


@dataclass(frozen=True)
class Found:
    tool: Tool
    result: object


@dataclass(frozen=True)
class Rest:
    remaining: JsonObject
    seed: str
    """The same for the same rest of the same call."""

    def call_of(self, tool: Tool) -> Call:
        return Call(tool, self.remaining, digest(self.seed, tool.name), is_rest=True)


@dataclass(frozen=True)
class Unknown:
    may_pass: bool = False
    """The guard failed as a service does when it is down."""
    asked_wait: int = field(default=0, compare=False)


Finding = Found | Rest | Unknown | None


def calls_named(conditions: Sequence[JsonObject], first: Call, made: Sequence[Call]) -> list[Call | None]:
    """The calls that a decision's guards are about, with None for one that this caller has no way to check."""
    # A step that began with the rest of a batch follows a call of which Arbiter may know nothing.
    calls: list[Call | None] = [first] if made and made[0].is_rest else []
    for condition in conditions:
        tool = next((each for each in (first.tool, *first.tool.fallbacks) if each.name == condition["tool"]), None)
        key = condition["idempotency_key"] or (first.key if tool is first.tool else None)
        # A guard with no key stands for every call of its tool. One that names no call of ours is an earlier process's.
        own = [call for call in made if call.tool is tool and condition["idempotency_key"] in (None, call.key)]
        if tool is None or condition["type"] != "not_already_applied" or "already_applied" not in tool.settings:
            calls.append(None)
        else:
            calls.extend(own or [Call(tool, first.arguments, key) if key else None])
    return calls


async def look_up(io: Io, calls: Sequence[Call | None]) -> Finding:
    """Asks the tools' own records about every call, since one effect that is found settles the step."""
    rest: Rest | None = None
    unknown: Unknown | None = None
    for call in {call and (call.tool, call.key): call for call in calls}.values():
        guard = call.tool.settings.get("already_applied") if call else None
        if call is None or guard is None:
            unknown = Unknown()
            continue
        try:
            answer = await io.call(guard, rest.remaining if rest else call.arguments, call.key)
        except Exception as error:
            described = to_tool_error(error)
            logger.warning("The guard of %s failed: %r", call.tool.name, described["message"])
            unknown = unknown or Unknown(may_pass(described), asked_wait(described))
            continue
        if answer is True or isinstance(answer, Applied):
            return Found(call.tool, getattr(answer, "result", None))
        if isinstance(answer, Partly):
            rest = Rest(answer.remaining, digest((calls[0] or call).key, checksum(as_evidence(answer.remaining))))
        elif answer is not False:
            unknown = Unknown()
    return unknown or rest
