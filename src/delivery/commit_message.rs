//! The messages of the commits that daveloop makes.

use super::private_text::PrivateText;
use crate::model::agent_message::{self, Section};
use crate::model::evidence::{Evidence, Proof};
use crate::model::github::without_closing_words;
use crate::model::local_paths::{names_scratch_file, without_scratch_files};
use crate::model::outcome::Ending;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::sweep::FindingState;
use crate::model::{claim, text};
use crate::run::recorder::Recorder;
use crate::run::records::local_paths;
use crate::run::retest::Expectations;
use crate::snapshots::CommitMessage;

const WIDTH: usize = 72;

/// Changes of a run that are to become one commit.
pub struct CommitSpec<'a> {
    pub from: &'a Snapshot,
    pub to: &'a Snapshot,
    pub message: DraftMessage,
    /// What must still hold in the commit.
    pub expected: Expectations,
    /// Whether the commit goes on top of the run's earlier commits, as each of a sweep's fixes does.
    pub continues: bool,
}

impl<'a> CommitSpec<'a> {
    /// All of a run's changes.
    pub fn whole(trees: &'a Trees, message: DraftMessage, expected: Expectations) -> Self {
        Self { from: &trees.base, to: &trees.head, message, expected, continues: false }
    }
}

/// A message that has not been cut or wrapped yet. A private text that is split across lines would not be recognised.
pub struct DraftMessage {
    subject: String,
    body: String,
    /// The message for a follow-up's own changes, if the run has had a follow-up.
    of_follow_up: Option<Box<DraftMessage>>,
}

impl DraftMessage {
    /// The message for a commit that goes on top of an earlier commit of the same run.
    pub fn for_later_commit(&self) -> &Self {
        self.of_follow_up.as_deref().unwrap_or(self)
    }

    pub fn to_commit_message(&self, private: &PrivateText) -> CommitMessage {
        let subject = text::headline(&private.hide(&self.subject), WIDTH);
        CommitMessage { subject, body: textwrap::fill(&private.hide(&self.body), WIDTH) }
    }
}

pub fn new(subject: &str, body: &str, recorder: &Recorder) -> DraftMessage {
    DraftMessage { subject: sanitise(subject, recorder), body: sanitise(body, recorder), of_follow_up: None }
}

/// Makes text safe to publish: removes secrets, local paths, keywords that close an issue, and terminal control codes.
fn sanitise(words: &str, recorder: &Recorder) -> String {
    let masked = recorder.secrets.mask(words);
    let words = without_scratch_files(&local_paths(&recorder.state).hide(&text::clean(&masked)));
    without_closing_words(&words).into_owned()
}

/// The message for a commit of all the changes of a run that has ended.
pub fn of_run(recorder: &Recorder) -> DraftMessage {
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

pub fn of_fix(evidence: &Evidence, recorder: &Recorder) -> DraftMessage {
    let mut paragraphs = Vec::new();
    for Section { heading, text } in claim::closing_account(&recorder.state) {
        if ["Root cause", "Fix", "Test change"].contains(&heading) {
            paragraphs.push(format!("{heading}: {text}"));
        }
    }
    let proof = match &evidence.proof {
        Proof::Reproduced(before_and_after) if names_scratch_file(&before_and_after.command) => {
            "Proof: reproduced, by a test that is not committed".into()
        }
        Proof::Verified(before_and_after) | Proof::Reproduced(before_and_after) => {
            format!("Proof: {}, by {}", evidence.proof.level(), before_and_after.command)
        }
        Proof::Unverified { reason } => format!("Not verified: {reason}"),
    };
    paragraphs.push(proof.clone());
    let subject = claim::title(&recorder.state).unwrap_or_else(|| format!("Fix: {}", recorder.shown.header.title()));
    let of_follow_up = recorder.state.follow_up.as_ref().map(|_| {
        let own_subject = agent_message::follow_up_title(recorder.state.last_message());
        Box::new(new(&own_subject.unwrap_or_else(|| format!("Follow up on: {subject}")), &proof, recorder))
    });
    DraftMessage { of_follow_up, ..new(&subject, &paragraphs.join("\n\n"), recorder) }
}
