import time
from uuid import uuid4

from ._context import CallContext, running
from ._errors import ArbiterError, in_words_for_a_model
from ._guards import Found, Rest
from ._io import Io
from ._json import JsonObject, digest
from ._local import may_have_applied, wait_before_retry
from ._mask import Masker, mask_rules
from ._orders import Next, OrderFollower
from ._session import LocalDoubt, Session
from ._step_events import LEASE, StepEvents
from ._tool import Call, Tool
from ._tool_error import is_failure, masked_error, to_tool_error
from ._tracing import span, trace_headers, type_of_error

# After these Arbiter has ended the step, or a person has it, so there is nothing to cancel.
SETTLED = ("aborted", "escalated", "succeeded_elsewhere")
OUT_OF_REACH = ("unavailable", "misconfigured")
# A claim is read before a success of the same millisecond.
NEXT_TICK = 0.002


class _Signal(Exception):
    """Carries a framework's signal past the handling of ArbiterError, which a nested tool may raise too."""


class Step:
    """One logical call of a tool, from its claim to its end."""

    def __init__(
        self, session: Session, io: Io, tool: Tool, arguments: JsonObject, workflow_id: str | None, step_id: str
    ) -> None:
        self._session, self._io, self._tool = session, io, tool
        # With no workflow named, shadow mode looks for repeats among all the calls of a process.
        unnamed = session.id if session.options.mode == "shadow" else str(uuid4())
        rules = mask_rules(session.options.mask, tool.settings.get("mask"))
        self._masker = masker = Masker(rules, arguments) if rules else None
        self._events = events = StepEvents(session.gateway, tool, arguments, workflow_id or unnamed, step_id, masker)
        self._is_named = workflow_id is not None
        self._effect = digest(events.workflow_id, events.effect_id or events.step_id)
        # This step goes on as an earlier one with the same effect, of which Arbiter may know nothing.
        self._earlier = session.doubts.get(self._effect)
        events.step_id = self._earlier.step_id if self._earlier else events.step_id
        self._orders = OrderFollower(session, io, events, self._earlier)
        self._error: object = None
        self._described: JsonObject | None = None

    def _is_repeatable(self, tool: Tool) -> bool:
        return tool.is_idempotent or self._session.needless_until.get(tool.name, 0) > time.monotonic()

    async def run(self) -> object:
        name, events = self._tool.name, self._events
        ids = {"arbiter.workflow.id": events.workflow_id, "arbiter.step.id": events.step_id} if self._is_named else {}
        about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        with span(f"execute_tool {name}", about | ids) as outcome:
            events.trace = trace_headers()
            try:
                return await (self._in_shadow() if self._session.options.mode == "shadow" else self._enforced())
            except ArbiterError as error:
                outcome |= {"error.type": error.code, "arbiter.outcome_uncertain": error.outcome_uncertain}
                raise
            except BaseException as error:
                if not isinstance(error, Exception) or not self._tool.is_signal(error):
                    outcome["error.type"] = "_OTHER" if isinstance(error, Exception) else "cancelled"
                raise

    async def _enforced(self) -> object:
        try:
            try:
                found = await self._under_arbiter()
            except ArbiterError as error:
                if error.code not in OUT_OF_REACH:
                    raise
                self._session.warn_of_outage(error)
                found = await self._locally(error)
        except ArbiterError as error:
            raise self._give_up(error) from (self._error if isinstance(self._error, BaseException) else None)
        except _Signal as signal:
            if self._orders.is_claimed or len(self._orders.made) > 1:
                self._session.outbox.put(self._events.skip("cancelled", call_started=False))
            raise signal.args[0] from signal.args[0].__cause__
        except BaseException:
            self._give_up(ArbiterError("timeout", "The call was cancelled"))
            raise
        self._session.doubts.pop(self._effect, None)
        last = self._orders.conversation.last_heard or {}
        if last.get("next_state") != "SUCCEEDED":
            order_id = self._orders.made[-1].order_id if self._orders.made and self._described is None else None
            is_claimable = self._is_named and not self._is_repeatable(self._tool)
            self._session.outbox.put(self._events.success(found.tool, order_id, found.result, is_claimable))
            if self._orders.is_claimed and last.get("outcome_uncertain"):
                await self._end_doubt()
        return found.result

    async def _end_doubt(self) -> None:
        """Until Arbiter has the success that ends a doubt, it takes the caller's next equal call for a repeat."""
        await self._io.call(self._session.outbox.flush, min(self._session.options.claim_timeout, LEASE))
        await self._io.sleep(NEXT_TICK)

    async def _under_arbiter(self) -> Found:
        following = await self._begin()
        while isinstance(following, Call):
            if found := await self._attempt(following):
                following = found
            else:
                failure = self._events.failure(following, self._orders.time_left, self._error)
                following = await self._orders.report(failure)
        return following

    async def _begin(self) -> Next:
        """Claims an unsafe call of a named workflow. With no answer, only the guard can tell that it is a replay."""
        orders, first = self._orders, self._events.first_call
        if not self._is_named or self._is_repeatable(self._tool):
            return first
        try:
            await orders.claim_briefly()
        except ArbiterError as error:
            if error.code not in OUT_OF_REACH or self._earlier or self._session.options.when_unavailable == "refuse":
                raise
            self._session.warn_of_outage(error)
            orders.conversation.stop_waiting()
            finding = await orders.check_all()
            if isinstance(finding, Rest):
                return finding.call_of(self._tool)
            return finding if isinstance(finding, Found) else first
        return await orders.obey()

    async def _attempt(self, call: Call) -> Found | None:
        if self._masker:
            self._masker.learn_from(call.arguments)
        about = {"gen_ai.tool.name": call.tool.name, "arbiter.attempt": len(self._orders.made) + 1}
        with span(f"attempt {call.tool.name}", about) as outcome:
            found = await self._attempt_once(call)
            if found is None:
                outcome["error.type"] = type_of_error(masked_error(self._error, self._masker))
            return found

    async def _attempt_once(self, call: Call) -> Found | None:
        orders, outbox = self._orders, self._session.outbox
        time_left = orders.time_left

        def renewal() -> JsonObject:
            # No lease outlasts the deadline, and a call that is never cut short needs a whole one.
            return self._events.claim(call, max(time_left, LEASE), "renew")

        orders.made.append(call)
        orders.is_unjudged, self._described = True, None
        if orders.is_claimed:
            outbox.keep_lease(renewal, time_left)
        try:
            self._error = result = await self._call(call, len(orders.made))
            if not is_failure(result):
                return Found(call.tool, result)
        except Exception as error:
            if self._tool.is_signal(error):
                raise _Signal(error) from None
            self._error = error
        finally:
            outbox.end_lease(renewal)
            # The tool's own time does not count.
            orders.conversation.ends_at = time.monotonic() + time_left
        self._described = to_tool_error(self._error)
        return None

    async def _call(self, call: Call, attempt: int) -> object:
        token = running.set(CallContext(call.key, attempt))
        try:
            return await self._io.call(call.tool.run, call.arguments)
        finally:
            running.reset(token)

    async def _locally(self, outage: ArbiterError) -> Found:
        """Two retries for an idempotent call, and for an unsafe one its guard."""
        made = self._orders.made
        if not made or not self._is_repeatable(made[-1].tool):
            if isinstance(finding := await self._orders.check_all(), Found):
                return finding
            raise outage
        while (wait := wait_before_retry(self._described or {}, len(made) - 1)) and wait < self._orders.time_left:
            await self._io.sleep(wait)
            if found := await self._attempt(made[-1]):
                return found
        raise outage

    def _give_up(self, error: ArbiterError) -> ArbiterError:
        orders, session, described = self._orders, self._session, self._described
        tool = orders.made[-1].tool if orders.made else self._tool
        was_refused = error.code in OUT_OF_REACH and described is not None and not may_have_applied(tool, described)
        may_have_run, is_settled = orders.is_unjudged and not was_refused, error.code in SETTLED
        last = orders.conversation.last_heard or {}
        is_uncertain = bool(
            (may_have_run and not tool.is_idempotent)
            or last.get("outcome_uncertain")
            or (self._earlier and not is_settled)
        )
        if is_settled:
            session.doubts.pop(self._effect, None)
        elif is_uncertain and self._is_named and not self._earlier:
            is_on_record = not may_have_run or orders.made[-1].order_id is not None
            session.remember(self._effect, LocalDoubt(self._events.step_id, orders.sent, is_on_record))
        is_aside = (orders.conversation.latest or {}).get("aside")
        if (orders.is_claimed or orders.made) and not is_settled and not is_aside:
            session.outbox.put(self._events.skip("cancelled", call_started=may_have_run))
        return in_words_for_a_model(error, self._tool.name, described["message"] if described else None, is_uncertain)

    async def _in_shadow(self) -> object:
        """Makes one call and reports it. The caller gets what the tool returned or raised."""
        try:
            result = await self._call(self._events.first_call, 1)
        except Exception as error:
            if not self._tool.is_signal(error):
                self._session.outbox.put(self._events.observation(masked_error(error, self._masker)))
            raise
        failure = masked_error(result, self._masker) if is_failure(result) else None
        self._session.outbox.put(self._events.observation(failure))
        return result
