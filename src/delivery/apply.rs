//! `apply`: merges a run's changes into the user's folder, keeping the edits that the user has made since.

use anyhow::{Result, bail, ensure};

use super::selection::{latest_to_deliver, warning_if_unresolved};
use crate::checkout::{Checkout, Overlap};
use crate::model::debug_logging::MARKER;
use crate::model::event::Event;
use crate::model::snapshot::{Snapshot, Trees};
use crate::model::state::{Placement, State};
use crate::model::text;
use crate::run::logging::files_with_new_marks;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::run::recovery::recover;
use crate::run::{labs, records};
use crate::snapshots::OnConflict;
use crate::store::Liveness;
use crate::store::lock::{LockScope, TreeLock};
use crate::store::own_files::own_files;

pub struct ApplyReport {
    /// The run's state, with secrets masked.
    pub run: State,
    pub outcome: ApplyOutcome,
    /// Warnings and notes to show to the user.
    pub notices: Vec<String>,
}

pub enum ApplyOutcome {
    /// These files were written.
    Done(Vec<String>),
    /// The folder has the changes already.
    AlreadyDone,
    /// Nothing was touched, because the user's edits to these files overlap the run's.
    Refused(Vec<String>),
}

pub fn apply(project: &Project, wanted: Option<&str>) -> Result<ApplyReport> {
    let records_dir = &project.records_dir;
    // An unknown id is refused before the lock creates any records.
    records_dir.find(wanted)?;
    let lock = TreeLock::take(records_dir, LockScope::RecordsAndFiles)?;
    let mut notices = recover(project, &lock)?;
    let id =
        latest_to_deliver(records_dir, wanted, |run| !matches!(run.placement, Placement::InTree | Placement::Applied))?
            .header
            .id;
    let _liveness = Liveness::claim(&records_dir.run_dir(&id))?;
    let mut no_view = Vec::new();
    let mut recorder = Recorder::open(records_dir, &id, &mut no_view)?;
    recorder.ignore_parked_follow_up();
    let outcome = merge(project, &lock, &mut recorder, &mut notices)?;
    if let ApplyOutcome::Done(_) = outcome {
        notices.extend(warning_if_unresolved(&recorder.state));
    }
    Ok(ApplyReport { run: recorder.shown, outcome, notices })
}

pub(super) fn merge(
    project: &Project,
    _lock: &TreeLock,
    recorder: &mut Recorder,
    notices: &mut Vec<String>,
) -> Result<ApplyOutcome> {
    let state = recorder.state.clone();
    let id = &state.header.id;
    let no_changes = format!("run {id} made no changes; use `daveloop list` to see the other runs");
    let Some(trees) = state.own_changes() else { bail!(no_changes) };
    let mut checkout = project.checkout_for(&state.header);
    let start = with_applied_changes(project, &checkout, &state, &trees.base)?;
    let transition = checkout.transition(&start, &trees.head)?;
    let changes_files = !transition.changes.is_empty() || start != trees.base;
    ensure!(changes_files || trees.base.permissions != trees.head.permissions, no_changes);
    // A run that worked in place already made its changes in the folder. If they are gone, the user removed them.
    if state.placement == Placement::InTree {
        return Ok(ApplyOutcome::AlreadyDone);
    }
    let whole_change = checkout.snapshots().changes(&trees.base, &trees.head)?;
    let discarded = checkout.discarded(&whole_change, state.start_commit.as_ref())?;
    let plan = checkout.plan(transition, Overlap::LeaveTheFile)?;
    if !plan.conflicts().is_empty() {
        return Ok(ApplyOutcome::Refused(plan.conflicts()));
    }
    if state.has_had_logging {
        let files = logging_left_after_apply(&mut checkout, &state, &start, &trees.head)?;
        ensure!(
            files.is_empty(),
            "nothing was applied, because logging that you have edited or moved would be left in {}; delete the lines \
             that are marked {MARKER}, and run `daveloop apply {id}` again",
            text::list(&files, 10)
        );
    }
    if !plan.overlapped.is_empty() {
        let paths: Vec<_> = plan.overlapped.iter().map(|change| &change.path).collect();
        notices.push(format!(
            "These git-ignored files were skipped because you also changed them: {}",
            text::list(&paths, 10)
        ));
    }
    if plan.is_empty() {
        return Ok(ApplyOutcome::AlreadyDone);
    }

    let paths = plan.paths();
    notices.extend(recorder.write_files(&checkout, plan, Event::Applied)?.remarks());
    labs::restore_scratch_files(project, &state, &state.header.dir);
    if !discarded.is_empty() {
        let files = text::list(&discarded, 50);
        notices.push(format!(
            "Applying the run discarded uncommitted work in {files}. To restore it, run `daveloop undo {id}`."
        ));
    }
    // The changes are already applied, so a failure of this check is not reported.
    if let Ok(edited) = edited_since(&mut checkout, &state, trees)
        && !edited.is_empty()
    {
        let files = text::list(&edited, 10);
        notices.push(format!("The run's tests did not cover changes made to these files since it began: {files}"));
    }
    notices.extend(records::write(project, recorder).err().map(|error| format!("{error:#}")));
    Ok(ApplyOutcome::Done(paths))
}

