//! Merge records that share an id. See SPEC.md.

mod json;
mod merge;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::{env, fs};

use merge::{is_date, Group, Record};

/// Split the arguments into the earliest date to keep and the files.
fn parse_args(args: &[String]) -> Option<(&str, &[String])> {
    let (since, files) = match args {
        [flag, date, files @ ..] if flag == "--since" && is_date(date) => (date.as_str(), files),
        [flag, ..] if flag == "--since" => return None,
        files => ("", files),
    };
    (!files.is_empty()).then_some((since, files))
}

fn run(since: &str, files: &[String]) -> Result<(), Box<dyn Error>> {
    let mut groups: BTreeMap<String, Group> = BTreeMap::new();
    for path in files {
        let text = fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let Some(json::Value::Object(fields)) = json::parse(line) else {
                return Err(format!("{path}: not a JSON object: {line}").into());
            };
            if let Some(record) = Record::new(fields).filter(|new| new.date.as_str() >= since) {
                groups.entry(record.id.clone()).or_default().add(record);
            }
        }
    }
    let mut out = BufWriter::new(io::stdout().lock());
    for merged in groups.into_values().filter_map(Group::finish) {
        writeln!(out, "{merged}")?;
    }
    Ok(out.flush()?)
}

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    let Some((since, files)) = parse_args(&args) else {
        eprintln!("usage: dedup [--since YYYY-MM-DD] FILE...");
        return ExitCode::from(2);
    };
    if let Err(error) = run(since, files) {
        eprintln!("dedup: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
