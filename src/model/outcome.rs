//! How a run ends, and the one place where that becomes an exit status.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Unprovable, Verdict};

pub const EXIT_FAILED: u8 = 1;
pub const EXIT_USAGE: u8 = 2;
pub const EXIT_STILL_RUNNING: u8 = 124;
pub const EXIT_INTERRUPTED: u8 = 130;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "ending", rename_all = "snake_case")]
pub enum Ending {
    Resolved {
        evidence: Box<Evidence>,
    },
    /// `verify` found that the change is not a fix.
    Refused {
        reason: String,
    },
    /// A sweep left no finding open.
    Clean,
    /// The command passed before any turn.
    NothingToFix,
    /// The agent insisted on a fix that changed no file.
    Unchanged,
    Blocked,
    Unprovable(Unprovable),
    NeedsInput {
        question: String,
    },
    Stalled {
        reason: String,
    },
    MaxIterations,
    Limit {
        reason: String,
        #[serde(default)]
        limit: LimitKind,
    },
    Error {
        message: String,
    },
    /// The agent could not work on this task, but other tasks may still succeed.
    Failed {
        message: String,
    },
    /// The user's command could not start.
    BadInput {
        message: String,
    },
    Interrupted,
    /// An attempt stopped because another had been proved.
    #[serde(rename = "overtaken")]
    Superseded,
}

/// Which limit ended a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    Cost,
    Time,
    /// The limit that the agent's provider sets on an account.
    Usage,
    /// The journal records only the reason as text, and not the kind of limit.
    #[default]
    Unrecorded,
}

/// The JSON field `outcome`: how a run ended, or that it has not yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Queued,
    Running,
    Resolved,
    Refused,
    Unchanged,
    Blocked,
    NeedsInput,
    Stalled,
    MaxIterations,
    Limit,
    Error,
    Interrupted,
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Resolved => "resolved",
            Self::Refused => "refused",
            Self::Unchanged => "unchanged",
            Self::Blocked => "blocked",
            Self::NeedsInput => "needs_input",
            Self::Stalled => "stalled",
            Self::MaxIterations => "max_iterations",
            Self::Limit => "limit",
            Self::Error => "error",
            Self::Interrupted => "interrupted",
        })
    }
}

impl Ending {
    pub fn resolved(evidence: Evidence) -> Self {
        Self::Resolved { evidence: Box::new(evidence) }
    }

    pub fn cost_limit(reason: impl Into<String>) -> Self {
        Self::Limit { reason: reason.into(), limit: LimitKind::Cost }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Resolved { .. } | Self::Clean => Outcome::Resolved,
            Self::Refused { .. } => Outcome::Refused,
            Self::NothingToFix | Self::Unchanged => Outcome::Unchanged,
            Self::Blocked | Self::Unprovable(_) => Outcome::Blocked,
            Self::NeedsInput { .. } => Outcome::NeedsInput,
            Self::Stalled { .. } => Outcome::Stalled,
            Self::MaxIterations => Outcome::MaxIterations,
            Self::Limit { .. } => Outcome::Limit,
            Self::Error { .. } | Self::Failed { .. } | Self::BadInput { .. } => Outcome::Error,
            Self::Interrupted | Self::Superseded => Outcome::Interrupted,
        }
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Resolved { .. } | Self::Clean | Self::NothingToFix => 0,
            Self::BadInput { .. } => EXIT_USAGE,
            Self::Interrupted => EXIT_INTERRUPTED,
            _ => EXIT_FAILED,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Refused { reason }
            | Self::Unprovable(Unprovable { reason, .. })
            | Self::Stalled { reason }
            | Self::Limit { reason, .. } => Some(reason),
            Self::Error { message } | Self::Failed { message } | Self::BadInput { message } => Some(message),
            Self::Superseded => Some("another attempt was proved first"),
            _ => None,
        }
    }

    /// The evidence for the accepted fix, if there is one.
    pub fn evidence(&self) -> Option<&Evidence> {
        if let Self::Resolved { evidence } = self { Some(evidence) } else { None }
    }

    pub fn is_proved(&self) -> bool {
        self.evidence().is_some_and(|evidence| evidence.proof.before_and_after().is_some())
    }

    pub fn succeeded(&self) -> bool {
        self.exit_status() == 0
    }

    /// Whether the cause lies outside the task, so that it would stop the next task too.
    pub fn is_external(&self) -> bool {
        matches!(self, Self::Limit { .. } | Self::Error { .. } | Self::BadInput { .. } | Self::Interrupted)
    }
}

/// An ending that is reached deep inside a flow. It is returned as an error, so that `?` unwinds to the flow.
#[derive(Clone, Debug)]
pub struct Halt(pub Ending);

impl Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.reason() {
            Some(reason) => f.write_str(reason),
            None => self.0.outcome().fmt(f),
        }
    }
}

impl std::error::Error for Halt {}

impl From<Verdict> for Ending {
    /// The ending of a run in which no turn follows this verdict.
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Accepted(evidence) => Self::resolved(evidence),
            Verdict::Refused { refusal, .. } => Self::Refused { reason: refusal.to_string() },
            Verdict::Unchanged => Self::Unchanged,
            Verdict::Unprovable(unprovable) => Self::Unprovable(unprovable),
        }
    }
}

impl From<anyhow::Error> for Ending {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<Halt>() {
            Some(Halt(ending)) => ending.clone(),
            None => Self::Error { message: format!("{error:#}") },
        }
    }
}
