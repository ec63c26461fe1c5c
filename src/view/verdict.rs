//! A run's verdict on the terminal.

use std::path::Path;

use super::detail::Detail;
use super::facts::Facts;
use super::headline::Headline;
use super::next_steps::next_steps;
use super::paint::Tone;
use super::screen::Screen;
use super::{ending, narrative, paths};
use crate::model::agent_message::{MANUAL_STEPS, Section};
use crate::model::claim;
use crate::model::flow::FlowState;
use crate::model::outcome::Ending;
use crate::model::state::State;

const STARS: &str = "★ ★ ★";
/// The verdict and what follows it fit a terminal of the usual height.
const MAX_ROWS: usize = 24;
/// A blank line and the shell's prompt.
const ROWS_AFTER_FACTS: usize = 2;

/// Prints a whole run for `show`: the task, the timeline, the agent's account, and then the verdict.
pub fn show_run(screen: &Screen, state: &State, here: &Path) {
    screen.paragraph((Tone::Detail, &format!("{}  ", state.header.id)), Tone::Strong, &state.header.title());
    screen.blank();
    for step in narrative::timeline(state) {
        screen.line(&[(Tone::Active, &step.title)]);
        for note in &step.notes {
            screen.paragraph((Tone::Plain, "  "), Tone::Plain, note);
        }
    }
    if state.has_succeeded() {
        for section in claim::closing_account(state) {
            screen.blank();
            screen.line(&[(Tone::Active, section.heading)]);
            screen.paragraph((Tone::Plain, "  "), Tone::Plain, &section.text);
        }
    }
    show_headline(screen, state, Detail::Normal);
    facts(screen, state, here, None).show(screen);
    screen.blank();
}

/// Prints the verdict, its evidence, and the commands to run next.
///
/// The verdict stays in sight on a terminal: the facts for which there is no room below it are printed above it.
pub fn show_verdict(screen: &Screen, state: &State, here: &Path, detail: Detail) {
    let account = if state.has_succeeded() { claim::closing_account(state) } else { Vec::new() };
    let manual_steps = account.into_iter().find(|section| section.heading == MANUAL_STEPS);
    let mut facts = facts(screen, state, here, manual_steps);
    facts.shorten_lists();
    if let Some(rows) = screen.rows() {
        let headline_rows = screen.rows_taken_by(|draft| show_headline(draft, state, detail));
        let room = rows.min(MAX_ROWS).saturating_sub(headline_rows + ROWS_AFTER_FACTS);
        screen.blank();
        facts.split_off_beyond(room, screen).show(screen);
    }
    show_headline(screen, state, detail);
    facts.show(screen);
    screen.blank();
}

fn show_headline(screen: &Screen, state: &State, detail: Detail) {
    let headline = Headline::of(state);
    screen.blank();
    let is_green_fix = headline.tone == Tone::Good && agent_made_proven_fix(state);
    if is_green_fix && screen.is_live() && detail != Detail::Quiet {
        screen.line(&[(headline.tone, &format!("{STARS} {} {STARS}", headline.words))]);
    } else {
        screen.line(&[(headline.tone, headline.mark()), (headline.tone, &headline.words)]);
    }
    if is_green_fix {
        screen.line(&[(headline.tone, &format!("  Bug fixed in {} iteration(s)!", state.iterations()))]);
    }
    screen.blank();
}

fn agent_made_proven_fix(state: &State) -> bool {
    state.ending.as_ref().is_some_and(Ending::is_proved) && !matches!(state.flow, FlowState::Verify(_))
}

fn facts(screen: &Screen, state: &State, here: &Path, manual_steps: Option<Section>) -> Facts {
    let mut facts = ending::facts(state);
    if let Some(Section { heading, text }) = manual_steps {
        facts.essential(heading, text);
    }
    if let Some(sweep) = state.flow.sweep() {
        for finding in sweep.open() {
            facts.text("Open", finding);
        }
    }
    facts.warnings(&state.all_warnings());
    if state.ending.is_some() {
        let summary = state.header.summary_path();
        let from_here = paths::relative(&summary, here);
        match summary.strip_prefix(&state.header.dir) {
            Ok(in_project) if !screen.fits(&from_here) => {
                facts.text("Summary", format!("{}, in the project", in_project.display()));
            }
            _ => facts.unwrapped("Summary", from_here),
        }
    }
    let dir = paths::relative(&state.header.dir, here);
    let dir_to_name = if state.header.dir == here { None } else { Some(dir.as_str()) };
    facts.append(next_steps(state, dir_to_name).all_essential());
    facts
}
