# file -> rule -> name: [text of the reference, its replacement]
report/report.sh:
  a missing or unreadable argument exits non-zero:
    no-argument-exits-0: ['exit 2', 'exit 0']
    unreadable-report-exits-0: ['exit 1', 'exit 0']
  a file with no records has a report:
    empty-file-refused: ['! -r "$1"', '! -s "$1"']
report/report.jq:
  totals are signed sums, rounded once to 2 decimals:
    total-not-rounded: [' * 100 | round / 100', '']
    total-rounded-down: ['round / 100', 'floor / 100']
    total-truncated-below-zero: ['round / 100', '(. + 0.5 | trunc) / 100']
    total-rounds-each-amount: ['(map(.amount) | add', '(map(.amount * 100 | round / 100) | add']
    total-ignores-sign: ['(map(.amount) | add', '(map(.amount | fabs) | add']
    total-null-when-empty: ['total_amount: total', 'total_amount: (if length == 0 then null else total end)']
    month-total-not-rounded: ['total: total}', 'total: (map(.amount) | add)}']
  the median is the middle amount or the mean of two, not rounded:
    median-upper-of-two: ['(.[$middle - 1] + .[$middle]) / 2', '.[$middle]']
    median-always-a-mean: ['length % 2 == 1', 'length == 1']
    median-rounded: ['($amounts | median)', '($amounts | median | if . then . * 100 | round / 100 else . end)']
    median-of-distinct-amounts: ['$amounts | median', '$amounts | unique | median']
    median-0-when-empty: ['| if length == 0 then null', '| if length == 0 then 0']
    amounts-sorted-as-text: ['| sort)', '| sort_by(tostring))']
  p90 is the ceil(0.9 n)-th smallest:
    p90-rank-rounded: ['10 | ceil', '10 | round']
    p90-one-high-at-tens: ['| ceil) - 1', '| floor)']
    p90-is-p91: ['length * 9 / 10', 'length * 91 / 100']
    p90-of-distinct-amounts: ['$amounts | p90', '$amounts | unique | p90']
    p90-0-when-empty: ['p90: if length == 0 then null', 'p90: if length == 0 then 0']
  count and by_tag count records:
    count-skips-zero-amounts: ["    count: length,\n", "    count: (map(select(.amount != 0)) | length),\n"]
    first-tag-only: ['.tags[]', '.tags[:1][]']
    tally-null-when-empty: ['{key: .[0], value: length}) | from_entries', '{(.[0]): length}) | add']
  by_month is keyed by year and month:
    months-merge-across-years: ['group_by(month)', 'group_by(.date[5:7])']
    month-skips-refunds: ['{count: length, total', '{count: (map(select(.amount >= 0)) | length), total']
  email_domains counts records by the text after the @:
    null-email-counted: ['select(. != null)', '(. // "@")']
    domain-loses-subdomain: ['split("@")[1]', 'split("@")[1] | split(".")[-2:] | join(".")']
    domain-counts-addresses: ['map(.email | select', 'map(.email) | unique | map(select']
  top_spenders is the first 5 by amount descending, then id:
    top-4: ['.[:5]', '.[:4]']
    top-6: ['.[:5]', '.[:6]']
    top-ties-in-input-order: ['.amount, .id)', '.amount)']
    top-ties-by-id-descending: ['sort_by(0 - .amount, .id)', 'sort_by(.amount, .id) | reverse']
    top-ties-ignore-case: ['.amount, .id)', '.amount, (.id | ascii_downcase))']
    top-by-magnitude: ['0 - .amount', '0 - (.amount | fabs)']
    top-skips-refunds: ['| .[:5]', '| map(select(.amount >= 0))[:5]']
    top-has-extra-key: ['{id, amount}', '{id, amount, name}']
