//! A run's attempts: a live line for each, and how they have ended.

use std::collections::BTreeMap;
use std::time::Instant;

use super::facts::Facts;
use super::paint::{Row, Tone, fit, spinner};
use super::screen::Screen;
use super::spend::Spend;
use super::status::brief_action;
use crate::model::attempts::{AttemptReport, Attempts, Source};
use crate::model::event::Event;
use crate::model::evidence::{DoubtRules, Verdict};
use crate::model::outcome::Ending;
use crate::model::snapshot::diffstat;
use crate::model::state::State;
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::model::units::{Count, Span};

const WIDEST_AGENT: usize = 24;
const WIDEST_REASON: usize = 200;

pub struct AttemptLines {
    screen: Screen,
    /// The attempts that are at work, by number.
    lines: BTreeMap<u32, Line>,
}

#[derive(Clone)]
struct Line {
    agent: String,
    iteration: u32,
    action: String,
}

impl AttemptLines {
    pub fn new(screen: Screen) -> Self {
        Self { screen, lines: BTreeMap::new() }
    }

    /// `started` is when the run's clock would have started, had it never been stopped.
    pub fn show_report(&mut self, report: &AttemptReport, run: &State, started: Instant) {
        let number = report.number;
        match &report.ending {
            None if self.lines.contains_key(&number) => {}
            None => {
                let line =
                    Line { agent: report.agent.clone(), iteration: report.iterations, action: "starting".into() };
                self.lines.insert(number, line);
            }
            // It had ended before the run was resumed.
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

    pub fn show_event(&mut self, source: Source, event: &Event, run: &State, started: Instant) {
        if let Some(words) = lasting_words(event) {
            self.screen.remark('·', Tone::Plain, &format!("Attempt {}: {words}", source.attempt));
        }
        if let Some(action) = brief_action(event, source.role)
            && let Some(line) = self.lines.get_mut(&source.attempt)
        {
            line.iteration = source.iteration;
            line.action = action;
            self.draw(run, started);
        }
    }

    fn draw(&self, run: &State, started: Instant) {
        if !self.screen.is_live() {
            return;
        }
        let lines = self.lines.clone();
        let spend = Spend::of(run);
        let Count(most) = run.settings().max_iterations;
        self.screen.show_footer(move || rows(&lines, most, spend, started));
    }
}

fn rows(lines: &BTreeMap<u32, Line>, most_iterations: u32, spend: Spend, started: Instant) -> Vec<Row> {
    let elapsed = started.elapsed();
    let agent_width = lines.values().map(|line| line.agent.len()).max().unwrap_or(0).min(WIDEST_AGENT);
    let mut rows = vec![Row::default()];
    for (number, Line { agent, iteration, action }) in lines {
        let row = Row::new(Tone::Active, spinner(elapsed))
            .with(Tone::Strong, format!("Attempt {number}  "))
            .with(Tone::Plain, fit(agent, agent_width))
            .with(Tone::Detail, format!("  {iteration}/{most_iterations} · {action}"));
        rows.push(row);
    }
    rows.push(Row::new(Tone::Detail, format!("  {} · {spend}", Span::seconds(elapsed.as_secs()))));
    rows
}

/// What is worth a line that stays. The rest is in the attempt's logs.
fn lasting_words(event: &Event) -> Option<String> {
    match event {
        Event::Judged(Verdict::Refused { refusal, .. }) => Some(format!("claim refused: {refusal}.")),
        Event::TurnEnded(TurnEnd::Crashed { message }) => Some(message.clone()),
        Event::TurnEnded(TurnEnd::TimedOut) => Some("the turn timed out.".into()),
        Event::Waiting { reason, .. } => Some(format!("waiting: {reason}")),
        _ => None,
    }
}

/// Such as "resolved, verified; claude; 2 iterations, $0.30; 1 file, +1 -1".
fn describe(report: &AttemptReport) -> String {
    let mut words = match &report.ending {
        Some(Ending::Resolved { evidence }) => format!("resolved, {}", evidence.proof.level()),
        Some(Ending::Overtaken) => "stopped because another attempt's fix was proved".into(),
        Some(ending) => match ending.reason() {
            Some(reason) => format!("{} ({})", ending.outcome(), text::headline(reason, WIDEST_REASON)),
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
        facts.text("Attempt", format!("{}: {}", report.number, describe(report)));
    }
    if let Some(choice) = &attempts.choice {
        match &choice.reason {
            Some(reason) => facts.text("Winner", format!("attempt {}, because {reason}", choice.number)),
            None => facts.text("Winner", format!("none; the result above is from attempt {}", choice.number)),
        }
    }
}
