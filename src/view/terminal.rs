//! The live view of a run, for people.

use std::path::{Path, PathBuf};
use std::time::Instant;

use chrono::{DateTime, Local, Utc};
use unicode_width::UnicodeWidthStr;

use super::paint::{bar, row, spinner};
use super::prose::Prose;
use super::{Screen, Tone, View, dashboard, ending, intro, verdict};
use crate::model::event::Event;
use crate::model::evidence::Verdict;
use crate::model::settings::Task;
use crate::model::state::State;
use crate::model::text;
use crate::model::turn::TurnEnd;
use crate::model::units::Span;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// Only the ending, and a question.
    Quiet,
    Normal,
    /// Also thinking, tool output and the agent's stderr.
    Verbose,
}

pub struct Terminal {
    screen: Screen,
    detail: Detail,
    /// The user's folder, which paths are shown from.
    here: PathBuf,
    prose: Prose,
    /// Tool calls that have not returned, so that a cut turn can still show them.
    open_calls: Vec<(String, String)>,
    announced: Option<u32>,
    connected: bool,
    /// When this run's clock would have started, had it never been stopped.
    clock: Instant,
}

impl Terminal {
    pub fn new(screen: Screen, detail: Detail, here: &Path) -> Self {
        let (prose, open_calls, clock) = (Prose::default(), Vec::new(), Instant::now());
        Self { screen, detail, here: here.into(), prose, open_calls, announced: None, connected: false, clock }
    }

    fn say(&self, mark: &str, tone: Tone, text: &str) {
        self.screen.paragraph((tone, &format!("  {mark} ")), tone, text);
    }

    fn shows_agent(&self, state: &State) -> bool {
        self.detail == Detail::Verbose
            || (self.detail == Detail::Normal && matches!(state.header.task, Task::Fix { .. }))
    }

    /// What the agent says and does.
    fn agent_event(&mut self, event: &Event) {
        let verbose = self.detail == Detail::Verbose;
        match event {
            Event::Delta { text } => self.prose.push(&self.screen, text),
            Event::Said { text, streamed, subagent: false } => {
                self.prose.push(&self.screen, if *streamed { "" } else { text });
                self.prose.finish(&self.screen);
            }
            Event::Said { text, .. } | Event::Thought { text } | Event::Stderr { text } if verbose => {
                self.say("┊", Tone::Detail, text)
            }
            Event::ToolStarted { tool, target } if self.open_calls.len() < 64 => {
                self.open_calls.push((tool.clone(), target.clone()))
            }
            Event::ToolEnded { tool, target, failed, output } => {
                let open = self.open_calls.iter().position(|call| (&call.0, &call.1) == (tool, target));
                open.map(|at| self.open_calls.remove(at));
                self.tool_line(
                    tool,
                    target,
                    if *failed { Tone::Bad } else { Tone::Detail },
                    &gist(tool, *failed, &self.screen.masked(output)),
                );
                if verbose {
                    self.output(output, 20);
                }
            }
            Event::TurnEnded(_) | Event::Waiting { .. } => {
                self.prose.finish(&self.screen);
                std::mem::take(&mut self.open_calls)
                    .iter()
                    .for_each(|(tool, target)| self.tool_line(tool, target, Tone::Warning, "cut off"));
            }
            _ => {}
        }
    }

    fn tool_line(&self, tool: &str, target: &str, tone: Tone, result: &str) {
        let room = self.screen.width().unwrap_or(200).saturating_sub(tool.len() + 8);
        let target = text::headline(&self.screen.masked(target), room.saturating_sub(result.width().min(room / 3)));
        let result = text::clip(result, room.saturating_sub(target.width()).max(1));
        let (active, plain) = (Tone::Active, Tone::Plain);
        self.screen.line(&[
            (active, "  ● "),
            (active, tool),
            (plain, " "),
            (plain, &target),
            (Tone::Detail, " → "),
            (tone, &result),
        ]);
    }

    /// The last lines of what a command printed.
    fn output(&self, output: &str, most: usize) {
        let output = self.screen.masked(output);
        // In a glimpse, the heading of a program's stack trace says nothing, and looks like a crash of daveloop's.
        let is_heading = |line: &str| {
            ["Traceback (most recent", "panicked at", "Exception ignored"].iter().any(|it| line.contains(it))
        };
        let worth_showing =
            |line: &&str| !line.trim().is_empty() && (self.detail == Detail::Verbose || !is_heading(line));
        let lines: Vec<_> = output.lines().filter(worth_showing).collect();
        let room = self.screen.width().unwrap_or(300).saturating_sub(6);
        for line in &lines[lines.len().saturating_sub(most)..] {
            self.screen.line(&[
                (Tone::Detail, "      "),
                (Tone::Detail, &text::clip(&text::clean(line).replace('\t', " "), room)),
            ]);
        }
    }

