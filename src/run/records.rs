//! Writes the files that a run leaves for people to read: its patch and its summary.

use std::path::Path;

use anyhow::{Context, Result};

use super::project::Project;
use super::recorder::Recorder;
use super::secret_sources;
use crate::model::local_paths::LocalPaths;
use crate::model::state::State;
use crate::process::secrets;
use crate::store::files;
use crate::store::own_files::etch_reports;
use crate::view::markdown;

/// The run's changes, byte for byte.
pub fn patch(project: &Project, state: &State) -> Result<Vec<u8>> {
    match &state.trees {
        Some(trees) => project.checkout().snapshots().patch(&trees.base, &trees.head),
        None => Ok(proposed_repair(state).into_bytes()),
    }
}

/// The run's changes as text, in which binary files are only named.
pub fn readable_patch(project: &Project, state: &State) -> Result<String> {
    match &state.trees {
        Some(trees) => project.checkout().snapshots().readable_patch(&trees.base, &trees.head),
        None => Ok(proposed_repair(state)),
    }
}

/// The diff of the repair that `script` found. It serves as the patch without `--write`, when no file is changed.
fn proposed_repair(state: &State) -> String {
    state.flow.repair().map(|repair| repair.diff.clone()).unwrap_or_default()
}

/// Writes the patch and the summary, and returns the summary.
pub fn write(project: &Project, recorder: &Recorder) -> Result<String> {
    let state = &recorder.shown;
    recorder.logs.restore();
    // A summary is useful even if its diff cannot be made.
    let diff = readable_patch(project, state).unwrap_or_default();
    secret_sources::recall_from_files(project, &state.header.id);
    let summary = markdown::summary(state, &secrets().mask(&diff), &local_paths(state));
    files::write_atomically(&state.header.summary_path(), &summary)?;
    if state.flow.sweep().is_some() && state.header.delivery().reaches_users_folder() {
        write_etch_report(state, &summary)?;
    }
    let patch = patch(project, state).context("cannot make the patch")?;
    files::write_atomically(&state.header.patch_path(), patch)?;
    write_follow_up_patch(project, state)?;
    Ok(summary)
}

fn write_follow_up_patch(project: &Project, state: &State) -> Result<()> {
    let Some((without_edits, with_edits)) = state.follow_up_edits() else { return Ok(()) };
    let path = state.header.follow_up_patch_path();
    if state.has_parked_follow_up() {
        files::write_atomically(&path, project.checkout().snapshots().patch(without_edits, with_edits)?)?;
    }
    Ok(())
}

/// The run's local paths, which must be rewritten in text that other people will read.
pub fn local_paths(run: &State) -> LocalPaths {
    let mut folders = vec![run.header.root.as_deref().unwrap_or(&run.header.dir)];
    folders.extend(run.copy.as_ref().map(|copy| copy.path.as_path()));
    LocalPaths::new(&folders, is_on_disk)
}

fn is_on_disk(path: &Path) -> bool {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(below), Some(home)) => home.join(below).exists(),
        _ => path.exists(),
    }
}

/// Copies a sweep's summary to the folder where etch-loop kept its reports. The folder has its own `.gitignore`, so no
/// report is committed.
fn write_etch_report(state: &State, summary: &str) -> Result<()> {
    let folder = etch_reports(&state.header.dir);
    let (time, suffix) = chrono::NaiveDateTime::parse_and_remainder(&state.header.id, "%Y%m%d_%H%M%S")?;
    let name = format!("etch-report-{}{suffix}.md", time.format("%Y-%m-%d-%H-%M-%S"));
    files::write_user_file(&folder.join(".gitignore"), "*\n")?;
    files::write_atomically(&folder.join(name), summary)
}
