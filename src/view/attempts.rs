//! Shows a run's attempts: a live line for each running attempt, and the result of each finished one.

use std::collections::BTreeMap;
use std::time::Instant;

use super::facts::Facts;
use super::paint::{StyledRow, Tone, fit, spinner};
use super::screen::Screen;
use super::spend::{Spend, estimate_after};
use super::status::brief_action;
use crate::model::attempts::{AttemptReport, Attempts, SourceAttempt};
use crate::model::event::Event;
use crate::model::evidence::{DoubtRules, Verdict};
use crate::model::outcome::Ending;
use crate::model::snapshot::diffstat;
use crate::model::state::State;
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::model::units::{Count, Span};

const MAX_AGENT_WIDTH: usize = 24;
const MAX_REASON_WIDTH: usize = 200;

pub struct AttemptLines {
    screen: Screen,
    /// The running attempts, by number.
    lines: BTreeMap<u32, AttemptLine>,
}

#[derive(Clone)]
struct AttemptLine {
    agent: String,
    iteration: u32,
    action: String,
    /// What the attempt's running turn may have cost so far, in dollars.
    turn_estimate: f64,
}

impl AttemptLines {
    pub fn new(screen: Screen) -> Self {
        Self { screen, lines: BTreeMap::new() }
    }

    /// Shows that an attempt has started or ended. `started` is the current time minus the run's elapsed time.
    pub fn show_report(&mut self, report: &AttemptReport, run: &State, started: Instant) {
        let number = report.number;
        match &report.ending {
            None if self.lines.contains_key(&number) => {}
            None => {
                let line = AttemptLine {
                    agent: report.agent.clone(),
                    iteration: report.iterations,
                    action: "starting".into(),
                    turn_estimate: 0.0,
                };
                self.lines.insert(number, line);
            }
            // The attempt ended before the run was resumed.
            Some(_) if !self.lines.contains_key(&number) => return,
            Some(ending) => {
                self.lines.remove(&number);
                let (mark, tone) = match ending.evidence() {
                    Some(evidence) if evidence.doubts(DoubtRules::of(run.settings())).is_empty() => ('✓', Tone::Good),
                    Some(_) => ('!', Tone::Warning),
                    None => ('·', Tone::Plain),
                };
                self.screen.remark(mark, tone, &format!("Attempt {number}: {}", describe(report)));
            }
        }
        self.draw(run, started);
    }

    pub fn show_event(&mut self, source: SourceAttempt, event: &Event, run: &State, started: Instant) {
        if let Some(words) = permanent_line(event) {
            self.screen.remark('·', Tone::Plain, &format!("Attempt {}: {words}", source.attempt));
        }
        let (action, estimate) = (brief_action(event, source.role), estimate_after(event));
        if let Some(line) = self.lines.get_mut(&source.attempt)
            && (action.is_some() || estimate.is_some())
        {
            line.iteration = source.iteration;
            line.action = action.unwrap_or(std::mem::take(&mut line.action));
            line.turn_estimate = estimate.unwrap_or(line.turn_estimate);
            self.draw(run, started);
        }
    }

    fn draw(&self, run: &State, started: Instant) {
        if !self.screen.is_live() {
            return;
        }
        let lines = self.lines.clone();
        let spend = Spend::of(run).with_running_turns(lines.values().map(|line| line.turn_estimate).sum());
        let Count(max_iterations) = run.settings().max_iterations;
        self.screen.show_footer(move || rows(&lines, max_iterations, spend, started));
    }
}

fn rows(lines: &BTreeMap<u32, AttemptLine>, max_iterations: u32, spend: Spend, started: Instant) -> Vec<StyledRow> {
    let elapsed = started.elapsed();
    let agent_width = lines.values().map(|line| line.agent.len()).max().unwrap_or(0).min(MAX_AGENT_WIDTH);
    let mut rows = vec![StyledRow::default()];
    for (number, AttemptLine { agent, iteration, action, .. }) in lines {
        let row = StyledRow::new(Tone::Active, spinner(elapsed))
            .with(Tone::Strong, format!("Attempt {number}  "))
            .with(Tone::Plain, fit(agent, agent_width))
            .with(Tone::Detail, format!("  {iteration}/{max_iterations} · {action}"));
        rows.push(row);
    }
    rows.push(StyledRow::new(Tone::Detail, format!("  {} · {spend}", Span::seconds(elapsed.as_secs()))));
    rows
}

/// The permanent line to print for an important event. Other events appear only in the attempt's logs.
fn permanent_line(event: &Event) -> Option<String> {
    match event {
        Event::Judged(Verdict::Refused { refusal, .. }) => Some(format!("claim refused: {refusal}.")),
        Event::TurnEnded(TurnEnd::Crashed { message }) => Some(message.clone()),
        Event::TurnEnded(TurnEnd::TimedOut) => Some("the turn timed out.".into()),
        Event::Waiting { reason, .. } => Some(format!("waiting: {reason}")),
        _ => None,
    }
}

/// Summarises an attempt, such as "resolved, verified; claude; 2 iterations, $0.30; 1 file, +1 -1".
fn describe(report: &AttemptReport) -> String {
    let mut words = match &report.ending {
        Some(Ending::Resolved { evidence }) => format!("resolved, {}", evidence.proof.level()),
        Some(Ending::Superseded) => "stopped because another attempt's fix was proved".into(),
        Some(ending) => match ending.reason() {
            Some(reason) => format!("{} ({})", ending.outcome(), text::headline(reason, MAX_REASON_WIDTH)),
            None => ending.outcome().to_string(),
        },
        None => "not finished".into(),
    };
    words += &format!("; {}; {}", report.agent, text::count(report.iterations, "iteration"));
    if let Some(dollars) = report.cost_usd {
        words += &format!(", {}", Spend::in_dollars(dollars, report.cost_is_partial));
    }
    if !report.files.is_empty() {
        words += &format!("; {}", diffstat(&report.files));
    }
    words
}

pub fn add_attempts(facts: &mut Facts, attempts: &Attempts) {
    for report in &attempts.reports {
        facts.detail("Attempt", format!("{}: {}", report.number, describe(report)));
    }
    if let Some(choice) = &attempts.choice {
        match &choice.reason {
            Some(reason) => facts.text("Winner", format!("attempt {}, because {reason}", choice.number)),
            None => facts.text("Winner", format!("none; the result above is from attempt {}", choice.number)),
        }
    }
}
