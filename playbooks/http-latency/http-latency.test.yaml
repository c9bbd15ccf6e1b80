cases:
  - name: counts the requests that succeeded
    inputs: &inputs { url: 'https://example.com/', requests: 2 }
    steps:
      script:
        result:
          stdout: |-
            {"status": 200, "seconds": 0.25}
            {"status": 0, "seconds": 10.5}
    expect:
      state: completed
      outputs:
        url: https://example.com/
        samples: [{ status: 200, seconds: 0.25 }, { status: 0, seconds: 10.5 }]
      report: [1 of 2 succeeded]

  - name: fails when curl is missing
    inputs: *inputs
    steps:
      script: { result: { exit_code: 1, stderr: curl is not installed. } }
    expect: { state: failed, error: exit_code, report: [did not finish] }
