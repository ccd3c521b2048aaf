# For `promtool test rules`. Nothing may fire for `well`, and everything must for `ill`.
rule_files: [../../../docs/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'wasmop_reconciler_ready{reconciler="well"}', values: 0 0 1x40}
      - {series: 'wasmop_reconciler_ready{reconciler="ill"}', values: 0x40}
      - {series: 'wasmop_parents{reconciler="well",state="failed"}', values: 0x30 1x10}
      - {series: 'wasmop_parents{reconciler="ill",state="failed"}', values: 2x40}
      - {series: 'wasmop_reconciles_total{reconciler="well"}', values: 0+100x40}
      - {series: 'wasmop_reconciles_total{reconciler="ill"}', values: 0+100x40}
      - {series: 'wasmop_reconcile_errors_total{reconciler="well",reason="Refused"}', values: 0+10x40}
      - {series: 'wasmop_reconcile_errors_total{reconciler="ill",reason="Refused"}', values: 0+50x40}
      - {series: 'wasmop_longest_deletion_seconds{reconciler="well"}', values: 60x40}
      - {series: 'wasmop_longest_deletion_seconds{reconciler="ill"}', values: 3000+60x40}
      - {series: 'wasmop_longest_wave_wait_seconds{reconciler="well"}', values: 60x40}
      - {series: 'wasmop_longest_wave_wait_seconds{reconciler="ill"}', values: 0+60x40}
      - {series: 'wasmop_leader{lease="wasmop",shard="0/2",pod="a"}', values: 1x40}
      - {series: 'wasmop_leader{lease="wasmop",shard="0/2",pod="b"}', values: 0x40}
      - {series: 'wasmop_leader{lease="wasmop",shard="1/2",pod="c"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, reconciler, shard) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WasmopReconcilerNotReady",reconciler="ill"}', value: 1}
          - {labels: '{alertname="WasmopParentsFailing",reconciler="ill"}', value: 1}
          - {labels: '{alertname="WasmopManyErrors",reconciler="ill"}', value: 1}
          - {labels: '{alertname="WasmopDeletionStuck",reconciler="ill"}', value: 1}
          - {labels: '{alertname="WasmopWaveStalled",reconciler="ill"}', value: 1}
          - {labels: '{alertname="WasmopNoLeader",shard="1/2"}', value: 1}
