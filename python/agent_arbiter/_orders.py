import functools
import math
import time
from dataclasses import replace

from ._conversation import Conversation, seconds_left
from ._errors import ArbiterError
from ._guards import Finding, Found, Rest, Unknown, calls_named, look_up
from ._io import Io
from ._json import JsonObject, with_patch
from ._session import LocalDoubt, Session, logger
from ._step_events import LEASE, StepEvents
from ._tool import Call

# The policy that made a claim needless may change.
NEEDLESS_FOR = 60.0
# A guard that is still failing this close to its order's expiry is given up on, so that the caller hears why.
GIVE_UP_BEFORE = 1.0

Next = Call | Found


def _gap_after(started_at: float) -> float:
    """The longer an effect has not shown, the less often it is looked for."""
    return min(max(0.1, (time.monotonic() - started_at) / 4), 5.0)


class OrderFollower:
    """Turns a step's decisions into its next call or its end, and answers those that ask something."""

    def __init__(self, session: Session, io: Io, events: StepEvents, earlier: LocalDoubt | None) -> None:
        patience = session.options.patience
        self.conversation = Conversation(io, session.gateway, "retry", events.workflow_id, events.step_id, patience)
        self.made: list[Call] = []
        self.sent: list[JsonObject] = []
        """The step's claims and failures."""
        self.is_claimed = False
        self.is_unjudged = False
        """Whether the last call is one on which Arbiter has not ruled."""
        self._session, self._io, self._events, self._earlier = session, io, events, earlier
        self._undelivered = list(earlier.events) if earlier else []
        # An order that answers an earlier event than these was given in ignorance of the last call.
        self._since_last_call: set[str] = set()
        self._repairs: list[object] = []
        self._asked = (events.first_call, 0.0)
        self._is_holder = False
        # When the pause that a guard's service asked for is over.
        self._rests_until = 0.0

    @property
    def time_left(self) -> float:
        return self.conversation.ends_at - time.monotonic()

    async def claim_briefly(self) -> None:
        self.is_claimed = True
        await self._claim(self._events.first_call, "claim", within=self._session.options.claim_timeout)
        while self.conversation.is_awaiting_answer:
            await self.conversation.listen(math.inf)

    async def report(self, failure: JsonObject) -> Next:
        self._since_last_call.clear()
        await self._ask(failure)
        return await self.obey()

    async def obey(self) -> Next:
        """Follows decisions until one allows a call, or ends the step."""
        while (following := await self._follow(await self.conversation.next())) is None:
            pass
        return following

    async def check_all(self) -> Finding:
        return await look_up(self._io, [self._events.first_call, *self.made])

    async def _follow(self, decision: JsonObject) -> Next | None:
        is_own, was_holder = decision["event_id"] in self._since_last_call, self._is_holder
        self._is_holder = is_own and not decision.get("aside")
        self.is_unjudged &= not (self._is_holder or self.is_claimed)
        action = (decision["actions"] or [{}])[0]
        kind = action.get("action_type")
        if decision["next_state"] == "SUCCEEDED":
            return await self._result_of_another(decision)
        if "joined_step_id" in decision:
            self._events.step_id = decision["joined_step_id"]
            self.conversation.switch_to(self._events.step_id)
            await self._claim(self._events.first_call, "claim", decision)
        elif kind in ("wait", "circuit_break"):
            return await self._sit_out(decision, action)
        elif kind == "verify":
            return await self._verify(decision)
        elif kind and self.is_claimed and not is_own and not (was_holder and kind == "abort"):
            # What Arbiter told another caller says only that it is time to ask again.
            await self._claim(self._events.first_call, "claim", decision)
        elif kind == "call" and is_own:
            return await self._take_grant(decision)
        elif kind in ("retry", "fallback") and is_own:
            return await self._take_order(decision, action)
        elif kind in ("abort", "escalate", "partial_continue"):
            return await self._end(decision, kind == "escalate")
        return None

    def _guarded_calls(self, decision: JsonObject) -> list[Call | None]:
        return calls_named(decision["guard_conditions"], self._events.first_call, self.made)

    async def _look_up(self, calls: list[Call | None]) -> Finding:
        finding = await look_up(self._io, calls)
        if isinstance(finding, Unknown):
            self._rests_until = time.monotonic() + finding.asked_wait
        return finding

    async def _sit_out(self, decision: JsonObject, action: JsonObject) -> Found | None:
        """Looks for the effect until the next decision. A claim's wait also ends with its time, or with any news."""
        conversation, calls, started_at = self.conversation, self._guarded_calls(decision), time.monotonic()
        is_aside, seconds = decision.get("aside"), action["wait_duration_seconds"]
        if self._is_holder and None in calls:
            await self._skip("unverifiable", decision)
            return None
        if not is_aside and seconds is not None and action["action_type"] == "wait":
            conversation.expect_news_within(seconds + self._session.options.answer_timeout)
        until = started_at + seconds if is_aside and seconds is not None else math.inf
        looks = calls and None not in calls
        while conversation.latest is decision and time.monotonic() < until:
            if is_aside and conversation.last_move > decision["sequence"]:
                break
            looked_at = time.monotonic()
            if looks and looked_at >= self._rests_until and isinstance(finding := await self._look_up(calls), Found):
                return finding
            conversation.discount(time.monotonic() - looked_at)
            await conversation.listen(min(_gap_after(started_at) if looks else math.inf, until - time.monotonic()))
        if is_aside:
            await self._claim(self._events.first_call, "claim", decision)
        return None

    async def _check_guards(self, order: JsonObject) -> Finding:
        """A guard that is down with its service is asked again for as long as the order stands."""
        started_at, calls = time.monotonic(), self._guarded_calls(order)
        while calls:
            last_at = time.monotonic() + min(seconds_left(order), self.time_left) - GIVE_UP_BEFORE
            ask_at = min(self._rests_until, last_at)
            while time.monotonic() < ask_at and self.conversation.latest is order:
                await self.conversation.listen(ask_at - time.monotonic())
            finding = await self._look_up(calls)
            gap = min(_gap_after(started_at), last_at - time.monotonic())
            may_pass = finding == Unknown(may_pass=True) and gap > 0
            if not isinstance(finding, Found):
                await self.conversation.listen(gap if may_pass else 0)
            if not may_pass or self.conversation.latest is not order:
                return finding
        return None

    async def _verify(self, decision: JsonObject) -> Found | None:
        finding = await self._check_guards(decision)
        if isinstance(finding, Found):
            return finding
        is_unknown = isinstance(finding, Unknown)
        if self.conversation.latest is decision and (self._is_holder or not is_unknown):
            await self._skip("unverifiable" if is_unknown else "partly_applied" if finding else "not_applied", decision)
        return None

    async def _take_grant(self, decision: JsonObject) -> Call | None:
        call, asked_at = self._asked
        if decision.get("aside"):
            self._session.needless_until[call.tool.name] = time.monotonic() + NEEDLESS_FOR
            self.is_claimed = False
            return call
        # Claims are read before failures, so Arbiter may not yet know of the earlier call.
        if self._earlier and not self._earlier.is_on_record and call.order_id is None:
            # The grant is given up as a call that was made, which puts the doubt on record.
            self._earlier.is_on_record = self.is_unjudged = True
            raise ArbiterError("unavailable", "An earlier call was made while Arbiter was down, and is not yet settled")
        # A grant that took long to arrive may have lapsed, and gone to another caller.
        if time.monotonic() - asked_at < LEASE / 2:
            return replace(call, order_id=decision["decision_id"])
        await self._claim(call, "start", decision)
        return None

    async def _take_order(self, order: JsonObject, action: JsonObject) -> Next | None:
        first = self._events.first_call
        tool = next((each for each in (first.tool, *first.tool.fallbacks) if each.name == action["target_tool"]), None)
        finding = await self._check_guards(order) if tool and seconds_left(order) > 0 else None
        if isinstance(finding, Found):
            return finding
        if self.conversation.latest is not order:
            return None
        is_worth_another = finding == Unknown(may_pass=True) and seconds_left(order) + LEASE <= self.time_left
        patch = action["modified_arguments"]
        patches = [*self._repairs, *([] if patch is None else [patch])]
        masker, last = self._events.masker, [first, *self.made][-1]
        is_blind = masker and patch is not None and not masker.allows_repair(patch, last.arguments)
        if is_blind:
            logger.warning("A repair of %s was not made, since it touches what is masked", last.tool.name)
        if is_worth_another or (seconds_left(order) <= 0 and not isinstance(finding, Unknown)):
            await self._skip("expired", order)
        # A repair may set the very argument that lists what is left.
        elif tool is None or isinstance(finding, Unknown) or (finding and patches) or is_blind:
            await self._skip("unverifiable", order)
        else:
            self._repairs = patches
            key = action["idempotency_key"] or [first, *(call for call in self.made if call.tool is tool)][-1].key
            whole = Call(tool, functools.reduce(with_patch, patches, first.arguments), key)
            call = replace(finding.call_of(tool) if isinstance(finding, Rest) else whole, order_id=order["decision_id"])
            if not order.get("claim_first"):
                return call
            await self._claim(call, "start", order)
        return None

    async def _end(self, decision: JsonObject, is_escalation: bool) -> Found:
        # The effect may have landed since the last look, and then there is no error to raise.
        if decision["outcome_uncertain"] and decision["decided_by"] != "operator":
            calls = self._guarded_calls(decision)
            if isinstance(finding := await (look_up(self._io, calls) if calls else self.check_all()), Found):
                return finding
        review_id = decision.get("review_id", decision["decision_id"]) if is_escalation else None
        raise ArbiterError("escalated" if is_escalation else "aborted", decision["rationale"], decision, review_id)

    async def _result_of_another(self, decision: JsonObject) -> Found:
        if "result" in decision:
            return Found(self._events.first_call.tool, decision["result"]["value"])
        if isinstance(finding := await self.check_all(), Found):
            return finding
        raise ArbiterError("succeeded_elsewhere", decision["rationale"], decision)

    async def _claim(self, call: Call, stage: str, answers: JsonObject | None = None, within: float = 0) -> None:
        self._asked = (call, time.monotonic())
        reply_to = answers["decision_id"] if answers else None
        await self._ask(self._events.claim(call, self.time_left, stage, reply_to), within)

    async def _skip(self, reason: str, decision: JsonObject) -> None:
        await self._ask(self._events.skip(reason, in_reply_to=decision["decision_id"]))

    async def _ask(self, event: JsonObject, within: float = 0) -> None:
        """An event that cannot be sent now goes to the outbox, and before this step's next one too."""
        self._since_last_call.add(event["event_id"])
        is_skip = event["type"] == "action-skipped"
        if not is_skip:
            self.sent.append({name: value for name, value in event.items() if name != "arguments"})
        self._undelivered.append(event)
        try:
            # A skip that comes too late gets no answer of its own.
            within = within or self._session.options.answer_timeout
            await self.conversation.ask(self._undelivered, within, self.is_claimed and not is_skip)
        except ArbiterError as error:
            if error.code == "unavailable":
                self._session.outbox.put(event)
            raise
        self._undelivered = []
