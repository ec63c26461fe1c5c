//! The live view of `daveloop provoke`, and its ending.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::conditions::{self, failure_count};
use super::detail::Detail;
use super::facts::Facts;
use super::json::JsonLines;
use super::paint::{StyledRow, Tone, spinner};
use super::screen::Screen;
use super::stream::PrintTarget;
use super::{intro, output_tail};
use crate::model::event::{Event, Sink};
use crate::model::provocation::{FoundCondition, KindResult, Provocation};
use crate::model::secrets::Secrets;
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::units::Span;

const FAILURE_LINES: usize = 6;
const VERBOSE_LINES: usize = 200;

pub struct ProvokeView {
    screen: Screen,
    settings: Settings,
    detail: Detail,
    json: JsonLines,
    secrets: Secrets,
    began: Instant,
}

#[derive(Serialize)]
struct TimedEvent<'a> {
    #[serde(flatten)]
    event: &'a Event,
    at: chrono::DateTime<chrono::Utc>,
}

impl ProvokeView {
    pub fn new(screen: Screen, settings: &Settings, json: JsonLines, secrets: Secrets) -> Self {
        Self { screen, settings: settings.clone(), detail: Detail::of(settings), json, secrets, began: Instant::now() }
    }

    pub fn show_intro(&self, time_limit: Duration) {
        if self.detail == Detail::Quiet {
            return;
        }
        let mut facts = Facts::default();
        if let Some(command) = &self.settings.check {
            facts.text("Command", command);
        }
        intro::add_setup_commands(&mut facts, &self.settings);
        facts.text("Limit", Span(time_limit));
        intro::show_title_and_facts(&self.screen, "provoke: make a rare failure frequent", &facts);
    }

    fn show_progress(&self, event: &Event) {
        match event {
            Event::Note { text } => self.screen.remark('·', Tone::Detail, text),
            Event::PlainRunsMeasured { runs, failures } => {
                conditions::show_line(&self.screen, Tone::Detail, "plain", &failure_count(*failures, *runs));
            }
            Event::ConditionTried(tried) => conditions::show_kind(&self.screen, tried),
            Event::TryingCondition { kind, description, runs, failures } => {
                let label = kind.map_or("plain".into(), |kind| kind.to_string());
                let (words, began) = (conditions::trying(description, *failures, *runs), self.began);
                self.screen.show_footer(move || {
                    let mark = StyledRow::new(Tone::Active, format!("  {}", spinner(began.elapsed())));
                    vec![mark.with(Tone::Detail, format!("{label:14} ")).with(Tone::Plain, &words)]
                });
            }
            _ => {}
        }
    }

    fn show_ending(&self, search: &Provocation) {
        self.screen.hide_footer();
        if let Some(failure) = &search.failure
            && self.detail != Detail::Quiet
        {
            let lines = if self.detail == Detail::Verbose { VERBOSE_LINES } else { FAILURE_LINES };
            self.screen.blank();
            output_tail::show(&self.screen, self.detail, &failure.output, lines);
        }
        let (tone, headline, mut facts) = match &search.condition {
            Some(found) => (Tone::Good, "✓ CONDITION FOUND", facts_of_condition(found, search)),
            None if search.always_fails() => {
                (Tone::Warning, "! The command always fails, so it needs no provoking", facts_of_steady_failure(search))
            }
            None => (Tone::Warning, "! NO CONDITION FOUND", facts_without_condition(search)),
        };
        if search.condition.is_some() || search.plain_failures > 0 {
            facts.code("Fix it", self.command_to_fix(search.condition.is_some()));
        }
        facts.text("Time taken", Span::seconds(self.began.elapsed().as_secs()));
        self.screen.blank();
        self.screen.line(&[(tone, headline)]);
        self.screen.blank();
        facts.show(&self.screen);
        self.screen.blank();
    }

    fn command_to_fix(&self, needs_provoking: bool) -> String {
        let mut words = vec!["daveloop".to_owned()];
        if needs_provoking {
            words.push("--provoke".into());
        }
        words.extend(self.settings.check.iter().flat_map(|check| self.settings.arguments_to_run(check)));
        shell_words::join(words)
    }

    fn print_json(&self, value: &impl Serialize) {
        PrintTarget::Stdout.write_line(&self.secrets.mask(&text::json_line(value)));
    }
}

fn plain_runs(search: &Provocation) -> Facts {
    let mut facts = Facts::default();
    facts.text("Plain runs", failure_count(search.plain_failures, search.plain_runs));
    facts
}

fn facts_of_steady_failure(search: &Provocation) -> Facts {
    let mut facts = plain_runs(search);
    match search.tried.first().map(|order| order.result) {
        Some(KindResult::OutOfTime) => facts.text("Polluter", "the search for one ran out of time; raise --max-time"),
        Some(_) => facts.text("Polluter", "no earlier test was found to cause the failure"),
        None => {}
    }
    facts
}

fn facts_of_condition(found: &FoundCondition, search: &Provocation) -> Facts {
    let mut facts = Facts::default();
    facts.text("Condition", conditions::name_and_description(&found.condition));
    if let Some(polluter) = &found.polluter {
        facts.unwrapped("Polluter", polluter);
    }
    facts.text("With it", failure_count(found.failures, found.runs));
    facts.append(plain_runs(search));
    facts.code("See it again", &found.command);
    facts
}

fn facts_without_condition(search: &Provocation) -> Facts {
    let mut facts = Facts::default();
    if search.plain_runs == 0 {
        facts.text("Reason", "the command did not end within the time limit; raise --max-time");
        return facts;
    }
    facts.text("Condition", conditions::nothing_found(search));
    facts.append(plain_runs(search));
    if search.plain_failures == 0 {
        let one_in = search.runs_per_possible_failure();
        if one_in > 1 {
            facts.text("Still possible", format!("a failure in 1 of {one_in} runs, or a rarer one (95% confidence)"));
        } else {
            facts.text("Still possible", "even a frequent failure, since there were so few runs");
        }
        // If plain runs fail too, a failure under a condition says nothing.
        for condition in search.tried.iter().filter_map(|tried| tried.unconfirmed.as_ref()) {
            let flag = shell_words::join(["--under", &condition.as_argument()]);
            facts.text(
                "Unconfirmed",
                format!("it failed with {}, but too seldom to be sure ({flag})", condition.description),
            );
        }
    }
    if search.tried.is_empty() || search.tried.iter().any(|tried| tried.result == KindResult::OutOfTime) {
        facts.text("Try more", "raise --max-time, or give a command that runs fewer tests");
    }
    facts
}

impl Sink for ProvokeView {
    fn emit(&mut self, event: Event) {
        if self.json.events {
            self.print_json(&TimedEvent { event: &event, at: chrono::Utc::now() });
        }
        match &event {
            Event::Provoked(provocation) => {
                self.show_ending(&provocation.search);
                if self.json.results {
                    self.print_json(&provocation.search);
                }
            }
            _ if self.detail == Detail::Quiet => {}
            _ => self.show_progress(&event),
        }
        self.screen.flush();
    }
}

impl Drop for ProvokeView {
    /// Removes the live line, also if the search has ended with an error.
    fn drop(&mut self) {
        self.screen.hide_footer();
        self.screen.flush();
    }
}
