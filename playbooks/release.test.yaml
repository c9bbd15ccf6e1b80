cases:
  - name: checks the newest commit and publishes it
    inputs: &inputs { repository: /srv/git/app.git, version: 1.2.0, check: ci.sh }
    steps:
      inspect: &inspected
        result:
          stdout: |-
            aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
            Changes since v1.1.0:

            - Add search (aaaaaaa)
    expect:
      state: completed
      outputs: { commit: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa }
      report: ['Check: passed', v1.2.0 is pushed, '- Add search']

  - name: publishes with no check if none is named
    inputs: { <<: *inputs, check: '' }
    steps: { inspect: *inspected }
    expect: { state: completed, ran: [publish], not_ran: [check] }

  - name: stops at a version that exists
    inputs: *inputs
    steps:
      inspect: { result: { exit_code: 1, stderr: v1.2.0 exists. } }
    expect: { state: failed, not_ran: [check, publish], outputs: { commit: '' }, report: [v1.2.0 exists.] }

  - name: does not publish a commit that fails its check
    inputs: *inputs
    steps: { inspect: *inspected, check: { error: exit_code } }
    expect: { state: failed, not_ran: [publish], report: ['Tag: not pushed'] }

  - name: does not claim a tag that was not confirmed
    inputs: *inputs
    steps: { inspect: *inspected, publish: { error: subrun } }
    expect: { state: failed, error: subrun, report: ['Tag: not confirmed'] }
