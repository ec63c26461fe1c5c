//! Runs one review: gives the reviewer its turn, reverts its edits, and tests its objection.

use std::path::Path;

use anyhow::Result;

use super::{objections, prompt, reviewer};
use crate::agent::signal::{self, Repro};
use crate::lab::edits::runs_script;
use crate::model::event::{Event, Sink};
use crate::model::evidence::Verdict;
use crate::model::outcome::{Ending, Halt};
use crate::model::review::{Objection, Opinion, UntestedHunks};
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;
use crate::model::turn::{Signal, TurnReply};
use crate::model::{agent_message, text};
use crate::proof::objection::why_untried;
use crate::run::{Run, TurnTaker};
use crate::store::scratch;

/// Longer objections are shortened.
const MAX_OBJECTION_BYTES: usize = 2000;

enum ReviewerConclusion {
    /// An objection, with the failing trial that confirms it.
    Objection(Objection, Trial),
    Other(Opinion),
}

/// Asks the reviewer for an opinion. Returns a refusal if it makes a confirmed objection.
pub async fn ask(run: &mut Run<'_>, hunks: &UntestedHunks) -> Result<Option<Verdict>> {
    let scratch_before = scratch::ScratchListing::of(&scratch::folder_in(run.dir()));
    let prompt = prompt::for_reviewer(run, hunks)?;
    let mut reviewer = reviewer::begin(run)?;
    let turn = reviewer::take_turn(run, &mut reviewer, &prompt).await;
    // The reviewer's edits are reverted even if the turn ends the run.
    let reverted_paths = reviewer::discard_edits(run)?;

    let conclusion = match answer(turn, run)? {
        TurnReply::NoReply { reason } => ReviewerConclusion::Other(Opinion::Failed { reason }),
        TurnReply::Reply(message) => {
            keep_scratch_files(run, &scratch_before, &message);
            evaluate(run, &reviewer, &message, &reverted_paths).await?
        }
    };
    match conclusion {
        ReviewerConclusion::Objection(objection, trial) => {
            run.emit(Event::Reviewed(Opinion::Objected(objection.clone())));
            Ok(Some(objections::refusal(objection, trial)))
        }
        ReviewerConclusion::Other(opinion) => {
            run.emit(Event::Reviewed(opinion));
            Ok(None)
        }
    }
}

/// Saves the scratch files that an objection in `message` may need: those that the reviewer wrote, and older ones that
/// the message names.
fn keep_scratch_files(run: &Run<'_>, before: &scratch::ScratchListing, message: &str) {
    let kept = objections::kept_files(run, run.state().reviews.objections().count());
    let is_named = |file: &Path| file.file_name().is_some_and(|name| message.contains(&*name.to_string_lossy()));
    before.save_new_or_wanted(is_named, &scratch::folder_in(run.dir()), &kept);
    // A `verify` run is never applied, so copy the files to the user's folder, where they can run the reviewer's
    // command.
    if run.dir() != run.header.dir && !run.header.task.makes_changes() {
        scratch::copy(&kept, &scratch::folder_in(&run.header.dir));
    }
}

/// Returns the reviewer's answer. A failed turn counts as no answer, so that it does not cost the run a proved fix.
/// Only an interrupt by the user ends the run.
fn answer(turn: Result<()>, run: &Run<'_>) -> Result<TurnReply> {
    if let Err(error) = turn {
        return match error.downcast_ref() {
            Some(Halt(Ending::Interrupted)) => Err(error),
            _ => Ok(TurnReply::NoReply { reason: format!("{error:#}") }),
        };
    }
    let end = run.state().reviews.under_way.as_ref().and_then(|review| review.reply.as_ref());
    Ok(TurnReply::from_end(end, run.header.settings.timeout))
}

/// Reads the reviewer's message, and tests its objection if it has one. `reverted_paths` lists the files that the
/// reviewer had edited.
async fn evaluate(
    run: &mut Run<'_>,
    reviewer: &TurnTaker,
    message: &str,
    reverted_paths: &[String],
) -> Result<ReviewerConclusion> {
    match signal::reviewers_signal(message) {
        Some(Signal::Objection) => {}
        Some(_) => return Ok(ReviewerConclusion::Other(Opinion::Approved)),
        None => {
            let reason = "the reviewer neither approved nor objected".into();
            return Ok(ReviewerConclusion::Other(Opinion::Failed { reason }));
        }
    }
    let text = text::excerpt(&agent_message::prose(message), MAX_OBJECTION_BYTES).into_owned();
    let Repro::Command(line) = signal::repro(&reviewer.unmasked(message)) else {
        return Ok(ReviewerConclusion::Other(Opinion::Unfounded {
            text,
            reason: "it did not include a command".into(),
            disproved: false,
        }));
    };
    let command = CommandLine::Shell(line.clone());
    let trial = reviewer::run_objection(run, &command).await?;
    if trial.passed() {
        return Ok(ReviewerConclusion::Other(Opinion::Unfounded {
            text,
            reason: "its command passes".into(),
            disproved: true,
        }));
    }
    Ok(match why_untried(&trial, missing_file(&command, run, reverted_paths).as_deref()) {
        Some(reason) => ReviewerConclusion::Other(Opinion::Unfounded { text, reason, disproved: false }),
        None => ReviewerConclusion::Objection(Objection { text, command: line, score: trial.score() }, trial),
    })
}

/// Finds a missing file that the command names: one that the reviewer never wrote, or wrote outside its scratch folder
/// so that it was reverted.
///
/// An existing file that the reviewer edited does not count, because reverting restored the fix's version of it.
fn missing_file(command: &CommandLine, run: &Run<'_>, reverted_paths: &[String]) -> Option<String> {
    for word in &command.words() {
        // pytest names a test as `FILE::NAME`.
        let path = word.split("::").next().unwrap_or(word).trim_start_matches("./");
        let was_reverted = reverted_paths.iter().any(|file| Path::new(file).ends_with(path));
        // Only scripts count. Any other scratch file may be output that is missing because of the bug.
        let is_scratch_script = path.starts_with(".daveloop/scratch/") && runs_script(command, path);
        if (was_reverted || is_scratch_script) && !run.dir().join(path).exists() {
            return Some(path.into());
        }
    }
    None
}
