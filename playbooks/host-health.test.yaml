cases:
  - name: finds a quiet machine healthy
    steps: &quiet
      machine: { result: { stdout: web-1 } }
      disk: { result: { stdout: 40% used } }
      memory: { result: { stdout: 30% used } }
      load: { result: { stdout: 10% of 4 cores } }
    expect: { state: completed, outputs: { verdict: healthy }, report: [Health of web-1] }

  - name: holds the disk to the limit that the operator gives
    answers: { disk-limit: 39 }
    steps: *quiet
    expect:
      state: completed
      outputs: { verdict: needs attention }
      report: ['| Disk | 40% used | 39% | **too full** |']

  - name: marks a high load
    steps:
      <<: *quiet
      load: { result: { stdout: 151% of 4 cores } }
    expect: { state: completed, outputs: { verdict: needs attention }, report: ['**too high**'] }

  - name: gives no verdict when the disk cannot be read
    inputs: { path: /missing }
    steps:
      disk: { error: exit_code }
    expect: { state: failed, not_ran: [disk-limit], outputs: { verdict: unknown }, report: [did not finish] }
