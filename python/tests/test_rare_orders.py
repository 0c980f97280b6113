"""Orders of events that test/effects/rare-orders.test.ts shows for the TypeScript client."""

import time

import pytest
from conftest import PATIENT, Line, until

from agent_arbiter import Arbiter, ArbiterError, Partly, workflow
from agent_arbiter._gateway import Gateway


def failing_once(error, calls):
    def charge(order):
        calls.append(order)
        if len(calls) == 1:
            raise error
        return "paid"

    return charge


def test_a_call_that_was_cut_short_is_made_again_on_the_word_of_an_operator(server, arbiter):
    protect = arbiter.tool("stopped", idempotency="non_idempotent", hand_back=True)
    charge = protect(failing_once(KeyboardInterrupt(), []))
    with workflow("cut-short"):
        with pytest.raises(KeyboardInterrupt):
            charge(7)
        [review] = until(lambda: server.escalations("cut-short"))
        server.command("escalations", "resolve", review["decision_id"], "retry", "--why", "a test")
        assert charge(7) == "paid"


def test_once_the_guard_has_found_a_call_in_an_outage_the_next_is_meant(server):
    line, answers = Line(server.port), [False, False, True, False]
    line.cut(True)
    protect = Arbiter(line.url, **PATIENT).tool("landed", hand_back=True, already_applied=lambda *_: answers.pop(0))
    charge = protect(failing_once(TimeoutError("timed out"), []))
    with workflow("landed"):
        with pytest.raises(ArbiterError, match="MAY HAVE TAKEN EFFECT"):
            charge(7)
        assert [charge(7), charge(7)] == [None, "paid"]
    line.cut(False)


def test_a_rest_that_was_found_with_no_answer_to_the_claim_is_retried_as_the_rest(server):
    line, calls = Line(server.port), []

    def half_done(*_):
        line.cut(False)
        return Partly({"order": [2]})

    line.cut(True)
    busy = type("Busy", (Exception,), {"status_code": 429})
    charge = Arbiter(line.url, **PATIENT).tool("halved", already_applied=half_done)(failing_once(busy("Wait"), calls))
    with workflow("halved"):
        charge([1, 2])
    assert calls == [[2], [2]]


def test_a_lease_is_renewed_in_time_and_in_full_however_little_patience_is_left(server, monkeypatch):
    arbiter, renewals = Arbiter(server.url, patience=1, **PATIENT), []
    post = Gateway.post

    def noting(gateway, io, events, **options):
        renewals.extend(event for event in events if event.get("stage") == "renew")
        return post(gateway, io, events, **options)

    monkeypatch.setattr(Gateway, "post", noting)
    with workflow("impatient"):
        arbiter.tool("impatient")(lambda: until(lambda: renewals))()
    assert renewals[0]["deadline"] / 1000 > time.time() + 3


def test_a_call_after_one_that_the_last_look_found_is_meant_though_successes_travel_slowly(arbiter, monkeypatch):
    calls, post = [], Gateway.post

    def slowly(gateway, io, events, **options):
        time.sleep(0.2 if events[0]["type"] == "tool-succeeded" else 0)
        return post(gateway, io, events, **options)

    monkeypatch.setattr(Gateway, "post", slowly)
    protect = arbiter.tool("looked", idempotency="non_idempotent", hand_back=True, already_applied=lambda *_: True)
    charge = protect(failing_once(Exception("The flange is blue"), calls))
    with workflow("last-look"):
        charge(7)
        assert (charge(7), calls) == ("paid", [7, 7])


def test_in_an_outage_an_unknown_error_at_high_risk_leaves_the_call_in_doubt(server):
    line, calls = Line(server.port), []
    line.cut(True)
    protect = Arbiter(line.url, **PATIENT).tool("risky", risk="high", hand_back=True)
    charge = protect(failing_once(Exception("The flange is blue"), calls))
    with workflow("risky"):
        for _ in range(2):
            with pytest.raises(ArbiterError, match="MAY HAVE TAKEN EFFECT"):
                charge(7)
    line.cut(False)
    assert calls == [7]


def test_a_guard_that_is_throttled_is_left_alone_for_as_long_as_its_service_asks(arbiter):
    asked_at = []

    def guard(*_):
        asked_at.append(time.monotonic())
        if len(asked_at) == 1:
            raise type("Busy", (Exception,), {"status_code": 429, "headers": {"Retry-After": "1"}})("Slow down")
        return False

    charge = arbiter.tool("throttled", already_applied=guard)(failing_once(TimeoutError("timed out"), []))
    with workflow("throttled"):
        assert charge(7) == "paid"
    assert asked_at[1] - asked_at[0] >= 1
