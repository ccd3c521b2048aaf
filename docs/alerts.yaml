# Prometheus alert rules. For the Prometheus Operator, this is a PrometheusRule's `spec`.
groups:
  - name: wasmop
    rules:
      - alert: WasmopReconcilerNotReady
        expr: min by (reconciler) (wasmop_reconciler_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reconciler }} is not served as its spec says; see `wasmop status`"
      - alert: WasmopParentsFailing
        expr: sum by (reconciler) (wasmop_parents{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} parents of {{ $labels.reconciler }} keep failing; see `wasmop status`"
      - alert: WasmopManyErrors
        expr: |
          sum by (reconciler) (rate(wasmop_reconcile_errors_total[10m])) > 0.1
          and sum by (reconciler) (rate(wasmop_reconcile_errors_total[10m]))
            > 0.25 * sum by (reconciler) (rate(wasmop_reconciles_total[10m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over a quarter of the passes of {{ $labels.reconciler }} fail"
      - alert: WasmopDeletionStuck
        expr: max by (reconciler) (wasmop_longest_deletion_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A parent of {{ $labels.reconciler }} has been deleting for over an hour"
      - alert: WasmopWaveStalled
        expr: max by (reconciler) (wasmop_longest_wave_wait_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: "A wave of {{ $labels.reconciler }} has been waiting for over 30 minutes"
      - alert: WasmopNoLeader
        # Also when a shard's Pods have all gone, and so for an hour after a change of shards.
        expr: max by (lease, shard) (max_over_time(wasmop_leader[1h])) unless on (lease, shard) wasmop_leader == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process serves the shard {{ $labels.shard }} of {{ $labels.lease }}"
      # The next three name a parent if its Reconciler has metrics.parents, and count the parents otherwise.
      - alert: WasmopParentUnhealthy
        expr: |
          max by (reconciler, parent_namespace, parent) (wasmop_parent_info{health=~"Degraded|Missing|Unknown"})
          or on (reconciler) sum by (reconciler) (wasmop_parents_by_status{health=~"Degraded|Missing|Unknown"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.parent $value }} of {{ $labels.reconciler }}: not healthy for 15 minutes; see `wasmop status`"
      - alert: WasmopParentSyncUnknown
        expr: |
          max by (reconciler, parent_namespace, parent) (wasmop_parent_info{sync="Unknown"})
          or on (reconciler) sum by (reconciler) (wasmop_parents_by_status{sync="Unknown"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.parent $value }} of {{ $labels.reconciler }}: not compared with the source for 15 minutes"
      - alert: WasmopParentOutOfSync
        # Also one that waits for a manual sync, or for its sync window.
        expr: |
          max by (reconciler, parent_namespace, parent) (wasmop_parent_info{sync="OutOfSync"})
          or on (reconciler) sum by (reconciler) (wasmop_parents_by_status{sync="OutOfSync"})
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ or $labels.parent $value }} of {{ $labels.reconciler }}: out of sync for an hour; see `wasmop diff`"
      - alert: WasmopUnhealthyParentsUnnamed
        expr: |
          sum by (reconciler) (wasmop_parents_by_status{health=~"Degraded|Missing|Unknown"})
          > count by (reconciler) (wasmop_parent_info{health=~"Degraded|Missing|Unknown"})
          and on (reconciler) wasmop_parent_info_omitted > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reconciler }} has more unhealthy parents than its metrics.parents can name"
