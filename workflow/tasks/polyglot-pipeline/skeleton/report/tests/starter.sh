#!/usr/bin/env bash
# Starter tests. SPEC.md has many more rules.
here=$(dirname "$0")
status=0

# expect FILE CONDITION: the report on FILE satisfies the jq CONDITION.
expect() {
    if [ "$(bash "$here/../report.sh" "$here/$1" | jq "$2")" = true ]; then
        echo "ok      $1: $2"
    else
        echo "FAILED  $1: $2"
        status=1
    fi
}

expect merged.jsonl '.count == 4 and .total_amount == -19'
expect merged.jsonl '.median_amount == 5.375 and .p90_amount == 10.25'
expect merged.jsonl '.by_tag == {"vip": 1, "web": 2}'
expect merged.jsonl '[.top_spenders[].id] == ["a", "b", "d", "c"]'
expect empty.jsonl '.count == 0 and .median_amount == null and .by_month == {}'
exit $status
