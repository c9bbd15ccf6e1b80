cases:
  - name: completes when the URL is within the budget
    inputs: &inputs { urls: ['https://example.com/'] }
    steps:
      judge:
        result:
          statistics: [{ url: 'https://example.com/', failed: 0, p50_ms: 40, p95_ms: 90 }]
          breaches: []
    expect: { state: completed, ran: [measure], report: ['| https://example.com/ | ok | 0 | 40 | 90 |'] }

  - name: fails when it is too slow
    inputs: *inputs
    steps:
      judge:
        result:
          statistics: [{ url: 'https://example.com/', failed: 0, p50_ms: 400, p95_ms: 900 }]
          breaches: ['https://example.com/']
    expect: { state: failed, error: assertion, report: ['**too slow** | 0 | 400 | 900 |'] }

  - name: shows no times when every request failed
    inputs: *inputs
    steps:
      judge:
        result:
          statistics: [{ url: 'https://example.com/', failed: 20, p50_ms: null, p95_ms: null }]
          breaches: ['https://example.com/']
    expect: { state: failed, error: assertion, report: ['**failing** | 20 | - | - |'] }

  - name: judges nothing when the measurement fails
    inputs: *inputs
    steps:
      measure: { error: exit_code }
    expect: { state: failed, not_ran: [judge], report: [not judged] }
