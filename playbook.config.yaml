playbooks: playbooks

runtime:
  local_execution_enabled: true
  local_execution_allowlist:
    - service_runbook:host-health
    # A sub-playbook needs its entry even when its caller is named on the command line.
    - release_flow:push-tag
