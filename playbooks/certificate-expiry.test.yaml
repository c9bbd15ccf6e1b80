cases:
  - name: completes when every certificate is sound
    inputs: &inputs { endpoints: [a.example.com, 'b.example.com:8443'] }
    steps:
      read[0]: &sound
        result: { json: { endpoint: a.example.com, status: ok, days: 60, ends: Mar 1 } }
      read[1]:
        result: { json: { endpoint: 'b.example.com:8443', status: ok, days: 30, ends: Feb 1 } }
    expect: { state: completed, report: [all is well, '| a.example.com | ok | 60 | Mar 1 |'] }

  - name: fails when one is expiring
    inputs: *inputs
    steps:
      read[0]: *sound
      read[1]:
        result: { json: { endpoint: 'b.example.com:8443', status: expiring, days: 3, ends: Jan 4 } }
    expect: { state: failed, error: assertion, report: [some need attention, '**expiring** | 3'] }

  - name: checks the others when one hangs
    inputs: *inputs
    steps:
      read[0]: *sound
      read[1]: { takes: 1m }
    expect:
      state: failed
      error: assertion
      report: ['| a.example.com | ok |', '| b.example.com:8443 | **unreachable** |']

  - name: blames no endpoint when openssl is missing
    inputs: *inputs
    steps:
      tools: { result: { exit_code: 127 } }
    expect: { state: failed, not_ran: [read], outputs: { certificates: [] }, report: [none was checked] }