    /// What daveloop itself does.
    fn own_event(&mut self, event: &Event, state: &State) {
        let is_sweep = matches!(state.header.task, Task::Sweep(_));
        match event {
            Event::Started { .. } => intro::show(&self.screen, state, &self.here),
            Event::TurnStarted { iteration, phase } if self.shows_agent(state) || !is_sweep => {
                let is_retry = self.announced.replace(*iteration) == Some(*iteration) && phase.is_none();
                if !is_retry {
                    self.iteration_heading(state, *iteration);
                }
            }
            Event::Connected { .. } if !std::mem::replace(&mut self.connected, true) => {
                intro::connection(state).into_iter().for_each(|words| self.say("·", Tone::Detail, &words));
            }
            Event::TurnEnded(TurnEnd::Replied { signal: Some(signal), .. })
                if matches!(state.header.task, Task::Fix { .. }) =>
            {
                self.screen.blank();
                self.screen.line(&[(Tone::Strong, &format!("[Exit signal detected: {signal}]"))]);
            }
            Event::TurnEnded(TurnEnd::TimedOut) => {
                self.say("!", Tone::Warning, &format!("The turn timed out after {}.", state.settings().timeout))
            }
            Event::TurnEnded(TurnEnd::Crashed { message }) => self.say("✗", Tone::Bad, message),
            Event::Waiting { reason, until } => {
                self.say(
                    "!",
                    Tone::Warning,
                    &format!("{reason} (trying again at {})", until.with_timezone(&Local).format("%H:%M:%S")),
                );
            }
            Event::ConversationDropped { reason, .. } => {
                self.say("↻", Tone::Warning, &format!("Starting a fresh conversation: {reason}."))
            }
            Event::Told { text, .. } => self.say("»", Tone::Strong, &format!("You: {text}")),
            Event::Ran { role, command, score, runs, failures, output } if !is_sweep || self.shows_agent(state) => {
                let (mark, tone) = if score.passed() { ("  ✓ ", Tone::Good) } else { ("  ✗ ", Tone::Bad) };
                let rate = match (runs, failures) {
                    (1, _) => String::new(),
                    (_, 0) => format!(", {runs} times"),
                    _ => format!(", in {failures} of {runs} runs"),
                };
                self.screen.paragraph(
                    (tone, &format!("{mark}{role}: ")),
                    Tone::Plain,
                    &format!("{command} → {score}{rate}"),
                );
                if !score.passed() || self.detail == Detail::Verbose {
                    self.output(output, if self.detail == Detail::Verbose { 40 } else { 4 });
                }
            }
            Event::Judged(Verdict::Refused { refusal, .. }) if !is_sweep => {
                self.say("✗", Tone::Warning, &format!("Claim refused: {refusal}."))
            }
            Event::Proposed { diff } => self.screen.diff(diff),
            Event::PhaseEnded { report, .. } if self.screen.width().is_none() || self.shows_agent(state) => {
                self.screen.row(&dashboard::phase_row(report, 200));
            }
            Event::Committed { commit, subject } => {
                self.say("✓", Tone::Good, &format!("Committed {} {subject}", &commit[..7]))
            }
            Event::Warning { text } => self.say("!", Tone::Warning, text),
            Event::Note { text } => self.say("·", Tone::Detail, text),
            _ => {}
        }
    }

    fn iteration_heading(&self, state: &State, iteration: u32) {
        let most = state.settings().max_iterations.0;
        let title = match state.current.as_ref().and_then(|turn| turn.phase) {
            Some(phase) => format!("Round {iteration}/{most}: {phase} "),
            None => format!("Iteration {iteration}/{most} "),
        };
        self.screen.blank();
        self.screen.row(&[row(&[(Tone::Strong, &title)]), bar(iteration as usize, most as usize, 20)].concat());
    }

