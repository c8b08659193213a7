//! Merge records that share an id. See SPEC.md.

use std::process::ExitCode;

fn main() -> ExitCode {
    eprintln!("dedup: not implemented");
    ExitCode::FAILURE
}
