# Prometheus alert rules. Each has a section of the same name in docs/guides/runbook.md.
groups:
  - name: arbiter
    rules:
      - alert: ArbiterNotReady
        expr: arbiter_ready == 0 or absent(arbiter_ready)
        for: 5m
        labels: { severity: page }
        annotations: { summary: Arbiter is down or cannot work., runbook: docs/guides/runbook.md#arbiternotready }
      - alert: ArbiterLag
        expr: sum by (job, partition) (arbiter_lag) > 10000
        for: 5m
        labels: { severity: page }
        annotations: { summary: A partition is far behind its events., runbook: docs/guides/runbook.md#arbiterlag }
      - alert: ArbiterTopicHeld
        expr: max by (job, topic, partition, cause) (arbiter_held_seconds) > 30
        labels: { severity: page }
        annotations:
          { summary: Decisions are waiting for an input topic., runbook: docs/guides/runbook.md#arbitertopicheld }
      - alert: ArbiterMemoryShort
        expr: max by (job, instance) (arbiter_heap_used_ratio) >= 0.55
        for: 2m
        labels: { severity: page }
        annotations: { summary: An instance is slowing its intake., runbook: docs/guides/runbook.md#arbitermemoryshort }
      - alert: ArbiterParkingFull
        expr: sum by (job) (increase(arbiter_questions_given_up_total[10m])) > 0
        labels: { severity: ticket }
        annotations: { summary: Too much is waiting on the model., runbook: docs/guides/runbook.md#arbiterparkingfull }
      - alert: ArbiterDeadLetters
        expr: sum by (job, reason) (increase(arbiter_dead_letters_total[10m])) > 0
        labels: { severity: ticket }
        annotations: { summary: Events are being dead-lettered., runbook: docs/guides/runbook.md#arbiterdeadletters }
      - alert: ArbiterOldApproval
        expr: max by (job) (arbiter_oldest_review_seconds{type="approval"}) > 1800
        labels: { severity: page }
        annotations:
          { summary: A proposal has waited for half an hour., runbook: docs/guides/runbook.md#arbiteroldapproval }
      - alert: ArbiterOldEscalation
        expr: max by (job) (arbiter_oldest_review_seconds{type="escalation"}) > 3600
        labels: { severity: ticket }
        annotations:
          { summary: An escalation has waited for an hour., runbook: docs/guides/runbook.md#arbiteroldescalation }
      - alert: ArbiterStaleReads
        # The second half catches a datastore's very first stale read, whose series has no earlier sample to rise from.
        expr: >-
          sum by (job, datastore) (increase(arbiter_gate_reads_total{result="stale"}[10m])) > 0
          or sum by (job, datastore) (arbiter_gate_reads_total{result="stale"} unless arbiter_gate_reads_total offset 10m) > 0
        labels: { severity: page }
        annotations: { summary: A read was stale after a proceed., runbook: docs/guides/runbook.md#arbiterstalereads }
      - alert: ArbiterStateSize
        expr: max by (job, role) (arbiter_state_size_bytes) > 6000000
        for: 15m
        labels: { severity: ticket }
        annotations:
          {
            summary: A role's state is near the most that can be merged.,
            runbook: docs/guides/runbook.md#arbiterstatesize,
          }
      - alert: ArbiterManyKeys
        expr: sum by (job, instance, thread) (arbiter_keys) > 500000
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: An instance holds very many keys., runbook: docs/guides/runbook.md#arbitermanykeys }
      - alert: ArbiterPolicyMismatch
        expr: >-
          count by (job) (count by (job, version) (arbiter_policy_info)) > 1
          or max by (job) (arbiter_policy_behind) == 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          {
            summary: Not every instance has the intended policy.,
            runbook: docs/guides/runbook.md#arbiterpolicymismatch,
          }
      - alert: ArbiterModelDown
        expr: max by (job) (arbiter_model_down) == 1
        for: 2m
        labels: { severity: ticket }
        annotations: { summary: The model is not answering., runbook: docs/guides/runbook.md#arbitermodeldown }
