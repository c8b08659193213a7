# file -> rule -> name: [text of the reference, its replacement]
dedup/src/main.rs:
  bad usage exits with 2:
    usage-exits-1: ['ExitCode::from(2)', 'ExitCode::from(1)']
    since-needs-no-files: ['(!files.is_empty())', '(!args.is_empty())']
    since-any-10-characters: ['&& is_date(date)', '&& date.len() == 10']
  an unreadable file, or a line that is not an object, is an error:
    unreadable-file-skipped: ['.map_err(|error| format!("{path}: {error}"))?', '.unwrap_or_default()']
    array-line-skipped: ['!line.trim().is_empty()', '!line.trim().is_empty() && !line.starts_with("[")']
  blank lines are skipped:
    whitespace-line-is-an-error: ['line.trim().is_empty()', 'line.is_empty()']
  records before --since are removed:
    since-removes-its-own-day: ['>= since', '> since']
  files are read in argument order:
    files-sorted-by-name: ['for path in files {', 'for path in std::collections::BTreeSet::from_iter(files) {']
  groups are by exact id, in byte order:
    ids-ignore-case: ['record.id.clone()', 'record.id.to_lowercase()']
    ids-in-utf16-order: ['record.id.clone()', 'record.id.encode_utf16().map(|unit| format!("{unit:04x}")).collect()']
dedup/src/merge.rs:
  an object off the schema is skipped:
    empty-id-kept: ['.filter(|id| !id.is_empty())', '']
    number-email-taken-as-null: ['Some(string(other)?)', 'string(other)']
    null-name-kept: ['Some(Value::String(_))', 'Some(Value::String(_) | Value::Null)']
    boolean-amount-kept: ['Some(Value::Number(_))', 'Some(Value::Number(_) | Value::Bool(_))']
    missing-amount-kept: ['Some(Value::Number(_))', 'Some(Value::Number(_)) | None']
    number-tag-left-out: ['map(string).collect::<Option<_>>()?', 'filter_map(string).collect()']
    tags-need-not-be-an-array: ['_ => return None', '_ => Vec::new()']
  a date has the shape YYYY-MM-DD, and the calendar is not checked:
    date-may-be-longer: ['text.len() == 10', 'text.len() >= 10']
    date-any-separator: ["byte == b'-'", 'byte.is_ascii_punctuation()']
    date-may-hold-letters: ['is_ascii_digit', 'is_ascii_alphanumeric']
    date-month-checked: ['|date| is_date(date)', '|date| is_date(date) && &date[5..7] <= "12"']
  the winner is the newest, then has an email, then is the latest:
    winner-ignores-email: ['self.email.is_some())', 'true)']
    winner-ignores-day: ['(&self.date, ', '(&self.date[..7], ']
    winner-is-the-earliest: ['best.rank() > ', 'best.rank() >= ']
  a null email is filled from the newest, then latest, member with one:
    fill-from-the-earliest: ['*date > record.date', '*date >= record.date']
    fill-ignores-date: ['*date > record.date', '*date > record.date && self.winner.as_ref().is_some_and(|best| best.email.is_some())']
  the output is the winner with the union of the tags:
    tags-lower-cased: ['record.tags.drain(..)', 'record.tags.drain(..).map(|tag| tag.to_lowercase())']
    tags-at-most-10: ['.into_iter().map(Value::String)', '.into_iter().take(10).map(Value::String)']
    losers-extra-keys-kept: ['self.winner = Some(record);', 'for (key, value) in self.winner.take().into_iter().flat_map(|old| old.fields) { record.fields.entry(key).or_insert(value); } self.winner = Some(record);']
dedup/src/json.rs:
  a line that is not valid JSON is an error:
    text-after-object-ignored: ['parser.rest.is_empty().then_some(value)', 'Some(value)']
    trailing-comma-allowed: ['self.token(",")?;', 'self.token(",")?; if self.token(close).is_some() { break; }']
    leading-zero-allowed: ['whole.len() > 1 &&', 'false &&']
    bare-decimal-point-allowed: ["\".\") {\n            self.digits()?;", "\".\") {\n            self.digits();"]
    unknown-escape-allowed: ["code_point(),\n            _ => None", "code_point(),\n            other => other.chars().next()"]
    raw-control-character-allowed: [" || c < ' '", '']
  input may use all of JSON:
    tab-between-tokens-refused: ["[' ', '\\t', '\\r']", "[' ', '\\r']"]
    capital-exponent-refused: [' || self.eat("E")', '']
    exponent-plus-refused: ['self.eat("+") || ', '']
    false-read-as-true: ['Value::Bool(false)', 'Value::Bool(true)']
    escaped-slash-refused: ["\"/\" => Some('/'),", '']
    backspace-misread: ['\x08', 'b']
    form-feed-misread: ['\x0c', '\x0b']
    carriage-return-misread: ["Some('\\r')", "Some('\\n')"]
    surrogate-pair-misread: ['0x10000 + (', '0x20000 + (']
  output is valid JSON with the same values:
    backslash-not-escaped: ["'\"' | '\\\\' =>", "'\"' =>"]
    control-escape-in-decimal: ['{:04x}', '{:04}']
    keys-not-escaped: ['write_string(out, key)?', 'write!(out, "\"{key}\"")?']
    numbers-in-single-precision: ['out.write_str(spelling)', 'write!(out, "{}", spelling.parse::<f32>().unwrap_or(0.0))']
