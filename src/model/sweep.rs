//! The phases and findings of a sweep, as stored in its journal and shown in its reports.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::evidence::ProofLevel;

/// The folder for a sweep's prompts and reports. The name is kept for compatibility with etch-loop.
pub const FOLDER: &str = "etch-loop";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Scan,
    Fix,
    Break,
    Run,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Scan, Self::Fix, Self::Break, Self::Run];

    /// etch-loop's name for the phase's prompt.
    pub fn file(self) -> &'static str {
        match self {
            Self::Scan => "SCAN.md",
            Self::Fix => "ETCH.md",
            Self::Break => "BREAK.md",
            Self::Run => "RUN.md",
        }
    }

    pub fn reads_only(self) -> bool {
        matches!(self, Self::Scan | Self::Break)
    }
}

impl Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Scan => "scanner",
            Self::Fix => "fixer",
            Self::Break => "breaker",
            Self::Run => "runner",
        })
    }
}

/// How a phase went, after daveloop has checked it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseReport {
    pub round: u32,
    pub phase: Phase,
    pub status: PhaseStatus,
    pub summary: String,
    /// The findings that this phase reported, in its words.
    pub reported: Vec<String>,
    /// For an accepted fix: its diff, which the breaker attacks.
    pub diff: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PhaseStatus {
    Clear,
    Issues,
    Fixed,
    NoChange,
    RolledBack,
    /// The turn timed out or crashed, so it showed nothing.
    Failed,
}

impl Display for PhaseStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Clear => "clear",
            Self::Issues => "issues",
            Self::Fixed => "fixed",
            Self::NoChange => "no change",
            Self::RolledBack => "rolled back",
            Self::Failed => "failed",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub claim: String,
    #[serde(flatten)]
    pub state: FindingState,
    /// Whether a fixer has worked on the finding since it was last reported.
    pub attempted: bool,
    /// How many times the finding was reported again after a fixer had worked on it or it was closed.
    pub returns: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum FindingState {
    Open,
    Reproduced { command: String },
    Unverified,
    Dismissed { reason: String },
}

impl Finding {
    pub fn is_open(&self) -> bool {
        self.state == FindingState::Open
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.state, FindingState::Reproduced { .. } | FindingState::Unverified)
    }

    pub fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        match self.line {
            Some(line) => Some(format!("{file}:{line}")),
            None => Some(file.clone()),
        }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{place} — {}", self.claim),
            None => f.write_str(&self.claim),
        }
    }
}

impl Display for FindingState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Open => f.write_str("open"),
            Self::Reproduced { command } => write!(f, "fixed and reproduced: {command}"),
            Self::Unverified => f.write_str("fixed but unverified"),
            Self::Dismissed { reason } => write!(f, "dismissed: {reason}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sweep {
    pub phases: Vec<PhaseReport>,
    pub findings: Vec<Finding>,
}

impl Sweep {
    pub fn open(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_open())
    }

    /// The weakest proof behind any of its fixes.
    pub fn proof(&self) -> Option<ProofLevel> {
        if self.findings.iter().any(|finding| finding.state == FindingState::Unverified) {
            Some(ProofLevel::Unverified)
        } else if self.findings.iter().any(Finding::is_fixed) {
            Some(ProofLevel::Reproduced)
        } else {
            None
        }
    }

    pub fn count(&self, phase: Phase, status: PhaseStatus) -> usize {
        self.phases.iter().filter(|report| (report.phase, report.status) == (phase, status)).count()
    }
}
