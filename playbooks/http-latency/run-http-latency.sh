#!/usr/bin/env bash
# Prints one line of JSON for each of INPUT_REQUESTS requests to INPUT_URL.
set -euo pipefail
export LC_ALL=C
command -v curl >/dev/null || { echo 'curl is not installed.' >&2; exit 1; }

for ((sent = 0; sent < INPUT_REQUESTS; sent++)); do
  reading=$(curl -sS --globoff --max-time 10 -o /dev/null -w '%{http_code} %{time_total}' --url "$INPUT_URL") ||
    reading="0 ${reading#* }"
  printf '{"status": %d, "seconds": %s}\n' "${reading% *}" "${reading#* }"
done
