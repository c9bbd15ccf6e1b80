playbooks: playbooks

runtime:
  local_execution_enabled: true
  local_execution_allowlist:
    - service_runbook:host-health
