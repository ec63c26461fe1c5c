//! How a turn of the agent can go, and what it costs.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::evidence::{Refusal, Verdict};
use super::ids::TreeId;
use super::snapshot::Trees;
use super::sweep::Phase;
use super::trial::CheckOutput;
use super::units::Span;

/// One turn of the agent, with its check result and verdict. It is stored as part of the event `chosen`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub iteration: u32,
    pub phase: Option<Phase>,
    pub hypotheses: Vec<String>,
    /// `None` until the agent has reported it.
    pub usage: Option<Usage>,
    /// Whether the agent called tools, and was denied every one.
    pub every_tool_denied: bool,
    pub end: TurnEnd,
    /// The project's tree before the turn, not counting ignored files.
    pub before: Option<TreeId>,
    /// The run's snapshots after the turn.
    pub after: Option<Trees>,
    pub check: Option<CheckOutput>,
    pub verdict: Option<Verdict>,
}

impl Turn {
    pub fn message(&self) -> &str {
        match &self.end {
            TurnEnd::Replied { message, .. } => message,
            _ => "",
        }
    }

    pub fn signal(&self) -> Option<Signal> {
        match self.end {
            TurnEnd::Replied { signal, .. } => signal,
            _ => None,
        }
    }

    pub fn tree(&self) -> Option<&TreeId> {
        self.after.as_ref().map(|trees| &trees.head.tree)
    }

    /// Whether the turn changed any file. Without snapshots this is unknown, and is assumed to be true.
    pub fn changed_files(&self) -> bool {
        self.tree().is_none() || self.tree() != self.before.as_ref()
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match &self.verdict {
            Some(Verdict::Refused { refusal, .. }) => Some(refusal),
            _ => None,
        }
    }
}

/// A status that the agent reports with a token in its last message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Resolved,
    Blocked,
    Clarify,
    Approved,
    Objection,
}

impl Signal {
    pub const ALL: [Self; 5] = [Self::Resolved, Self::Blocked, Self::Clarify, Self::Approved, Self::Objection];
    pub const OF_FIXER: [Self; 3] = [Self::Resolved, Self::Blocked, Self::Clarify];
    pub const OF_REVIEWER: [Self; 2] = [Self::Approved, Self::Objection];

    /// The token that the agent writes for this signal.
    pub fn token(self) -> &'static str {
        match self {
            Self::Resolved => "[DAVELOOP:RESOLVED]",
            Self::Blocked => "[DAVELOOP:BLOCKED]",
            Self::Clarify => "[DAVELOOP:CLARIFY]",
            Self::Approved => "[DAVELOOP:APPROVED]",
            Self::Objection => "[DAVELOOP:OBJECTION]",
        }
    }
}

impl Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Resolved => "RESOLVED",
            Self::Blocked => "BLOCKED",
            Self::Clarify => "CLARIFY",
            Self::Approved => "APPROVED",
            Self::Objection => "OBJECTION",
        })
    }
}

/// How a turn ended. Each of these uses up an iteration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum TurnEnd {
    Replied {
        message: String,
        signal: Option<Signal>,
    },
    TimedOut,
    Crashed {
        message: String,
    },
    /// The turn was interrupted by Ctrl-C or a limit, or daveloop itself died.
    #[serde(rename = "cut")]
    Interrupted,
}

/// The result of a turn that is not repeated: the agent's last message, or the reason why there is none.
pub enum TurnReply {
    Reply(String),
    NoReply { reason: String },
}

impl TurnReply {
    pub fn from_end(end: Option<&TurnEnd>, timeout: Span) -> Self {
        match end {
            Some(TurnEnd::Replied { message, .. }) => Self::Reply(message.clone()),
            Some(TurnEnd::Crashed { message }) => Self::NoReply { reason: message.clone() },
            _ => Self::NoReply { reason: format!("it timed out after {timeout}") },
        }
    }
}

/// Why the agent could not take its turn. None of these uses up an iteration.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub class: FailureClass,
    pub message: String,
}

impl Failure {
    /// Whether this kind of failure stops the agent before it has spent anything.
    pub fn came_before_any_request(&self) -> bool {
        matches!(self.class, FailureClass::Login | FailureClass::Launch | FailureClass::NeverAsked)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureClass {
    Login,
    Billing,
    Launch,
    /// The agent ended the turn without asking the model, as when a hook blocks the prompt.
    NeverAsked,
    Transient,
    /// The conversation overflowed, no longer exists, or is one that the model refuses.
    ConversationLost,
    /// The account has used up its allowance, until this time if the agent named one.
    UsageLimit(Option<DateTime<Utc>>),
    /// The agent spent what was left of the cost cap.
    Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Payer {
    ApiKey,
    /// A subscription pays. This is used only when it is certain, because it lifts the default cost cap.
    Subscription,
    /// The subscription's allowance is used up, and further usage is billed.
    ExtraUsage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub cost_usd: f64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.cost_usd += other.cost_usd;
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}
