//! Runs one review: gives the reviewer its turn, and tests its objection.

use std::path::Path;

use anyhow::Result;

use super::objections::{self, KeptFiles};
use super::workplace::ReviewWorkplace;
use crate::agent::Access;
use crate::agent::signal::{self, Repro};
use crate::checkout::Author;
use crate::lab::edits::runs_script;
use crate::model::event::{Event, Sink};
use crate::model::evidence::Verdict;
use crate::model::experiment::ExpectedResult;
use crate::model::outcome::{Ending, Halt};
use crate::model::review::{Objection, Opinion};
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;
use crate::model::turn::{Signal, TurnReply};
use crate::model::{agent_message, text};
use crate::proof::objection::why_untried;
use crate::run::{Run, TurnSetup};
use crate::store::scratch::{self, ScratchListing};

/// Longer objections and notes are shortened.
const MAX_OBJECTION_BYTES: usize = 2000;
const MAX_NOTE_WIDTH: usize = 600;
const MAX_NOTES: usize = 5;

/// What the reviewer has said.
enum ReviewerAnswer {
    /// An objection whose command has not been run yet. `tests` are its files outside the scratch folder.
    Objection {
        text: String,
        command: String,
        tests: Vec<String>,
    },
    Other(Opinion),
}

/// Gives the reviewer its turn in `workplace`, and closes that. Returns a refusal if it makes a confirmed objection.
/// `test` passed when the claim was judged.
pub async fn ask(
    run: &mut Run<'_>,
    mut workplace: ReviewWorkplace,
    prompt: &str,
    test: Option<&ExpectedResult>,
) -> Result<Option<Verdict>> {
    let kept = KeptFiles::of(run, run.state().reviews.objections().count());
    let answer = take_turn(run, &mut workplace, prompt, &kept).await;
    workplace.close();
    let (text, command, tests) = match answer? {
        ReviewerAnswer::Objection { text, command, tests } => (text, command, tests),
        ReviewerAnswer::Other(opinion) => {
            run.emit(Event::Reviewed(opinion));
            return Ok(None);
        }
    };
    // A `verify` run is never applied, so its copy's scratch files would not reach the user.
    if !run.header.task.makes_changes() {
        kept.show_in(&run.header.dir, &tests)?;
    }
    let trial = objections::try_command(run, &kept, &command, &tests, test).await?;
    if let Some(opinion) = unfounded(&text, &command, &trial, run) {
        run.emit(Event::Reviewed(opinion));
        return Ok(None);
    }
    let objection = Objection { text, command, score: trial.score(), files: tests };
    run.emit(Event::Reviewed(Opinion::Objected(objection.clone())));
    Ok(Some(objections::refusal(objection, trial)))
}

