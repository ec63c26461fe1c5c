//! Reads what claw says of its own health, for `daveloop doctor`.

use serde::Deserialize;

use crate::agent::json::{Field, List};
use crate::agent::probe::{self, Diagnosis, Response};

#[derive(Default, Deserialize)]
#[serde(default)]
struct DoctorReport<'a> {
    #[serde(borrow)]
    checks: List<Check<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Check<'a> {
    #[serde(borrow)]
    id: Field<'a>,
    status: Field<'a>,
    summary: Field<'a>,
    hint: Field<'a>,
    prompt_ready: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SandboxReport<'a> {
    #[serde(borrow)]
    active: Field<'a>,
}

/// claw spreads its name and version over several lines.
pub fn diagnose_version(response: &Response) -> Diagnosis {
    let first_words: Vec<_> = response.output.split_whitespace().take(4).collect();
    probe::version_line(&Response { succeeded: response.succeeded, output: first_words.join(" ") })
}

pub fn diagnose_checks(response: &Response) -> Diagnosis {
    let Some(DoctorReport { checks }) = first_document(&response.output) else {
        return Err("`claw doctor` printed no report; run it to see why".into());
    };
    // A missing key is only a warning to claw.
    if checks.iter().any(|check| check.id.word() == "auth" && !check.prompt_ready.is_true()) {
        return Err("no API key; set ANTHROPIC_API_KEY".into());
    }
    if let Some(failed) = checks.iter().find(|check| check.status.word().starts_with("fail")) {
        let summary = failed.summary.text().unwrap_or_default();
        let hint = failed.hint.text().unwrap_or_default();
        return Err(format!("{summary}; {hint}"));
    }
    Ok("no check failed; an API key is set, but claw does not test it".into())
}

pub fn diagnose_sandbox(response: &Response) -> Diagnosis {
    let report: SandboxReport = first_document(&response.output).unwrap_or_default();
    let state = if report.active.is_true() { "active" } else { "not active" };
    Ok(format!("{state}; either way, commands can write outside the project"))
}

/// The first JSON object in `output`. After a failed check, a second one follows.
fn first_document<'a, T: Deserialize<'a>>(output: &'a str) -> Option<T> {
    let start = output.find('{')?;
    T::deserialize(&mut serde_json::Deserializer::from_str(&output[start..])).ok()
}
