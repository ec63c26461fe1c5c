//! A run's verdict on the terminal.

use std::path::Path;

use super::ending::{self, Facts};
use super::{Screen, Tone, intro, markdown};
use crate::model::evidence::Proof;
use crate::model::outcome::Ending;
use crate::model::state::State;

/// For `show`: the task, how it went, the agent's account, and then the verdict.
pub fn story(screen: &Screen, state: &State, here: &Path) {
    screen.paragraph((Tone::Detail, &format!("{}  ", state.header.id)), Tone::Strong, &state.header.title());
    screen.blank();
    for (step, notes) in markdown::trail(state) {
        screen.line(&[(Tone::Active, &step)]);
        notes.iter().for_each(|note| screen.paragraph((Tone::Plain, "  "), Tone::Plain, note));
    }
    for (heading, text) in
        markdown::closing_account(state).iter().filter(|_| state.ending.as_ref().is_some_and(Ending::succeeded))
    {
        screen.blank();
        screen.line(&[(Tone::Active, heading)]);
        screen.paragraph((Tone::Plain, "  "), Tone::Plain, text);
    }
    conclusion(screen, state, here);
}

/// The verdict, its evidence, and what to type next.
pub fn conclusion(screen: &Screen, state: &State, here: &Path) {
    let (tone, headline) = ending::headline(state);
    let mark = [(Tone::Good, "✓ "), (Tone::Bad, "✗ ")].iter().find(|it| it.0 == tone).map_or("! ", |it| it.1);
    screen.blank();
    screen.line(&[(tone, mark), (tone, &headline)]);
    if matches!(&state.ending, Some(Ending::Resolved { evidence }) if !matches!(evidence.proof, Proof::Unverified { .. }))
    {
        screen.line(&[(tone, &format!("  Bug fixed in {} iteration(s)!", state.iterations()))]);
    }
    screen.blank();
    let mut facts = ending::facts(state);
    if let Some(sweep) = state.flow.sweep() {
        for finding in sweep.open() {
            facts.text("Open", finding);
        }
    }
    state.warnings.iter().for_each(|warning| facts.text("Warning", warning));
    if state.ending.is_some() {
        facts.code("Summary", intro::relative(&state.header.summary_path(), here));
    }
    let dir = intro::relative(&state.header.dir, here);
    let place = if dir == "." { String::new() } else { format!(" -d {}", shell_words::quote(&dir)) };
    facts.0.extend(ending::next_steps(state, &place).0);
    show_facts(screen, &facts);
    screen.blank();
}

pub fn show_facts(screen: &Screen, facts: &Facts) {
    let width = facts.0.iter().map(|fact| fact.label.len()).max().unwrap_or(0);
    for fact in &facts.0 {
        let (label, tone) =
            (format!("  {:width$}  ", fact.label), if fact.label == "Warning" { Tone::Warning } else { Tone::Plain });
        if fact.is_code && !fact.value.contains('\n') {
            screen.line(&[(Tone::Detail, &label), (tone, &fact.value)]);
        } else {
            screen.paragraph((Tone::Detail, &label), tone, &fact.value);
        }
    }
}