/// Returns `base` with the earlier changes of the run or its attempts that the folder has, such as a fix before its
/// follow-up, or logging. A file that the user has put back since is left as it is in `base`.
fn with_applied_changes(project: &Project, checkout: &Checkout, run: &State, base: &Snapshot) -> Result<Snapshot> {
    let records_dir = &project.records_dir;
    let attempts = records_dir.attempts_of(&run.header.id);
    let of_attempts = attempts.iter().filter_map(|id| records_dir.load(id).ok()?.applied);
    let applied: Vec<_> = run.applied.clone().into_iter().chain(of_attempts).collect();
    // These may have reached the folder in another way, as when the user has merged the run's branch.
    let others = run.handed_over.iter().filter(|version| Some(*version) != run.trees.as_ref());
    let mut start = base.clone();
    for version in applied.iter().chain(others.filter(|version| !applied.contains(version))) {
        let transition = checkout.transition(&version.base, &version.head)?;
        let mut changes = transition.changes.clone();
        let plan = checkout.plan(transition, Overlap::LeaveTheFile)?;
        let mut missing = plan.paths();
        // Where a version is known to have been applied, a conflict means that the user has edited it since.
        if !applied.contains(version) {
            missing.extend(plan.overlapped.iter().map(|change| change.path.to_string()));
        }
        changes.retain(|change| !missing.contains(&change.path.to_string()));
        start = checkout.snapshots().rebase(&changes, &version.base, &start, OnConflict::PreferChange)?.snapshot;
    }
    Ok(start)
}

/// The files that would have marked lines which `head` lacks, if the changes from `start` to `head` were applied.
fn logging_left_after_apply(
    checkout: &mut Checkout,
    run: &State,
    start: &Snapshot,
    head: &Snapshot,
) -> Result<Vec<String>> {
    let now = checkout.first_snapshot(&own_files(run.settings(), &run.header.dir), Some(head))?;
    let snapshots = checkout.snapshots();
    let merged = snapshots.rebase(&snapshots.changes(start, head)?, start, &now, OnConflict::PreferTarget)?.snapshot;
    files_with_new_marks(&snapshots.changes(head, &merged)?, snapshots)
}

/// The files in which the folder differs from the tree that the run tested.
fn edited_since(checkout: &mut Checkout, run: &State, trees: &Trees) -> Result<Vec<String>> {
    let now = checkout.first_snapshot(&own_files(run.settings(), &run.header.dir), Some(&trees.head))?;
    let changes = checkout.snapshots().changes(&trees.head, &now)?;
    Ok(changes.iter().filter(|change| !change.ignored).map(|change| change.path.to_string()).collect())
}
