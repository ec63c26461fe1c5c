//! The live view of what daveloop itself does: it starts turns, runs commands and judges claims.

use chrono::Local;

use super::detail::Detail;
use super::facts::Facts;
use super::paint::{StyledRow, Tone, bar};
use super::screen::Screen;
use super::{conditions, dashboard, evidence, intro, next_steps, output_tail, review};
use crate::model::bisection::Bisection;
use crate::model::event::Event;
use crate::model::evidence::Verdict;
use crate::model::experiment::VersionKind;
use crate::model::failures::same_failure;
use crate::model::flow::FlowState;
use crate::model::isolation::Branch;
use crate::model::provocation::{KindResult, Provocation};
use crate::model::review::{AgentRole, Opinion};
use crate::model::state::State;
use crate::model::suspects::Suspects;
use crate::model::sweep::Phase;
use crate::model::text;
use crate::model::trial::{CheckOutput, Role, Score};
use crate::model::turn::TurnEnd;
use crate::model::units::Count;

const HEADING_BAR_WIDTH: usize = 20;
const PHASE_ROW_WIDTH: usize = 200;
const MAX_SUBJECT_WIDTH: usize = 56;
const FAILURE_LINES: usize = 4;
const VERBOSE_LINES: usize = 40;

pub struct Commentary {
    screen: Screen,
    detail: Detail,
    /// The iteration whose heading was shown last.
    announced: Option<u32>,
    connection_shown: String,
    /// The command and the score of the last trial, if that ran without the fix.
    last_trial_without_fix: Option<(String, Score)>,
}

impl Commentary {
    pub fn new(screen: Screen, detail: Detail) -> Self {
        Self { screen, detail, announced: None, connection_shown: String::new(), last_trial_without_fix: None }
    }

