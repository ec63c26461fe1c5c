//! Makes the labs that a run works in.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::project::Project;
use super::variables;
use crate::lab::{self, CopySpec, CopyStart, Lab, LabConfig};
use crate::model::header::Header;
use crate::model::isolation::{CopyForm, Isolation};
use crate::model::place::Place;
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::process::Stop;
use crate::store::copies::CopyFolder;
use crate::store::{files, scratch};

/// Creates the lab in which the run's agent works. `run` must already have the settings that it will continue with.
pub fn for_run(project: &Project, run: &State, stop: Stop) -> Result<Lab> {
    let header = &run.header;
    match header.place {
        Place::UsersFolder => in_users_folder(project, header, stop),
        Place::PrivateCopy => {
            let folder = CopyFolder::create(&project.records_dir, &header.id)?;
            let lab = copy_at(folder, project, run, start_of(run), stop.clone(), stop)?;
            scratch::copy(&kept_scratch_files(project, header), &scratch::folder_in(lab.dir()));
            Ok(lab)
        }
    }
}

/// Creates an extra lab, in a private copy of the run's latest snapshot. `purpose` is a word such as "bisect".
///
/// Copying is given up when `stop_copying` fires. The lab's commands stop with `stop`.
pub fn extra_copy(project: &Project, run: &State, purpose: &str, stop_copying: Stop, stop: Stop) -> Result<Lab> {
    let folder = CopyFolder::create_extra(&project.records_dir, &run.header.id, purpose)?;
    copy_at(folder, project, run, start_of(run), stop_copying, stop)
}

/// Creates a lab in a new private copy of `start`, with the run's scratch files.
pub fn fresh_copy(project: &Project, run: &State, start: CopyStart, stop: Stop) -> Result<Lab> {
    let folder = CopyFolder::create_extra(&project.records_dir, &run.header.id, "retest")?;
    let lab = copy_at(folder, project, run, Some(start), stop.clone(), stop)?;
    keep_scratch_files(project, run);
    restore_scratch_files(project, run, lab.dir());
    Ok(lab)
}

/// Copies the scratch files that belong to the run's changes into the scratch folder of `dir`. An accepted fix gets
/// those that it was proved with, which an unresolved follow-up or a later run may have rewritten since.
pub fn restore_scratch_files(project: &Project, run: &State, dir: &Path) {
    let (run_dir, folder) = (project.records_dir.run_dir(&run.header.id), scratch::folder_in(dir));
    scratch::copy(&scratch::kept_in(&run_dir), &folder);
    if run.has_accepted_changes() {
        scratch::copy(&scratch::accepted_in(&run_dir), &folder);
    }
}

pub fn in_users_folder(project: &Project, run: &Header, stop: Stop) -> Result<Lab> {
    Lab::in_place(project.checkout_for(run), &run.dir, config(project, run, stop))
}

/// Saves the scratch files of the run's private copy, which no snapshot holds.
pub fn keep_scratch_files(project: &Project, run: &State) {
    if let Some(place) = &run.copy {
        let dir = lab::dir_in_copy(place, &project.root, &run.header.dir);
        scratch::copy(&scratch::folder_in(&dir), &kept_scratch_files(project, &run.header));
    }
}

/// The folder that holds a run's scratch files while the run has no private copy.
pub fn kept_scratch_files(project: &Project, run: &Header) -> PathBuf {
    scratch::kept_in(&project.records_dir.run_dir(&run.id))
}

fn copy_at(
    folder: CopyFolder,
    project: &Project,
    run: &State,
    start: Option<CopyStart>,
    stop_copying: Stop,
    stop: Stop,
) -> Result<Lab> {
    let header = &run.header;
    let spec = CopySpec {
        original: &project.checkout_for(header),
        dir: &header.dir,
        isolation: isolation_of(run),
        commands: commands_of(header),
        start,
        stop: stop_copying,
    };
    let lab = Lab::in_copy(folder, &spec, config(project, header, stop))?;
    files::create_private_dir(&scratch::folder_in(lab.dir()))?;
    Ok(lab)
}

fn config(project: &Project, run: &Header, stop: Stop) -> LabConfig {
    LabConfig {
        settings: run.settings.clone(),
        variables: variables::for_commands(run),
        server_lock: Some(project.records_dir.server_lock_file()),
        stop,
    }
}

/// Chooses the kind of copy. A run that had a plain copy gets one again, because an agent looks up its conversation by
/// the folder that it worked in.
fn isolation_of(run: &State) -> Isolation {
    let had_plain_copy = run.copy.as_ref().is_some_and(|place| place.form == CopyForm::Plain);
    match run.settings().isolation {
        Isolation::Auto if had_plain_copy => Isolation::Copy,
        chosen => chosen,
    }
}

fn commands_of(run: &Header) -> Vec<CommandLine> {
    let settings = &run.settings;
    let lines = run.suites().into_iter().chain(settings.setup_commands().cloned());
    lines.map(CommandLine::Shell).chain(settings.check.clone()).collect()
}

/// The version to put in a copy: the run's latest snapshot, or its origin if it has no snapshot yet.
fn start_of(run: &State) -> Option<CopyStart<'_>> {
    if let Some(trees) = run.latest_trees() {
        return Some(CopyStart {
            snapshot: &trees.head,
            commit: run.start_commit.as_ref(),
            base: &trees.base,
            optional: &[],
        });
    }
    let origin = run.header.origin.as_ref()?;
    Some(CopyStart {
        snapshot: &origin.snapshot,
        commit: origin.commit.as_ref(),
        base: &origin.snapshot,
        optional: &[],
    })
}
