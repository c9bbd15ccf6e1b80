hosts:
  ops-1: { address: ops-1.example.com }

cases:
  - name: installs, waits for the service and sets the password
    inputs: &inputs { host: ops-1 }
    answers: &answers { hostname: grafana.example.com, admin-password: a long passphrase }
    steps: &fresh
      signing-key: [{ error: exit_code }, {}]
      service: { result: { stdout: restarted } }
      started: [{ error: exit_code }, { error: exit_code }, {}]
      login: { result: { stdout: '401' } }
      health: { result: { stdout: '{"database": "ok"}' } }
    expect:
      state: completed
      outputs: { url: 'https://grafana.example.com/' }
      report: ['| Service | restarted |', '| Admin password | set |', '| Health | ok |']

  - name: leaves a password that works
    inputs: *inputs
    answers: *answers
    steps:
      <<: *fresh
      login: { result: { stdout: '200' } }
    expect: { state: completed, not_ran: [set-password], report: [already right] }

  - name: asks and changes nothing on another system
    inputs: *inputs
    steps:
      debian: { error: exit_code }
    expect: { state: failed, not_ran: [hostname, signing-key], outputs: { url: '' } }

  - name: gives up on a service that never starts
    inputs: *inputs
    answers: *answers
    steps:
      started: { error: exit_code }
    expect: { state: failed, error: timeout, not_ran: [login], report: [not known to work] }

  - name: does not reset a password that was neither taken nor refused
    inputs: *inputs
    answers: *answers
    steps:
      login: { result: { stdout: '502' } }
    expect: { state: failed, error: assertion, not_ran: [set-password] }

  - name: fails when Grafana cannot use its database
    inputs: *inputs
    answers: *answers
    steps:
      <<: *fresh
      health: { result: { stdout: '{"database": "failing"}' } }
    expect: { state: failed, steps: { health: 'failed:assertion' } }

  - name: asks before it repeats an interrupted apt-get
    inputs: *inputs
    answers: *answers
    steps:
      package: { error: interrupted }
    expect: { state: awaiting_input, ran: [package], not_ran: [service] }