    pub fn show(&mut self, event: &Event, state: &State) {
        let has_dashboard = self.detail.shows_dashboard(state);
        let is_review_turn = state.agent_role() == AgentRole::Reviewer;
        match event {
            Event::ReviewStarted { reviewer, .. } => {
                self.screen.blank();
                self.screen.line(&[(Tone::Strong, "Review "), (Tone::Detail, &format!("by {reviewer}"))]);
            }
            Event::Reviewed(opinion) => self.show_opinion(opinion),
            Event::TurnStarted { .. } | Event::Connected { .. } if is_review_turn => {}
            Event::TurnStarted { iteration, phase } if !has_dashboard => self.show_heading(*iteration, *phase, state),
            Event::Connected { .. } => self.show_connection(state),
            Event::TurnEnded(end) => self.show_turn_end(end, state),
            Event::Waiting { reason, until } => {
                let time = until.with_timezone(&Local).format("%H:%M:%S");
                self.screen.remark('!', Tone::Warning, &format!("{reason} (trying again at {time})"));
            }
            Event::ConversationDropped { reason, .. } => {
                self.screen.remark('↻', Tone::Warning, &format!("Starting a fresh conversation: {reason}."));
            }
            Event::Told { text, .. } => {
                self.screen.remark('»', Tone::Strong, &format!("You: {}", intro::first_lines(text)))
            }
            Event::Ran { role, command, tree, score, runs, failures, output, condition } if !has_dashboard => {
                let command = &match condition {
                    Some(condition) => format!("{command}, with {}", condition.description),
                    None => command.clone(),
                };
                let words = format!("{command} → {score}{}", rate(*failures, *runs));
                let previous = self.last_trial_without_fix.take();
                if tree.is_some_and(VersionKind::lacks_the_fix) {
                    self.last_trial_without_fix = Some((command.clone(), *score));
                    // Further runs that only measure the failure rate have nothing new to show.
                    let is_repeat = *runs > 1 && previous == self.last_trial_without_fix;
                    let is_like_baseline = condition.as_ref() == state.flow.condition();
                    let comparison =
                        if is_like_baseline { comparison_with_start(*role, *score, output, state) } else { "" };
                    let words = words + comparison;
                    self.show_trial_without_fix(*role, *score, &words, if is_repeat { "" } else { output });
                } else {
                    self.show_trial(*role, *tree, *score, &words);
                    self.show_trial_output(*score, output);
                }
            }
            Event::Judged(Verdict::Refused { refusal, .. }) => match state.flow {
                // A sweep gives the reason in its phase's row, and `verify` in its ending.
                FlowState::Sweep(_) | FlowState::Verify(_) => {}
                _ => {
                    self.screen.remark('✗', Tone::Warning, &format!("Claim refused: {refusal}."));
                    if let Some(remedy) = next_steps::flag_for(refusal, state.settings()) {
                        self.screen.remark(
                            ' ',
                            Tone::Detail,
                            &format!("{}, resume with {}.", remedy.condition, remedy.flag),
                        );
                    }
                }
            },
            Event::CommitTried { commit, subject, status } => {
                let words =
                    format!("{commit:.7} {:7} {}", status.to_string(), text::headline(subject, MAX_SUBJECT_WIDTH));
                self.screen.line(&[(Tone::Detail, "      "), (Tone::Detail, &words)]);
            }
            Event::ConditionTried(tried) if tried.result != KindResult::DoesNotFit => {
                conditions::show_kind(&self.screen, tried);
            }
            Event::Provoked(provocation) => self.show_provocation(&provocation.search),
            Event::Suspects(suspects) => self.show_suspects(suspects),
            Event::Bisected(bisection) => self.show_bisection(bisection),
            Event::Proposed { diff } => self.screen.diff(diff),
            // In a pipe there is no footer to hold the dashboard.
            Event::PhaseEnded { report, .. } if !has_dashboard || !self.screen.is_live() => {
                self.screen.row(&dashboard::phase_row(report, PHASE_ROW_WIDTH));
            }
            Event::Committed { commit, subject } => {
                self.screen.remark('✓', Tone::Good, &format!("Committed {commit:.7} {subject}"));
            }
            Event::Branched(Branch { name, commit, .. }) => {
                self.screen.remark('✓', Tone::Good, &format!("Committed {commit:.7} on the branch {name}"));
            }
            // Every other flow lists its warnings in its ending.
            Event::Warning { text } if matches!(state.flow, FlowState::Init) => {
                self.screen.remark('!', Tone::Warning, text)
            }
            Event::Note { text } => self.screen.remark('·', Tone::Detail, text),
            _ => {}
        }
    }

    /// Prints the heading of an iteration or phase. A retried turn gets no second heading.
    fn show_heading(&mut self, iteration: u32, phase: Option<Phase>, state: &State) {
        let is_retry = self.announced == Some(iteration) && phase.is_none();
        if is_retry {
            return;
        }
        self.announced = Some(iteration);
        let Count(max_iterations) = state.settings().max_iterations;
        let title = match phase {
            Some(phase) => format!("Round {iteration}/{max_iterations}: {phase} "),
            None => format!("Iteration {iteration}/{max_iterations} "),
        };
        let progress = bar(iteration as usize, max_iterations as usize, HEADING_BAR_WIDTH);
        self.screen.blank();
        self.screen.row(&StyledRow::new(Tone::Strong, title).followed_by(progress));
    }

    /// Shows the model, payer and cost cap. The agent connects in every turn, so they are shown only when they change.
    fn show_connection(&mut self, state: &State) {
        if let Some(words) = intro::connection(state)
            && words != self.connection_shown
        {
            self.screen.remark('·', Tone::Detail, &words);
            self.connection_shown = words;
        }
    }

    fn show_bisection(&self, bisection: &Bisection) {
        self.screen.remark('·', Tone::Plain, &format!("Culprit: {}", evidence::describe_culprit(bisection)));
    }

    fn show_provocation(&self, search: &Provocation) {
        let mut facts = Facts::default();
        match &search.condition {
            Some(found) => {
                facts.text("Condition", conditions::name_and_description(&found.condition));
                facts.code("See it again", &found.command);
            }
            None => facts.text("Condition", conditions::nothing_found(search)),
        }
        facts.show(&self.screen);
    }

