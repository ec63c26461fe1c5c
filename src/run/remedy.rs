//! Decides what to do when the agent cannot take its turn.

use std::time::Duration;

use chrono::{DateTime, Local, TimeDelta, Utc};

use crate::model::outcome::{Ending, LimitKind};
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::turn::{Failure, FailureClass, TurnEnd};

/// After this many failures or crashes in a row, the run ends.
pub const MOST_FAILURES: u32 = 5;
const LONGEST_WAIT: TimeDelta = TimeDelta::hours(6);

#[derive(Debug, PartialEq)]
pub enum Remedy {
    StartAfresh,
    WaitUntil(DateTime<Utc>),
    End(Ending),
}

/// A failure, and all that bears on its remedy.
pub struct Setback<'a> {
    pub failure: &'a Failure,
    /// How many attempts in a row have failed, counting this one.
    pub in_a_row: u32,
    pub agent: &'a str,
    pub settings: &'a Settings,
    /// Until `--max-time`.
    pub time_left: Option<Duration>,
    pub now: DateTime<Utc>,
}

impl Setback<'_> {
    pub fn remedy(&self) -> Remedy {
        let Self { agent, failure, .. } = self;
        let message = &failure.message;
        let too_often = format!("{agent} failed {MOST_FAILURES} times in a row: {message}");
        match failure.class {
            FailureClass::Login => error(format!(
                "{agent} cannot log in: {message}. Log in or set a valid API key; `daveloop doctor` checks it."
            )),
            FailureClass::Billing => {
                error(format!("{message}. Add credit or raise the limit with your provider, then resume."))
            }
            FailureClass::Launch => error(self.launch_advice()),
            FailureClass::NeverAsked => error(format!(
                "the prompt never reached the model: {message}. Fix the {agent} hook or setting that blocked it, then \
                 resume."
            )),
            FailureClass::UsageLimit(lifts_at) => self.usage_limit_remedy(lifts_at),
            // The fault lies with this task's conversation, so the next task in a queue may fare better.
            FailureClass::Lost if self.is_last_straw() => Remedy::End(Ending::Failed { message: too_often }),
            FailureClass::Lost => Remedy::StartAfresh,
            FailureClass::Transient | FailureClass::Budget if self.is_last_straw() => error(too_often),
            FailureClass::Transient | FailureClass::Budget => self.back_off(),
        }
    }

    fn is_last_straw(&self) -> bool {
        self.in_a_row >= MOST_FAILURES
    }

    /// Waits 1, 2, 4 and then 8 seconds.
    fn back_off(&self) -> Remedy {
        Remedy::WaitUntil(self.now + TimeDelta::seconds(1 << (self.in_a_row - 1)))
    }

    fn usage_limit_remedy(&self, lifts_at: Option<DateTime<Utc>>) -> Remedy {
        if self.settings.no_wait {
            return self.end_at_usage_limit("not waiting, because of --no-wait");
        }
        if self.is_last_straw() {
            return self.end_at_usage_limit("the limit did not reset");
        }
        let lifts_at = match lifts_at {
            Some(time) if time > self.now => time,
            _ => return self.back_off(),
        };
        let when = lifts_at.with_timezone(&Local).format("%F %R");
        if lifts_at - self.now > LONGEST_WAIT {
            return self.end_at_usage_limit(&format!("the limit resets at {when}, more than 6 hours from now"));
        }
        if self.time_left.is_some_and(|left| self.now + left < lifts_at) {
            return self.end_at_usage_limit(&format!("the limit resets at {when}, after --max-time runs out"));
        }
        Remedy::WaitUntil(lifts_at + TimeDelta::seconds(1))
    }

    fn end_at_usage_limit(&self, why: &str) -> Remedy {
        Remedy::End(Ending::Limit { reason: format!("{} ({why})", self.failure.message), limit: LimitKind::Usage })
    }

    fn launch_advice(&self) -> String {
        let Self { agent, failure, settings, .. } = self;
        match rejected_option(&failure.message) {
            Some(option) if settings.agent_arg.iter().any(|arg| arg.starts_with(option)) => {
                format!("{agent} has no option {option}; correct --agent-arg")
            }
            Some(option) => {
                format!("{agent} is too old: it has no option {option}. Upgrade it (for Claude Code, `claude update`).")
            }
            None => format!("{agent} could not start: {}", failure.message),
        }
    }
}

fn error(message: String) -> Remedy {
    Remedy::End(Ending::Error { message })
}

/// The option that a program's argument parser complains of.
fn rejected_option(complaint: &str) -> Option<&str> {
    for opening in ["unknown option '", "unexpected argument '"] {
        if let Some((_, rest)) = complaint.split_once(opening) {
            return rest.split('\'').next();
        }
    }
    None
}

/// An agent that may use no tool is not going to fix anything, in this run or the next.
pub fn denial_streak(state: &State) -> Option<Ending> {
    let latest = state.turns[state.turns_before_start..].last_chunk::<2>()?;
    let agent = &state.header.agent;
    latest.iter().all(|turn| turn.every_tool_denied).then(|| Ending::Error {
        message: format!(
            "{agent} was denied permission for every tool that it called, two turns in a row; allow the tools as the \
             warnings describe, then resume"
        ),
    })
}

/// An agent that keeps dying is not going to fix anything.
pub fn crash_streak(state: &State) -> Option<Ending> {
    let latest = state.turns[state.turns_before_start..].last_chunk::<{ MOST_FAILURES as usize }>()?;
    if !latest.iter().all(|turn| matches!(turn.end, TurnEnd::Crashed { .. })) {
        return None;
    }
    let TurnEnd::Crashed { message } = &latest.last()?.end else { return None };
    Some(Ending::Failed { message: format!("{MOST_FAILURES} times in a row, {message}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_has_its_remedy() {
        let now = Utc::now();
        let lifts_in = |minutes| FailureClass::UsageLimit(Some(now + TimeDelta::minutes(minutes)));
        for (class, in_a_row, wanted) in [
            (FailureClass::Login, 1, "error"),
            (FailureClass::NeverAsked, 1, "error"),
            (FailureClass::Transient, 1, "1s"),
            (FailureClass::Transient, 4, "8s"),
            (FailureClass::Transient, 5, "error"),
            (FailureClass::Lost, 1, "afresh"),
            (FailureClass::Lost, 5, "error"),
            (lifts_in(1), 1, "61s"),
            (lifts_in(-1), 2, "2s"),
            (lifts_in(120), 1, "limit"),
            (lifts_in(361), 1, "limit"),
            (FailureClass::UsageLimit(None), 5, "limit"),
        ] {
            let setback = Setback {
                failure: &Failure { class, message: String::new() },
                in_a_row,
                agent: "the agent",
                settings: &Settings::default(),
                time_left: Some(Duration::from_secs(3600)),
                now,
            };
            let got = match setback.remedy() {
                Remedy::StartAfresh => "afresh".into(),
                Remedy::WaitUntil(until) => format!("{}s", (until - now).num_seconds()),
                Remedy::End(ending) => ending.outcome().to_string(),
            };
            assert_eq!(got, wanted, "{class:?}, failure {in_a_row}");
        }
    }
}
