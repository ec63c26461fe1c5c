//! Builds a phase's prompt from its role, which the project can override, this round's facts, and the reply format.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::json;

use crate::flows::preview::PreviewPart;
use crate::model::evidence::Verdict;
use crate::model::header::{SweepTask, Task};
use crate::model::ids::RunId;
use crate::model::state::State;
use crate::model::sweep::{FOLDER, FindingState, Phase, Sweep};
use crate::model::text;
use crate::run::config::RunConfig;
use crate::run::setup_prompt::describe_setup;
use crate::store::{files, prompts};

pub(super) const MAX_DIFF_BYTES: usize = 96 << 10;
const MAX_REFUSAL_OUTPUT_BYTES: usize = 8 << 10;

/// The key under which a role is saved in the run's header. Roles are plain text, not templates.
fn role_key(phase: Phase) -> String {
    format!("{FOLDER}/{}", phase.file())
}

pub fn built_in_role(overrides: &BTreeMap<String, String>, phase: Phase, notes: &str) -> Result<String> {
    prompts::render(overrides, phase.file(), json!({"notes": notes}))
}

/// Reads the project's custom roles. `fixer` is the `--prompt` file; if it is given, the other roles are read from its
/// folder.
pub fn roles(dir: &Path, fixer: Option<&Path>) -> Result<BTreeMap<String, String>> {
    let folder = match fixer.and_then(Path::parent) {
        Some(beside_fixer) => beside_fixer.to_owned(),
        None => dir.join(FOLDER),
    };
    let mut roles = BTreeMap::new();
    for phase in Phase::ALL {
        let in_folder = folder.join(phase.file());
        let path = match fixer {
            Some(given) if phase == Phase::Fix => given,
            _ if in_folder.exists() => &in_folder,
            _ => continue,
        };
        roles.insert(role_key(phase), read_role(path, phase)?);
    }
    Ok(roles)
}

fn read_role(path: &Path, phase: Phase) -> Result<String> {
    let role = text::clean(&files::read_text(path)?).trim().to_owned();
    ensure!(!role.is_empty(), "{} is empty; write the {phase}'s prompt there, or delete the file", path.display());
    Ok(role)
}

pub fn for_phase(state: &State, phase: Phase) -> Result<String> {
    let header = &state.header;
    let sweep = state.flow.sweep().context("this run is not a sweep")?;
    let Task::Sweep(SweepTask { focus, as_user, .. }) = &header.task else { bail!("run {} is not a sweep", header.id) };
    let role = match header.prompts.get(&role_key(phase)) {
        Some(custom_role) => custom_role.clone(),
        None => built_in_role(&header.prompts, phase, "")?,
    };
    let PhaseInput { findings, diff } = PhaseInput::for_phase(sweep, phase);
    let refused_fix = if phase == Phase::Fix { RefusedFix::of_last_fix(state) } else { None };
    let values = json!({
        "role": role,
        "phase": phase,
        "focus": focus,
        "as_user": as_user,
        "findings": findings.iter().map(|finding| format!("- {finding}\n")).collect::<String>(),
        "dismissed": dismissed_list(sweep),
        "setback": refused_fix,
        "diff": diff.as_deref().map(|diff| text::excerpt(diff, MAX_DIFF_BYTES)),
        "suite": header.suites().first(),
        "suites": header.suites(),
        "conditions": describe_setup(header)?,
        "messages": state.user_messages,
        "instructions": header.instructions,
    });
    prompts::render(&header.prompts, "sweep.md", values)
}

/// The findings and the diff that a phase works on.
struct PhaseInput {
    findings: Vec<String>,
    diff: Option<String>,
}

impl PhaseInput {
    /// The scanner and the fixer get the open findings, the breaker gets the last fix, and the runner gets every fix.
    fn for_phase(sweep: &Sweep, phase: Phase) -> Self {
        let fixes: Vec<_> = sweep.phases.iter().filter(|report| report.phase == Phase::Fix).collect();
        match phase {
            Phase::Scan | Phase::Fix => Self { findings: sweep.open().map(ToString::to_string).collect(), diff: None },
            Phase::Break => match fixes.last() {
                Some(fix) => Self { findings: fix.reported.clone(), diff: fix.diff.clone() },
                None => Self { findings: Vec::new(), diff: None },
            },
            Phase::Run => Self {
                findings: fixes.iter().flat_map(|fix| fix.reported.clone()).collect(),
                diff: Some(fixes.iter().filter_map(|fix| fix.diff.as_deref()).collect()),
            },
        }
    }
}

/// Why a fix was refused.
#[derive(Serialize)]
struct RefusedFix {
    reason: String,
    output: String,
}

impl RefusedFix {
    fn of_last_fix(state: &State) -> Option<Self> {
        let last_fix = state.turns.iter().rfind(|turn| turn.phase == Some(Phase::Fix))?;
        let Some(Verdict::Refused { refusal, output, .. }) = &last_fix.verdict else { return None };
        Some(Self { reason: refusal.to_string(), output: text::failure_first(output, MAX_REFUSAL_OUTPUT_BYTES) })
    }
}

fn dismissed_list(sweep: &Sweep) -> String {
    let dismissed = sweep.findings.iter().filter(|finding| matches!(finding.state, FindingState::Dismissed { .. }));
    dismissed.map(|finding| format!("- {finding} ({})\n", finding.state)).collect()
}

/// What `--dry-run` shows: a title and a prompt for each phase.
pub fn preview(config: &RunConfig, task: Task) -> Result<Vec<PreviewPart>> {
    let state = State::new(config.header(&RunId::placeholder(), task), chrono::Utc::now());
    let mut prompts = Vec::new();
    for phase in Phase::ALL {
        prompts.push(PreviewPart { title: format!("The {phase}"), text: for_phase(&state, phase)? });
    }
    Ok(prompts)
}
