//! Parses the output of claw's own diagnostic commands, for `daveloop doctor`.

use serde::Deserialize;

use crate::agent::json::{Field, List};
use crate::agent::probe::{self, Diagnosis, ProbeResponse};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClawDoctorReport<'a> {
    #[serde(borrow)]
    checks: List<ClawCheck<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClawCheck<'a> {
    #[serde(borrow)]
    id: Field<'a>,
    status: Field<'a>,
    summary: Field<'a>,
    hint: Field<'a>,
    prompt_ready: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClawSandboxReport<'a> {
    #[serde(borrow)]
    active: Field<'a>,
}

/// Reports claw's name and version, which it prints over several lines.
pub fn diagnose_version(response: &ProbeResponse) -> Diagnosis {
    let first_words: Vec<_> = response.output.split_whitespace().take(4).collect();
    probe::version_line(&ProbeResponse { succeeded: response.succeeded, output: first_words.join(" ") })
}

pub fn diagnose_checks(response: &ProbeResponse) -> Diagnosis {
    let Some(ClawDoctorReport { checks }) = first_document(&response.output) else {
        return Err("`claw doctor` printed no report; run it to see why".into());
    };
    // claw reports a missing key only as a warning, so it needs a separate test.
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

pub fn diagnose_sandbox(response: &ProbeResponse) -> Diagnosis {
    let report: ClawSandboxReport = first_document(&response.output).unwrap_or_default();
    let state = if report.active.is_true() { "active" } else { "not active" };
    Ok(format!("{state}; either way, commands can write outside the project"))
}

/// Parses the first JSON object in `output`. claw prints a second one after a failed check.
fn first_document<'a, T: Deserialize<'a>>(output: &'a str) -> Option<T> {
    let start = output.find('{')?;
    T::deserialize(&mut serde_json::Deserializer::from_str(&output[start..])).ok()
}
