cases:
  - name: pushes the tag and reads it back
    inputs: &inputs
      repository: /srv/git/app.git
      tag: v1.2.0
      commit: &commit aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      message: Release 1.2.0
    answers: { confirm: approve }
    steps:
      verify: [{ error: exit_code }, { result: { stdout: *commit } }]
    expect: { state: completed, ran: [push, verify], report: [It is on aaaa] }

  - name: pushes nothing when it is rejected
    inputs: *inputs
    answers: { confirm: reject }
    expect: { state: failed, error: rejected, not_ran: [push], report: [Nothing was pushed.] }

  - name: fails when the tag is on another commit
    inputs: *inputs
    answers: { confirm: approve }
    steps:
      verify: { result: { stdout: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb } }
    expect: { state: failed, error: assertion, report: [not known to be on] }

  - name: pushes again after an interruption, without asking
    inputs: *inputs
    answers: { confirm: approve }
    steps:
      push: [{ error: interrupted }, {}]
      verify: { result: { stdout: *commit } }
    expect: { state: completed, steps: { push: completed } }
