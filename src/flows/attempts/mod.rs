//! `--attempts N`: makes independent attempts at one bug in parallel, and chooses one by its evidence.
//!
//! The parent run measures the tests and bisects once, in a private copy, and takes no turn itself. Each attempt is a
//! debug loop in its own copy (`side_by_side.rs`). Each fix is then run against the other attempts' tests
//! (`selection.rs`).

mod relay;
mod selection;
mod side_by_side;

use anyhow::{Context, Result};

use super::bisect;
use super::fix;
use crate::model::attempts::Choice;
use crate::model::event::{Event, Sink};
use crate::model::evidence::Evidence;
use crate::model::outcome::{Ending, Halt};
use crate::model::state::State;
use crate::model::turn::Turn;
use crate::proof::{Claimant, EarlierRefusals, Rules, accept_unless_in_doubt, ranking};
use crate::run::{Run, labs};
use crate::store::scratch;

pub async fn attempts(run: &mut Run<'_>) -> Ending {
    work(run).await.unwrap_or_else(Ending::from)
}

async fn work(run: &mut Run<'_>) -> Result<Ending> {
    run.begin()?;
    fix::prepare(run).await?;
    if fix::has_nothing_to_fix(run.state()) {
        return Ok(Ending::NothingToFix);
    }
    if bisect::is_due(run.state()) {
        bisect::bisect(run).await?;
    }
    let ended = side_by_side::run_attempts(run)?;
    if let Some(choice) = earlier_choice(run.state()).cloned() {
        return end_follow_up(run, &ended, choice).await;
    }
    // Only an interrupt skips the choice. If a limit was reached, a fix that was proved before it still wins.
    if let Err(Halt(Ending::Interrupted)) = run.stop.check() {
        return Ok(Ending::Interrupted);
    }

    if let Some(winner) = selection::choose_winner(run, &ended, None).await? {
        adopt_fix(run, winner.attempt)?;
        let ending = adopt_attempt(run, winner.attempt, Some(winner.reason.clone()));
        return Ok(with_other_attempts_tests(ending, winner, run.state()));
    }
    let endings: Vec<_> = ended.iter().map(ending_of).collect();
    let most_informative = ranking::most_actionable(&endings).context("there was no attempt")?;
    let attempt = &ended[most_informative];
    if attempt.awaits_log() {
        adopt_fix(run, attempt)?;
    }
    Ok(adopt_attempt(run, attempt, None))
}

/// The attempt that had won before the run's follow-up. `None` if the run is not a follow-up.
fn earlier_choice(run: &State) -> Option<&Choice> {
    run.follow_up.as_ref()?.before.attempts()?.choice.as_ref()
}

/// Adopts what the winner has made of a follow-up. It stays the winner, but has to face the others' tests again.
async fn end_follow_up(run: &mut Run<'_>, attempts: &[State], choice: Choice) -> Result<Ending> {
    let is_winner = |attempt: &&State| attempt.header.attempt == Some(choice.number);
    let attempt = attempts.iter().find(is_winner).context("the winning attempt has no records")?;
    let tested = selection::choose_winner(run, attempts, Some(attempt)).await;
    adopt_fix(run, attempt)?;
    let ending = adopt_attempt(run, attempt, choice.reason);
    Ok(match tested? {
        Some(winner) => with_other_attempts_tests(ending, winner, run.state()),
        None => ending,
    })
}

/// Records in the winner's evidence which attempts' tests it has not passed, and applies `--require-proof` again.
fn with_other_attempts_tests(ending: Ending, winner: selection::WinningAttempt<'_>, run: &State) -> Ending {
    let Ending::Resolved { evidence } = ending else { return ending };
    let evidence =
        Evidence { fails_tests_of: winner.fails_tests_of, untested_against: winner.untested_against, ..*evidence };
    let claimant = Claimant::Agent(EarlierRefusals::of(run.turns.iter().filter_map(Turn::refusal)));
    let rules = Rules::of(run.settings());
    let rules = if run.settings().review { rules.after_review() } else { rules };
    Ending::from(accept_unless_in_doubt(evidence, claimant, rules))
}

fn ending_of(attempt: &State) -> Ending {
    attempt.ending.clone().unwrap_or(Ending::Interrupted)
}

/// Adopts the attempt's turns, reviews, warnings and ending as the run's own. `reason` says why it won, if it did.
fn adopt_attempt(run: &mut Run<'_>, attempt: &State, reason: Option<String>) -> Ending {
    for warning in &attempt.warnings {
        if !run.state().warnings.contains(warning) {
            run.warn(warning.clone());
        }
    }
    for text in attempt.reviews.notes.iter().cloned() {
        run.emit(Event::ReviewerNoted { text });
    }
    run.emit(Event::Chosen(Box::new(Choice {
        number: attempt.header.attempt_number(),
        reason,
        model: attempt.model.clone(),
        turns: attempt.turns.clone(),
        reviews: attempt.reviews.past.clone(),
    })));
    ending_of(attempt)
}

/// Makes the winner's changes the run's, with its scratch files.
fn adopt_fix(run: &mut Run<'_>, winner: &State) -> Result<()> {
    let project = &run.session.project;
    let winners_scratch = labs::kept_scratch_files(project, &winner.header);
    scratch::replace(&winners_scratch, &scratch::folder_in(run.dir()));
    scratch::replace(&winners_scratch, &labs::kept_scratch_files(project, &run.header));
    let mut trees = winner.latest_trees().cloned().context("the winner has no snapshots")?;
    // A winner whose follow-up could not even start has no mark for it.
    trees.mark = trees.mark.or_else(|| run.trees()?.mark.clone());
    run.changes().freeze(trees)
}
