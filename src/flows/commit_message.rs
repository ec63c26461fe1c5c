//! The messages of the commits that daveloop makes.

use super::claim;
use super::recorder::Recorder;
use crate::model::account::{self, Section};
use crate::model::evidence::{Evidence, Proof};
use crate::model::outcome::Ending;
use crate::model::sweep::FindingState;
use crate::model::text;
use crate::snapshots::CommitMessage;

const WIDTH: usize = 72;

/// With secrets masked, and nothing in it that a terminal would act on.
pub fn new(subject: &str, body: &str, recorder: &Recorder) -> CommitMessage {
    CommitMessage {
        subject: text::headline(&recorder.secrets.mask(subject), WIDTH),
        body: text::clean(&recorder.secrets.mask(body)).into_owned(),
    }
}

/// For all that a run which has ended has changed.
pub fn of_run(recorder: &Recorder) -> CommitMessage {
    let state = &recorder.state;
    if let Some(sweep) = state.flow.sweep() {
        let mut fixed = Vec::new();
        for finding in &sweep.findings {
            if matches!(finding.state, FindingState::Reproduced { .. } | FindingState::Unverified) {
                fixed.push(format!("- {finding}"));
            }
        }
        return new("Fix what a sweep found", &fixed.join("\n"), recorder);
    }
    match &state.ending {
        Some(Ending::Resolved { evidence }) => of_fix(evidence, recorder),
        _ => new(&format!("Unfinished: {}", recorder.shown.header.title()), "The run did not resolve this.", recorder),
    }
}

pub fn of_fix(evidence: &Evidence, recorder: &Recorder) -> CommitMessage {
    let mut paragraphs = Vec::new();
    for Section { heading, text } in account::sections(recorder.state.last_message()) {
        if ["Root cause", "Fix", "Test change"].contains(&heading) {
            paragraphs.push(format!("{heading}: {text}"));
        }
    }
    paragraphs.push(match &evidence.proof {
        Proof::Verified(contrast) | Proof::Reproduced(contrast) => {
            format!("Proof: {}, by {}", evidence.proof.level(), contrast.command)
        }
        Proof::Unverified { reason } => format!("Not verified: {reason}"),
    });
    let subject = claim::title(&recorder.state).unwrap_or_else(|| format!("Fix: {}", recorder.shown.header.title()));
    // Masked first, since a secret that is wrapped would no longer be recognised.
    let body = textwrap::fill(&recorder.secrets.mask(&paragraphs.join("\n\n")), WIDTH);
    new(&subject, &body, recorder)
}
