//! Finishes an interrupted commit, or an interrupted write to the user's files.

use anyhow::Result;

use crate::checkout::{Checkout, WritePurpose};
use crate::model::event::{Event, Sink};
use crate::model::place::Place;
use crate::model::text;
use crate::run::project::Project;
use crate::run::recorder::Recorder;
use crate::snapshots::CommitOutcome;
use crate::store::lock::{self, TreeLock};

/// Finishes any interrupted write or commit, and returns notices for the user.
///
/// Unlike the rest of a recovery, this must never be skipped, because some of the user's files may exist only in the
/// snapshot store.
pub fn repair_files(project: &Project, _lock: &TreeLock) -> Result<Vec<String>> {
    let records_dir = &project.records_dir;
    let checkout = project.checkout();
    if !checkout.needs_repair() {
        return Ok(Vec::new());
    }
    // A swap or a commit belongs to the active run, or else to the last run that worked in this folder.
    let last_in_place = || {
        records_dir
            .ids()
            .into_iter()
            .rfind(|id| !records_dir.load(id).is_ok_and(|run| run.header.place == Place::PrivateCopy))
    };
    let id = checkout.run_of_unfinished_write()?.or_else(|| lock::active_run(records_dir)).or_else(last_in_place);
    let Some(id) = id.filter(|id| records_dir.load(id).is_ok()) else {
        return finish_write(&checkout, &mut Vec::new());
    };
    let mut no_view = Vec::new();
    let mut recorder = Recorder::open(records_dir, &id, &mut no_view)?;
    recorder.as_of = Some(recorder.state.last_event);
    let checkout = project.checkout_for(&recorder.state.header);
    let mut notices = finish_write(&checkout, &mut recorder)?;
    notices.extend(finish_commit(&checkout, &mut recorder)?);
    Ok(notices)
}

fn finish_write(checkout: &Checkout, journal: &mut impl Sink) -> Result<Vec<String>> {
    let Some((purpose, written)) = checkout.finish_write()? else { return Ok(Vec::new()) };
    let mut notices = Vec::new();
    match purpose {
        WritePurpose::Swap => {
            notices.push(
                "A run died while it was testing another version of the files. Your files have been put back.".into(),
            );
        }
        WritePurpose::Permanent { run, event } => {
            notices.push(format!(
                "daveloop was interrupted while it was {} run {run}, and has now finished doing so.",
                describe_write(&event)
            ));
            journal.emit(*event);
        }
    }
    let mut remarks = written.remarks();
    // The crashed process may have made backups without telling the user where they are.
    let folders = checkout.folders_of_copies();
    if !folders.is_empty() {
        let folders: Vec<_> = folders.iter().map(|folder| folder.display()).collect();
        remarks.push(format!("Copies of the replaced files are in {}", text::list(&folders, folders.len())));
    }
    for remark in &remarks {
        journal.warn(remark.clone());
    }
    journal.check()?;
    checkout.close_write()?;
    Ok([notices, remarks].concat())
}

/// Completes "while it was ... run ID".
fn describe_write(event: &Event) -> &'static str {
    match event {
        Event::Undone => "undoing",
        Event::Applied => "applying",
        Event::Parked => "parking the changes of",
        Event::Unparked => "restoring the parked changes of",
        _ => "writing files for",
    }
}

fn finish_commit(checkout: &Checkout, recorder: &mut Recorder) -> Result<Option<String>> {
    let Some(committer) = checkout.committer() else { return Ok(None) };
    let Some(outcome) = committer.repair()? else {
        return Ok(None);
    };
    let notice = match &outcome {
        CommitOutcome::Committed { commit, .. } => {
            format!("A run died just after it had made the commit {commit:.10}.")
        }
        _ => {
            "A run died while it was committing. Nothing was committed, and its changes are still in the working tree."
                .into()
        }
    };
    recorder.record_commit(&committer, outcome)?;
    Ok(Some(notice))
}