    fn update_footer(&self, event: &Event, state: &State) {
        let (action, until): (String, Option<DateTime<Utc>>) = match event {
            Event::Started { .. } => ("starting".into(), None),
            Event::TurnStarted { .. } | Event::ToolEnded { .. } | Event::Spent(_) => ("thinking".into(), None),
            Event::ToolStarted { tool, target } => {
                (format!("{tool} {}", text::headline(&self.screen.masked(target), 200)), None)
            }
            Event::TurnEnded(_) | Event::Ran { .. } | Event::PhaseEnded { .. } => ("taking stock".into(), None),
            Event::Running { role, command } => (format!("running the {role}: {command}"), None),
            Event::Waiting { until, .. } => ("trying again in ".into(), Some(*until)),
            Event::Asked { .. } => ("type your answer and press Enter".into(), None),
            _ => return,
        };
        let iteration = state.current.as_ref().map_or(state.iterations(), |turn| turn.iteration) as usize;
        let (most, spend, clock) = (state.settings().max_iterations.0 as usize, ending::spend(state), self.clock);
        let board = matches!(state.header.task, Task::Sweep(_)) && !self.shows_agent(state);
        let (sweep, width) = (
            state.flow.sweep().filter(|_| board).map(|sweep| dashboard::Dashboard::of(state, sweep)),
            self.screen.width().unwrap_or(79),
        );
        self.screen.set_footer(Some(Box::new(move || {
            let whole_seconds = |duration: std::time::Duration| Span::seconds(duration.as_secs());
            let countdown =
                until.map(|until| whole_seconds((until - Utc::now()).to_std().unwrap_or_default()).to_string());
            let (action, elapsed) = (action.clone() + &countdown.unwrap_or_default(), whole_seconds(clock.elapsed()));
            if let Some(sweep) = &sweep {
                return sweep.rows(width, elapsed, Some((&spinner(clock.elapsed()), &action)));
            }
            let figures = format!(" {iteration}/{most} · {elapsed} · {spend} · ");
            let status = [row(&[(Tone::Active, &spinner(clock.elapsed()))]), bar(iteration, most, 10)].concat();
            vec![Vec::new(), [status, row(&[(Tone::Detail, &figures), (Tone::Plain, &action)])].concat()]
        })));
    }
}

impl View for Terminal {
    fn show(&mut self, event: &Event, state: &State) {
        if let Event::Started { .. } = event {
            let clock = Instant::now().checked_sub(state.elapsed).unwrap_or_else(Instant::now);
            *self = Self { clock, ..Self::new(self.screen.clone(), self.detail, &self.here) };
        }
        if self.shows_agent(state) {
            self.agent_event(event);
        }
        if let Event::Asked { question } = event {
            for screen in [Some(self.screen.clone()), self.screen.beside_redirect()].into_iter().flatten() {
                screen.paragraph((Tone::Warning, "  ? "), Tone::Strong, question);
                screen.flush();
            }
        }
        if self.detail > Detail::Quiet {
            self.own_event(event, state);
            if self.screen.width().is_some() {
                self.update_footer(event, state);
            }
        }
    }

    fn flush(&mut self) {
        self.screen.flush();
    }

    fn finish(&mut self, state: &State) {
        self.screen.set_footer(None);
        if state.starts > 0 && !matches!(state.header.task, Task::Init) {
            if let Some(sweep) = state.flow.sweep()
                && self.detail > Detail::Quiet
            {
                self.screen.blank();
                let rows = dashboard::Dashboard::of(state, sweep).rows(
                    self.screen.width().unwrap_or(100),
                    Span(state.elapsed),
                    None,
                );
                rows.iter().for_each(|row| self.screen.row(row));
            }
            verdict::conclusion(&self.screen, state, &self.here);
        }
        self.screen.flush();
    }
}

/// A tool's result in a few words. Test runners sum up in their last line.
fn gist(tool: &str, failed: bool, output: &str) -> String {
    let last = output.trim_end().rsplit('\n').next().unwrap_or_default();
    match tool.to_lowercase().as_str() {
        _ if failed && last.is_empty() => "failed".into(),
        "bash" if !last.is_empty() && !last.starts_with("(Bash completed") => {
            text::headline(last.trim_matches(['=', ' ']), 100)
        }
        _ if failed => text::headline(output.trim_start_matches("<tool_use_error>"), 100),
        "read" | "grep" | "glob" if !last.is_empty() => text::count(output.lines().count(), "line")
            .replace(' ', if output.contains(text::GAP) { "+ " } else { " " }),
        _ => "ok".into(),
    }
}