    fn show_suspects(&self, suspects: &Suspects) {
        for (rank, suspect) in (1..).zip(&suspects.functions) {
            let label = format!("  · suspect {rank}: ");
            let words = format!("{suspect}, in {} failing and {} passing tests", suspect.failing, suspect.passing);
            self.screen.paragraph((Tone::Detail, &label), Tone::Plain, &words);
            if rank == 1 || self.detail == Detail::Verbose {
                output_tail::show(&self.screen, self.detail, &suspect.calls.join("\n"), FAILURE_LINES);
            }
        }
    }

    fn show_opinion(&self, opinion: &Opinion) {
        match opinion {
            Opinion::Approved => self.screen.remark('✓', Tone::Good, &review::sentence(opinion)),
            Opinion::Unfounded { disproved: true, .. } => {
                self.screen.remark('·', Tone::Plain, &review::sentence(opinion))
            }
            // These are reported as a refusal or a doubt.
            Opinion::Objected(_) | Opinion::Unfounded { .. } | Opinion::Failed { .. } => {}
        }
    }

    fn show_turn_end(&self, end: &TurnEnd, state: &State) {
        match end {
            TurnEnd::Replied { signal: Some(signal), .. }
                if state.agent_role() == AgentRole::Fixer && state.flow.fix().is_some() =>
            {
                self.screen.blank();
                self.screen.line(&[(Tone::Strong, &format!("[Exit signal detected: {signal}]"))]);
            }
            TurnEnd::TimedOut => {
                let timeout = state.settings().timeout;
                self.screen.remark('!', Tone::Warning, &format!("The turn timed out after {timeout}."));
            }
            TurnEnd::Crashed { message } => self.screen.remark('✗', Tone::Bad, message),
            TurnEnd::Replied { .. } | TurnEnd::Interrupted => {}
        }
    }

    fn show_trial(&self, role: Role, tree: Option<VersionKind>, score: Score, words: &str) {
        let (tone, mark) = if score.passed() { (Tone::Good, '✓') } else { (Tone::Bad, '✗') };
        let place = if tree == Some(VersionKind::OriginalTests) { " with the original tests" } else { "" };
        self.screen.paragraph((tone, &format!("  {mark} {role}{place}: ")), Tone::Plain, words);
    }

    /// Shows a trial that ran without the fix. There a failure is not bad news and a pass is not good news, so the
    /// trial gets no pass or fail mark or colour.
    fn show_trial_without_fix(&self, role: Role, score: Score, words: &str, output: &str) {
        let label = format!("  · {role} without the fix: ");
        self.screen.paragraph((Tone::Detail, &label), Tone::Plain, words);
        if role != Role::Suite || self.detail == Detail::Verbose {
            self.show_trial_output(score, output);
        }
    }

    fn show_trial_output(&self, score: Score, output: &str) {
        if self.detail == Detail::Verbose {
            output_tail::show(&self.screen, self.detail, output, VERBOSE_LINES);
        } else if !score.passed() {
            output_tail::show(&self.screen, self.detail, output, FAILURE_LINES);
        }
    }
}

/// Says whether the check has failed without the fix in the same way as at the start. Empty for any other trial, since
/// nothing shows whether its failure is the bug's.
fn comparison_with_start(role: Role, score: Score, output: &str, state: &State) -> &'static str {
    let is_being_measured = state.flow.fix().is_some_and(|fix| fix.baseline_is_outdated);
    match state.flow.baseline() {
        Some(baseline) if role == Role::Check && !score.passed() && baseline.failed() && !is_being_measured => {
            if same_failure(&baseline.trial.check_output(), &CheckOutput { score, output: output.into() }) {
                ", as at the start"
            } else {
                ", with other output than at the start"
            }
        }
        _ => "",
    }
}

/// Says how many runs of a command had this result. Empty if it ran only once.
fn rate(failures: u32, runs: u32) -> String {
    if runs == 1 {
        String::new()
    } else if failures == 0 {
        format!(", {runs} times")
    } else {
        format!(", in {failures} of {runs} runs")
    }
}
