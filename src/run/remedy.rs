//! Decides what to do when the agent cannot take its turn.

use std::time::Duration;

use chrono::{DateTime, Local, TimeDelta, Utc};

use crate::model::outcome::{Ending, LimitKind};
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::turn::{Failure, FailureClass, TurnEnd};

/// After this many failures or crashes in a row, the run ends.
pub const MAX_FAILURES: u32 = 5;
const MAX_WAIT: TimeDelta = TimeDelta::hours(6);

#[derive(Debug, PartialEq)]
/// What to do after a failed try at a turn.
pub enum Remedy {
    RestartConversation,
    WaitUntil(DateTime<Utc>),
    End(Ending),
}

/// A failure, with everything that affects the choice of remedy.
pub struct FailedTry<'a> {
    pub failure: &'a Failure,
    /// How many tries in a row have failed, including this one.
    pub in_a_row: u32,
    pub agent: &'a str,
    pub settings: &'a Settings,
    /// The time left until `--max-time`.
    pub time_left: Option<Duration>,
    pub now: DateTime<Utc>,
}

impl FailedTry<'_> {
    pub fn remedy(&self) -> Remedy {
        let Self { agent, failure, .. } = self;
        let message = &failure.message;
        let too_often = format!("{agent} failed {MAX_FAILURES} times in a row: {message}");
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
            FailureClass::UsageLimit(resets_at) => self.usage_limit_remedy(resets_at),
            // The problem is specific to this task's conversation, so the next task in a queue may still succeed.
            FailureClass::ConversationLost if self.is_out_of_retries() => {
                Remedy::End(Ending::Failed { message: too_often })
            }
            FailureClass::ConversationLost => Remedy::RestartConversation,
            FailureClass::Transient | FailureClass::Budget if self.is_out_of_retries() => error(too_often),
            FailureClass::Transient | FailureClass::Budget => self.back_off(),
        }
    }

    fn is_out_of_retries(&self) -> bool {
        self.in_a_row >= MAX_FAILURES
    }

    /// Waits 1, 2, 4 and then 8 seconds.
    fn back_off(&self) -> Remedy {
        Remedy::WaitUntil(self.now + TimeDelta::seconds(1 << (self.in_a_row - 1)))
    }

    fn usage_limit_remedy(&self, resets_at: Option<DateTime<Utc>>) -> Remedy {
        if self.settings.no_wait {
            return self.end_at_usage_limit("not waiting, because of --no-wait");
        }
        if self.is_out_of_retries() {
            return self.end_at_usage_limit("the limit did not reset");
        }
        let resets_at = match resets_at {
            Some(time) if time > self.now => time,
            _ => return self.back_off(),
        };
        let when = resets_at.with_timezone(&Local).format("%F %R");
        if resets_at - self.now > MAX_WAIT {
            return self.end_at_usage_limit(&format!("the limit resets at {when}, more than 6 hours from now"));
        }
        if self.time_left.is_some_and(|left| self.now + left < resets_at) {
            return self.end_at_usage_limit(&format!("the limit resets at {when}, after --max-time runs out"));
        }
        Remedy::WaitUntil(resets_at + TimeDelta::seconds(1))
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
            None if settings.agent_command.is_some() => format!(
                "{agent} could not start: {}. To correct --agent-command, start a new run.",
                failure.message.trim_end_matches('.')
            ),
            None => format!("{agent} could not start: {}", failure.message),
        }
    }
}

fn error(message: String) -> Remedy {
    Remedy::End(Ending::Error { message })
}

/// Extracts the option that a program's argument parser rejected from its error message.
fn rejected_option(message: &str) -> Option<&str> {
    for prefix in ["unknown option '", "unexpected argument '"] {
        if let Some((_, rest)) = message.split_once(prefix) {
            return rest.split('\'').next();
        }
    }
    None
}

/// Returns an ending if every tool call was denied in the last two turns. It also stops the queue, because the next run
/// would be denied too.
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

/// Returns an ending if the agent crashed in each of the last [`MAX_FAILURES`] turns.
pub fn crash_streak(state: &State) -> Option<Ending> {
    let latest = state.turns[state.turns_before_start..].last_chunk::<{ MAX_FAILURES as usize }>()?;
    if !latest.iter().all(|turn| matches!(turn.end, TurnEnd::Crashed { .. })) {
        return None;
    }
    let TurnEnd::Crashed { message } = &latest.last()?.end else { return None };
    Some(Ending::Failed { message: format!("{MAX_FAILURES} times in a row, {message}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_has_its_remedy() {
        let now = Utc::now();
        let resets_in = |minutes| FailureClass::UsageLimit(Some(now + TimeDelta::minutes(minutes)));
        for (class, in_a_row, wanted) in [
            (FailureClass::Login, 1, "error"),
            (FailureClass::NeverAsked, 1, "error"),
            (FailureClass::Transient, 1, "1s"),
            (FailureClass::Transient, 4, "8s"),
            (FailureClass::Transient, 5, "error"),
            (FailureClass::ConversationLost, 1, "restart"),
            (FailureClass::ConversationLost, 5, "error"),
            (resets_in(1), 1, "61s"),
            (resets_in(-1), 2, "2s"),
            (resets_in(120), 1, "limit"),
            (resets_in(361), 1, "limit"),
            (FailureClass::UsageLimit(None), 5, "limit"),
        ] {
            let failed_try = FailedTry {
                failure: &Failure { class, message: String::new() },
                in_a_row,
                agent: "the agent",
                settings: &Settings::default(),
                time_left: Some(Duration::from_secs(3600)),
                now,
            };
            let got = match failed_try.remedy() {
                Remedy::RestartConversation => "restart".into(),
                Remedy::WaitUntil(until) => format!("{}s", (until - now).num_seconds()),
                Remedy::End(ending) => ending.outcome().to_string(),
            };
            assert_eq!(got, wanted, "{class:?}, failure {in_a_row}");
        }
    }
}
