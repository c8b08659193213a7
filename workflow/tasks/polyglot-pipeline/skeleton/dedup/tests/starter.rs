//! Starter tests. SPEC.md has many more rules.

use std::process::{Command, Output};

const SALES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sales.jsonl");

fn dedup(args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_dedup"))
        .args(args)
        .output()
        .expect("dedup starts")
}

/// The lines of a successful run, without spaces.
fn merged(args: &[&str]) -> Vec<String> {
    let output = dedup(args);
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).expect("output is UTF-8");
    text.lines().map(|line| line.replace(' ', "")).collect()
}

#[test]
fn newest_record_wins_and_inherits_from_its_group() {
    let lines = merged(&[SALES]);
    assert_eq!(lines.len(), 2);
    assert!(lines[0].contains(r#""id":"C""#));
    assert!(lines[1].contains(r#""name":"New""#));
    assert!(lines[1].contains(r#""email":"b@example.com""#));
    assert!(lines[1].contains(r#""tags":["gift","web"]"#));
}

#[test]
fn records_before_since_contribute_nothing() {
    let lines = merged(&["--since", "2024-01-15", SALES]);
    assert_eq!(lines.len(), 2);
    assert!(lines[1].contains(r#""email":null"#));
    assert!(lines[1].contains(r#""tags":["gift"]"#));
}

#[test]
fn no_files_is_a_usage_error() {
    assert_eq!(dedup(&[]).status.code(), Some(2));
}
