# yaml-language-server: $schema=../../schemas/playbook-runtime.schema.json
kind: experiment
id: http-latency
title: Time requests to a URL
allow_local: true
guide: |
  Sends GET requests to a URL with `curl`, one after another and each on a new connection, and gives the status and the
  time of each. A request that gets no answer in ten seconds has the status 0.

  It measures from the target of the step that calls it, so `target: host:<alias>` shows what that host sees.

runtime:
  script: run-http-latency.sh
  inputs:
    - name: url
      description: The URL to fetch
      schema: { type: string, pattern: '^https?://' }
    - name: requests
      description: How many requests to send
      schema: { type: integer, minimum: 1, maximum: 1000 }
      default: 20
  outputs:
    - name: url
      value: '{{ inputs.url }}'
    - name: samples
      description: The status and the seconds of each request
      value: '{{ lines(result.stdout).map(line, fromJson(line)) }}'
  report: |
    # Requests to {{ inputs.url }}: {{ run.outcome }}

    {{ has(outputs.script.samples)
      ? string(size(outputs.script.samples.filter(each, each.status >= 200 && each.status < 400))) + ' of '
        + string(inputs.requests) + ' succeeded. The output has the time of each.'
      : 'The measurement did not finish.' }}
