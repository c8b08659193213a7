# file -> rule -> name: [text of the reference, its replacement]
quarantine/quarantine.py:
  amount_limit is a magnitude above 25,000:
    limit-includes-25000: ['abs(amount) > AMOUNT_LIMIT', 'amount >= AMOUNT_LIMIT or amount < -AMOUNT_LIMIT']
    limit-includes-minus-25000: ['abs(amount) > AMOUNT_LIMIT', 'amount > AMOUNT_LIMIT or amount <= -AMOUNT_LIMIT']
    limit-a-cent-higher: ['= 25_000', '= 25_000.01']
    limit-ignores-refunds: ['abs(amount) >', 'amount >']
  zero_amount is a zero of either sign:
    zero-includes-negatives: ['amount == 0', 'amount <= 0']
    zero-includes-a-cent: ['amount == 0', 'abs(amount) <= 0.01']
    zero-misses-negative-zero: ['amount == 0', 'str(amount) in ("0", "0.0")']
  missing_contact is an amount above +1,000 with a null email:
    contact-includes-1000: ['amount > CONTACT', 'amount >= CONTACT']
    contact-a-cent-higher: ['= 1_000', '= 1_000.01']
    contact-includes-refunds: ['amount > CONTACT', 'abs(amount) > CONTACT']
    contact-ignores-email: [' and record["email"] is None', '']
    contact-stops-at-limit: ['amount > CONTACT', 'AMOUNT_LIMIT >= amount > CONTACT']
  test_data is a name that contains "test" in any case:
    test-case-sensitive: ['["name"].lower()', '["name"]']
    test-whole-word: ['["name"].lower()', '["name"].lower().split()']
    test-across-spaces: ['["name"].lower()', '["name"].lower().replace(" ", "")']
    test-in-email: ['record["name"].lower()', '(record["name"] + str(record["email"])).lower()']
  future_date is after the as-of date:
    future-includes-today: ['when > as_of', 'when >= as_of']
    future-allows-tomorrow: ['when > as_of', '(when - as_of).days > 1']
  stale_date is before the same day five years earlier:
    stale-includes-cutoff: ['when < cutoff', 'when <= cutoff']
    stale-a-day-late: ['when < cutoff(as_of)', '(cutoff(as_of) - when).days > 1']
    stale-after-1826-days: ['when < cutoff(as_of)', '(as_of - when).days > 1826']
    leap-day-maps-to-march: ['when < cutoff(as_of)', '(cutoff(as_of) - when).days > -(as_of.day != cutoff(as_of).day)']
    leap-day-crashes: ['day = 28 if', 'day = 29 if']
    every-29th-maps-to-28: ['(as_of.month, as_of.day) == (2, 29)', 'as_of.day == 29']
    all-february-maps-to-28: ['(as_of.month, as_of.day) == (2, 29)', 'as_of.month == 2']
  reasons are all the codes, sorted:
    reasons-unsorted: ['return sorted(', 'return list(']
    reasons-at-most-3: ['if broken)', 'if broken)[:3]']
  records pass unchanged and in order, and blank lines are skipped:
    clean-drops-extra-keys: ['clean.append(record)', 'clean.append({key: record[key] for key in ("id", "tags", *Record.__annotations__)})']
    held-drops-extra-keys: ['"record": record', '"record": {key: record[key] for key in ("id", "tags", *Record.__annotations__)}']
    clean-drops-repeats: ["        else:\n", "        elif record not in clean:\n"]
    held-reversed: ['args[4], held', 'args[4], held[::-1]']
    whitespace-line-crashes: ['if line.strip()', 'if line != "\n"']
    lines-split-at-u2028: ['in source if', 'in source.read().splitlines() if']
    records-read-as-latin-1: ['args[2], encoding="utf-8"', 'args[2], encoding="latin-1"']
  both outputs are always written, and replace earlier files:
    empty-clean-not-written: ['write(args[3], clean)', 'clean and write(args[3], clean)']
    empty-held-not-written: ['write(args[4], held)', 'held and write(args[4], held)']
    outputs-appended: ['path, "w"', 'path, "a"']
  an error exits non-zero and creates neither output:
    fourth-file-ignored: ['len(args) != 5', 'len(args) < 5']
    impossible-as-of-exits-0: ['sys.exit(f"bad --as-of: {error}")', 'sys.exit(0)']
    unreadable-records-exit-0: ['sys.exit(f"cannot read the input: {error}")', 'sys.exit(0)']
    clean-created-before-as-of: ['as_of = date.from', 'as_of = write(args[3], []) or date.from']
    held-created-before-reading: ['with open(args[2]', 'with open(args[4], "w"), open(args[2]']
