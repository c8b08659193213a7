# From an array of records to the report.

def total: (map(.amount) | add // 0) * 100 | round / 100;

def tally: group_by(.) | map({key: .[0], value: length}) | from_entries;

def month: .date[:7];

# These two take a sorted array.
def median:
  (length / 2 | floor) as $middle
  | if length == 0 then null
    elif length % 2 == 1 then .[$middle]
    else (.[$middle - 1] + .[$middle]) / 2
    end;

def p90: if length == 0 then null else .[(length * 9 / 10 | ceil) - 1] end;

(map(.amount) | sort) as $amounts
| {
    count: length,
    total_amount: total,
    median_amount: ($amounts | median),
    p90_amount: ($amounts | p90),
    by_tag: (map(.tags[]) | tally),
    by_month: (
      group_by(month)
      | map({key: (.[0] | month), value: {count: length, total: total}})
      | from_entries
    ),
    email_domains: (map(.email | select(. != null) | split("@")[1]) | tally),
    top_spenders: (sort_by(0 - .amount, .id) | .[:5] | map({id, amount}))
  }