/// Takes the reviewer's turn, in a conversation of its own. If it objects, its files are saved in `kept`.
async fn take_turn(
    run: &mut Run<'_>,
    workplace: &mut ReviewWorkplace,
    prompt: &str,
    kept: &KeptFiles,
) -> Result<ReviewerAnswer> {
    let settings = run.header.settings.for_reviewer();
    let mut reviewer = run.new_agent(&settings, workplace.copy())?;
    let in_copy = workplace.copy().is_some();
    // All events from here until `Reviewed` count as the reviewer's.
    run.emit(Event::ReviewStarted { reviewer: settings.with_model(reviewer.agent_name()), in_copy });
    // The default cost cap must apply to a reviewer that is billed by usage, even if the fixer has a subscription.
    if let Some(payer) = reviewer.payer() {
        run.emit(Event::Connected { conversation: None, model: None, payer: Some(payer) });
    }
    let dir = workplace.dir(run).to_owned();
    let scratch_folder = scratch::folder_in(&dir);
    let scratch_before = ScratchListing::of(&scratch_folder);
    let editor = if in_copy { Author::User } else { Author::Run };
    let setup = TurnSetup { editor, ..TurnSetup::once(dir, Access::Edit) };
    let turn = run.turn_with_agent(&mut reviewer, &setup, prompt).await;
    workplace.after_turn(run).await?;
    let message = match reply(turn, run)? {
        TurnReply::Reply(message) => message,
        TurnReply::NoReply { reason } => return Ok(ReviewerAnswer::Other(Opinion::Failed { reason })),
    };

    for note in agent_message::notes(&message).iter().take(MAX_NOTES) {
        run.emit(Event::ReviewerNoted { text: text::headline(note, MAX_NOTE_WIDTH) });
    }
    let mut answer = read_answer(&message, &reviewer.unmasked(&message));
    if let ReviewerAnswer::Objection { command, tests, .. } = &mut answer {
        // The objection may need the reviewer's own scratch files, and older ones that its message names.
        let is_named = |file: &Path| file.file_name().is_some_and(|name| message.contains(&*name.to_string_lossy()));
        scratch_before.save_new_or_wanted(is_named, &scratch_folder, &kept.scratch);
        if let ReviewWorkplace::OwnCopy(copy) = workplace {
            *tests = kept.keep_tests(copy, run, command)?;
            let copy_root = copy.checkout().root().to_string_lossy();
            *command = command.replace(&*copy_root, &run.session.project.root.to_string_lossy());
        }
    }
    Ok(answer)
}

/// Returns the reviewer's reply. A failed turn counts as no reply, so that it does not cost the run a proved fix.
/// Only an interrupt by the user ends the run.
fn reply(turn: Result<()>, run: &Run<'_>) -> Result<TurnReply> {
    if let Err(error) = turn {
        return match error.downcast_ref() {
            Some(Halt(Ending::Interrupted)) => Err(error),
            _ => Ok(TurnReply::NoReply { reason: format!("{error:#}") }),
        };
    }
    let end = run.state().reviews.under_way.as_ref().and_then(|review| review.reply.as_ref());
    Ok(TurnReply::from_end(end, run.header.settings.timeout))
}

/// Reads the reviewer's message. Its command is taken from `unmasked`, which has any secrets in it restored.
fn read_answer(message: &str, unmasked: &str) -> ReviewerAnswer {
    let text = text::excerpt(&agent_message::prose(message), MAX_OBJECTION_BYTES).into_owned();
    ReviewerAnswer::Other(match (signal::reviewers_signal(message), signal::repro(unmasked)) {
        (Some(Signal::Objection), Repro::Command(command)) => {
            return ReviewerAnswer::Objection { text, command, tests: Vec::new() };
        }
        (Some(Signal::Objection), _) => {
            Opinion::Unfounded { text, reason: "it did not include a command".into(), disproved: false }
        }
        (Some(_), _) => Opinion::Approved,
        (None, _) => Opinion::Failed { reason: "the reviewer neither approved nor objected".into() },
    })
}

/// The opinion to record if the `trial` of an objection's command does not confirm it.
fn unfounded(text: &str, command: &str, trial: &Trial, run: &Run<'_>) -> Option<Opinion> {
    let (reason, disproved) = match why_untried(trial, missing_script(command, run).as_deref()) {
        Some(reason) => (reason, false),
        None if trial.passed() => ("its command passes".into(), true),
        None => return None,
    };
    Some(Opinion::Unfounded { text: text.into(), reason, disproved })
}

/// Finds a scratch script that the command names, and that the reviewer never wrote.
fn missing_script(command: &str, run: &Run<'_>) -> Option<String> {
    let command = CommandLine::Shell(command.into());
    for word in &command.words() {
        // pytest names a test as `FILE::NAME`.
        let path = word.split("::").next().unwrap_or(word).trim_start_matches("./");
        // Only scripts count. Any other scratch file may be output that is missing because of the bug.
        if path.starts_with(".daveloop/scratch/") && runs_script(&command, path) && !run.dir().join(path).exists() {
            return Some(path.into());
        }
    }
    None
}
