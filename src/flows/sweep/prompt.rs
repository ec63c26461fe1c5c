//! A phase's prompt: its role, which the project may have written, and then this round's facts and the reply's format.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::flows::Order;
use crate::model::evidence::Verdict;
use crate::model::settings::{SweepTask, Task};
use crate::model::state::State;
use crate::model::sweep::{FindingState, Phase};
use crate::model::text;
use crate::store::{files, prompts};

pub const FOLDER: &str = "etch-loop";

/// The key under which a role is frozen with the run. Roles are plain text, not templates.
fn key(phase: Phase) -> String {
    format!("{FOLDER}/{}", phase.file())
}

pub fn built_in_role(overrides: &BTreeMap<String, String>, phase: Phase, notes: &str) -> Result<String> {
    prompts::render(overrides, phase.file(), json!({"notes": notes}))
}

/// The project's own roles. `fixer` is `--prompt`, and the others are beside it.
pub fn roles(dir: &Path, fixer: Option<&Path>) -> Result<BTreeMap<String, String>> {
    let folder = fixer.and_then(Path::parent).map_or_else(|| dir.join(FOLDER), Into::into);
    let mut roles = BTreeMap::new();
    for phase in Phase::ALL {
        let given = fixer.filter(|_| phase == Phase::Fix).map(Path::to_owned);
        if let Some(path) = given.or_else(|| Some(folder.join(phase.file())).filter(|path| path.exists())) {
            let role = text::clean(&files::read_text(&path)?).trim().to_owned();
            ensure!(
                !role.is_empty(),
                "{} is empty; write the {phase}'s prompt there, or delete the file",
                path.display()
            );
            roles.insert(key(phase), role);
        }
    }
    Ok(roles)
}

pub fn for_phase(state: &State, phase: Phase) -> Result<String> {
    let header = &state.header;
    let sweep = anyhow::Context::context(state.flow.sweep(), "this run is not a sweep")?;
    let Task::Sweep(SweepTask { focus, as_user, .. }) = &header.task else { bail!("run {} is not a sweep", header.id) };
    let role =
        header.prompts.get(&key(phase)).cloned().map_or_else(|| built_in_role(&header.prompts, phase, ""), Ok)?;
    let mut fixes = sweep.phases.iter().filter(|report| report.phase == Phase::Fix);
    let (findings, diff): (Vec<String>, Option<String>) = match phase {
        Phase::Scan | Phase::Fix => (sweep.open().map(ToString::to_string).collect(), None),
        Phase::Break => fixes.next_back().map(|fix| (fix.reported.clone(), fix.diff.clone())).unwrap_or_default(),
        Phase::Run => (
            fixes.clone().flat_map(|fix| fix.reported.clone()).collect(),
            Some(fixes.filter_map(|fix| fix.diff.as_deref()).collect()),
        ),
    };
    let dismissed = sweep.findings.iter().filter(|it| matches!(it.state, FindingState::Dismissed { .. }));
    let last_fix = state.turns.iter().rfind(|turn| turn.phase == Some(Phase::Fix)).filter(|_| phase == Phase::Fix);
    let setback = match last_fix.and_then(|turn| turn.verdict.as_ref()) {
        Some(Verdict::Refused { refusal, output, .. }) => {
            Some(json!({"reason": refusal.to_string(), "output": text::excerpt(output, 8 << 10)}))
        }
        _ => None,
    };
    let values = json!({
        "role": role,
        "phase": phase,
        "focus": focus,
        "as_user": as_user,
        "findings": findings.iter().map(|finding| format!("- {finding}\n")).collect::<String>(),
        "dismissed": dismissed.map(|it| format!("- {it} ({})\n", it.state)).collect::<String>(),
        "setback": setback,
        "diff": diff.as_deref().map(|diff| text::excerpt(diff, super::LONGEST_DIFF)),
        "suite": header.suite,
        "messages": state.guidance,
        "instructions": header.instructions,
    });
    prompts::render(&header.prompts, "sweep.md", values)
}

/// What `--dry-run` shows.
pub fn preview(order: &Order, task: Task) -> Result<Vec<(String, String)>> {
    let state = State::new(order.header("ID", task), chrono::Utc::now());
    Phase::ALL.into_iter().map(|phase| Ok((format!("The {phase}"), for_phase(&state, phase)?))).collect()
}
