//! One review: the reviewer's turn, the taking back of its edits, and the trial of what it objects to.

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
use crate::model::turn::{Answer, Signal};
use crate::model::{account, text};
use crate::proof::objection::why_untried;
use crate::run::{Run, TurnTaker};
use crate::store::scratch;

/// In bytes.
const LONGEST_OBJECTION: usize = 2000;

enum Finding {
    /// With the trial that bears it out.
    Objection(Objection, Trial),
    Other(Opinion),
}

/// Returns the refusal, if the reviewer makes an objection that counts.
pub async fn ask(run: &mut Run<'_>, hunks: &UntestedHunks) -> Result<Option<Verdict>> {
    let scratch_before = scratch::Listing::of(&scratch::folder_in(run.dir()));
    let prompt = prompt::for_reviewer(run, hunks)?;
    let mut reviewer = reviewer::begin(run)?;
    let turn = reviewer::take_turn(run, &mut reviewer, &prompt).await;
    // The tree is tidied even if the turn ends the run.
    let taken_back = reviewer::discard_edits(run)?;

    let finding = match answer(turn, run)? {
        Answer::Nothing { reason } => Finding::Other(Opinion::Failed { reason }),
        Answer::Reply(message) => {
            keep_scratch_files(run, &scratch_before, &message);
            weigh(run, &reviewer, &message, &taken_back).await?
        }
    };
    match finding {
        Finding::Objection(objection, trial) => {
            run.emit(Event::Reviewed(Opinion::Objected(objection.clone())));
            Ok(Some(objections::refusal(objection, trial)))
        }
        Finding::Other(opinion) => {
            run.emit(Event::Reviewed(opinion));
            Ok(None)
        }
    }
}

/// Keeps what an objection in `message` would rest on: the reviewer's own files, and older ones that it names.
fn keep_scratch_files(run: &Run<'_>, before: &scratch::Listing, message: &str) {
    let kept = objections::kept_files(run, run.state().reviews.objections().count());
    let is_named = |file: &Path| file.file_name().is_some_and(|name| message.contains(&*name.to_string_lossy()));
    before.keep_what_is_new_or(is_named, &scratch::folder_in(run.dir()), &kept);
    // No `apply` follows a `verify`, and the user will want to run the reviewer's command.
    if run.dir() != run.header.dir && !run.header.task.makes_changes() {
        scratch::carry(&kept, &scratch::folder_in(&run.header.dir));
    }
}

/// A fix that is proved does not fall with its reviewer. Only the user's own interrupt ends the run here.
fn answer(turn: Result<()>, run: &Run<'_>) -> Result<Answer> {
    if let Err(error) = turn {
        return match error.downcast_ref() {
            Some(Halt(Ending::Interrupted)) => Err(error),
            _ => Ok(Answer::Nothing { reason: format!("{error:#}") }),
        };
    }
    let end = run.state().reviews.under_way.as_ref().and_then(|review| review.reply.as_ref());
    Ok(Answer::at(end, run.header.settings.timeout))
}

/// `taken_back` are the files that the reviewer had edited.
async fn weigh(run: &mut Run<'_>, reviewer: &TurnTaker, message: &str, taken_back: &[String]) -> Result<Finding> {
    match signal::reviewers_signal(message) {
        Some(Signal::Objection) => {}
        Some(_) => return Ok(Finding::Other(Opinion::Approved)),
        None => {
            let reason = "the reviewer neither approved nor objected".into();
            return Ok(Finding::Other(Opinion::Failed { reason }));
        }
    }
    let text = text::excerpt(&account::prose(message), LONGEST_OBJECTION).into_owned();
    let Repro::Command(line) = signal::repro(&reviewer.unmasked(message)) else {
        return Ok(Finding::Other(Opinion::Unfounded {
            text,
            reason: "it did not include a command".into(),
            disproved: false,
        }));
    };
    let command = CommandLine::Shell(line.clone());
    let trial = reviewer::run_objection(run, &command).await?;
    if trial.passed() {
        return Ok(Finding::Other(Opinion::Unfounded { text, reason: "its command passes".into(), disproved: true }));
    }
    Ok(match why_untried(&trial, lost_file(&command, run, taken_back).as_deref()) {
        Some(reason) => Finding::Other(Opinion::Unfounded { text, reason, disproved: false }),
        None => Finding::Objection(Objection { text, command: line, score: trial.score() }, trial),
    })
}

/// A file that the command names, and that the reviewer either never wrote or wrote outside its scratch folder.
///
/// An old file that it has edited is no such loss, since it is back as the fix has it.
fn lost_file(command: &CommandLine, run: &Run<'_>, taken_back: &[String]) -> Option<String> {
    for word in &command.words() {
        // pytest names a test as `FILE::NAME`.
        let path = word.split("::").next().unwrap_or(word).trim_start_matches("./");
        let was_taken_back = taken_back.iter().any(|file| Path::new(file).ends_with(path));
        // Any other file in the scratch folder may be one that the command would have written, but for the bug.
        let is_scratch_script = path.starts_with(".daveloop/scratch/") && runs_script(command, path);
        if (was_taken_back || is_scratch_script) && !run.dir().join(path).exists() {
            return Some(path.into());
        }
    }
    None
}
