//! Formats clap's usage errors as one line.

use clap::error::{ContextKind, ErrorKind};

/// The error message and its tips, without the usage that clap prints after them.
pub fn one_line(error: &clap::Error) -> String {
    let rendered = error.to_string();
    let mut kept = Vec::new();
    for line in rendered.lines().map(str::trim) {
        if line.starts_with("Usage:") || line.starts_with("For more") {
            break;
        }
        // clap's tip to put `--` before a value is dropped, because in daveloop `--` starts the check.
        if !line.is_empty() && !line.contains("as a value, use") {
            kept.push(line);
        }
    }
    let message = kept.join(" ").trim_start_matches("error: ").replace(" tip:", ";");
    message + advice(error)
}

fn advice(error: &clap::Error) -> &'static str {
    let is_about_a_word = error.get(ContextKind::InvalidArg).is_some_and(|arg| !arg.to_string().starts_with('-'));
    match error.kind() {
        ErrorKind::ValueValidation => "",
        ErrorKind::UnknownArgument if is_about_a_word => "; put quotes around text that has spaces, or see --help",
        _ => "; see --help",
    }
}
