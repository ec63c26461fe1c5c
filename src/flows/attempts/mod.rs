//! `--attempts N`: independent tries at one bug, side by side, of which the evidence chooses one.
//!
//! The run measures the check and bisects once, in a private copy, and takes no turn itself. Each attempt is a debug
//! loop in a copy of its own (`side_by_side.rs`). Their fixes then meet each other's tests (`contest.rs`).

mod contest;
mod relay;
mod side_by_side;

use anyhow::{Context, Result};

use super::bisect;
use super::fix;
use crate::delivery::apply::{self, Applying};
use crate::delivery::branch::Piece;
use crate::delivery::commit_message;
use crate::model::attempts::Choice;
use crate::model::event::{Event, Sink};
use crate::model::evidence::Evidence;
use crate::model::outcome::{Ending, Halt};
use crate::model::state::State;
use crate::model::text;
use crate::proof::ranking;
use crate::run::recovery::recover;
use crate::run::{Run, commit_in};
use crate::store::lock::{self, Reach, TreeLock};
use crate::store::scratch;

pub async fn attempts(run: &mut Run<'_>) -> Ending {
    let ending = work(run).await.unwrap_or_else(Ending::from);
    fix::commit_if_asked(run, &ending).await;
    if let Some(evidence) = ending.evidence()
        && !run.header.settings.isolate
        && let Err(error) = apply_winner(run, evidence).await
    {
        run.warn(format!("The winner's fix is not in your folder, and waits for `daveloop apply`: {error:#}"));
    }
    ending
}

async fn work(run: &mut Run<'_>) -> Result<Ending> {
    run.begin()?;
    fix::take_stock(run).await?;
    if fix::has_nothing_to_fix(run.state()) {
        return Ok(Ending::NothingToFix);
    }
    if bisect::is_due(run.state()) {
        bisect::bisect(run).await?;
    }
    let ended = side_by_side::carry_out(run)?;
    // After a limit, a fix that is proved by then still wins.
    if let Err(Halt(Ending::Interrupted)) = run.stop.check() {
        return Ok(Ending::Interrupted);
    }

    if let Some(contest::Won { attempt, reason }) = contest::hold(run, &ended).await? {
        adopt_fix(run, attempt)?;
        return Ok(choose(run, attempt, Some(reason)));
    }
    let endings: Vec<_> = ended.iter().map(ending_of).collect();
    let telling = ranking::most_telling(&endings).context("there was no attempt")?;
    Ok(choose(run, &ended[telling], None))
}

fn ending_of(attempt: &State) -> Ending {
    attempt.ending.clone().unwrap_or(Ending::Interrupted)
}

/// Makes the attempt's story and its ending the run's. `reason` is why it won, if it did.
fn choose(run: &mut Run<'_>, attempt: &State, reason: Option<String>) -> Ending {
    run.emit(Event::Chosen(Box::new(Choice {
        number: attempt.header.attempt_number(),
        reason,
        model: attempt.model.clone(),
        turns: attempt.turns.clone(),
        reviews: attempt.reviews.past.clone(),
    })));
    ending_of(attempt)
}

/// Makes the winner's changes the run's, with its scratch files and its warnings.
fn adopt_fix(run: &mut Run<'_>, winner: &State) -> Result<()> {
    let home = &run.session.project.home;
    let winners_scratch = scratch::kept_in(&home.run_dir(&winner.header.id));
    scratch::replace(&winners_scratch, &scratch::folder_in(&run.dir));
    scratch::replace(&winners_scratch, &scratch::kept_in(&home.run_dir(&run.header.id)));
    for warning in &winner.warnings {
        if !run.state().warnings.contains(warning) {
            run.warn(warning.clone());
        }
    }
    let trees = winner.trees.clone().context("the winner has no snapshots")?;
    run.changes.freeze(trees, &mut run.recorder)
}

/// Only now is the user's folder written to, and only now is its lock taken.
async fn apply_winner(run: &mut Run<'_>, evidence: &Evidence) -> Result<()> {
    let project = &run.session.project;
    let Some(trees) = run.state().trees.clone() else { return Ok(()) };
    if run.state().files.is_empty() {
        return Ok(());
    }
    let lock = TreeLock::take(&project.home, Reach::RecordsAndFiles)?;
    let mut notices = recover(project, &lock)?;
    let applying = apply::merge(project, &mut run.recorder, &mut notices)?;
    for notice in notices {
        run.warn(notice);
    }
    if let Applying::Refused(files) = applying {
        anyhow::bail!("your edits overlap it in {}", text::list(&files, 10));
    }
    if run.header.settings.commit {
        // A commit that a crash cuts short is finished for the run that is at work in the folder.
        lock::set_active_run(&project.home, &run.header.id)?;
        let piece = Piece::whole(&trees, commit_message::of_fix(evidence, &run.recorder));
        commit_in(&project.checkout_for(&run.header), &piece, &mut run.recorder).await;
    }
    Ok(())
}
