//! Where one working tree's journals, snapshots and locks are kept: out of reach of `git clean`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::run_secrets::RunSecrets;
use super::{files, journal, liveness, logs, plain_folder, relocation};
use crate::model::ids::{PART_SEPARATOR, RunId};
use crate::model::outcome::Ending;
use crate::model::secrets::Secrets;
use crate::model::state::State;
use crate::model::text;
use crate::process;

/// A run's id is the time at which it began, and then `_2`, `_3` and so on if that is taken.
const ID_TIME_FORMAT: &str = "%Y%m%d_%H%M%S";
const ID_TIME_LENGTH: usize = "20260131_235959".len();

#[derive(Clone, Debug)]
pub struct RecordsDir {
    path: PathBuf,
    /// The top of the working tree.
    root: PathBuf,
    /// Whether the records are in the user's state folder, and not in the repository's git directory.
    is_in_state_folder: bool,
}

impl RecordsDir {
    pub fn of_repository(root: &Path, common_dir: &Path, git_dir: &Path) -> Result<Self> {
        let is_linked_worktree = git_dir.join("commondir").exists();
        if is_linked_worktree && is_copy_of_worktree(root, git_dir) {
            return Self::of_folder(root);
        }
        let path =
            if is_linked_worktree { worktree_records(common_dir, git_dir) } else { common_dir.join("daveloop/main") };
        // A folder keeps its runs when it becomes a repository.
        if !path.exists()
            && let Ok(earlier) = Self::of_folder(root)
            && earlier.path.exists()
        {
            return Ok(earlier);
        }
        Ok(Self { path, root: root.into(), is_in_state_folder: false })
    }

    pub fn of_folder(root: &Path) -> Result<Self> {
        Ok(Self { path: plain_folder::find_records(root)?, root: root.into(), is_in_state_folder: true })
    }

    /// Links records in the user's state folder to their project folder, so that they are found even if it is renamed.
    pub fn link_to_folder(&self) -> Result<()> {
        if self.is_in_state_folder { plain_folder::link(&self.path, &self.root) } else { Ok(()) }
    }

    /// If daveloop runs as root, gives the project's owner the records and the files that root wrote after `since`.
    pub fn hand_over_to_owner(&self, since: SystemTime) {
        #[cfg(unix)]
        super::ownership::hand_over(&self.root, &self.path, since);
        #[cfg(windows)]
        let _ = since;
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn runs_dir(&self) -> PathBuf {
        self.path.join("runs")
    }

    /// The folder of a run's records. The records of its parts, such as attempts, are inside it and are deleted with
    /// it.
    pub fn run_dir(&self, id: &RunId) -> PathBuf {
        match id.split_once(PART_SEPARATOR) {
            Some((whole, part)) => self.runs_dir().join(whole).join("parts").join(part),
            None => self.runs_dir().join(id.as_str()),
        }
    }

    pub fn has_run(&self, id: &RunId) -> bool {
        journal::path(&self.run_dir(id)).exists()
    }

    /// The ids of a run's attempts, which [`Self::ids`] leaves out.
    pub fn attempts_of(&self, id: &RunId) -> Vec<RunId> {
        (1..).map(|number| id.part(number)).take_while(|attempt| self.has_run(attempt)).collect()
    }

    /// The ids of all runs, oldest first, each followed by the ids of its attempts.
    pub fn ids_with_attempts(&self) -> Vec<RunId> {
        let mut all = Vec::new();
        for id in self.ids() {
            let attempts = self.attempts_of(&id);
            all.push(id);
            all.extend(attempts);
        }
        all
    }

    pub fn rules_file(&self, id: &RunId) -> PathBuf {
        self.run_dir(id).join("rules.md")
    }

    /// The heartbeat file, whose timestamp shows when the run's agent was last alive.
    pub fn heartbeat_file(&self, id: &RunId) -> PathBuf {
        self.run_dir(id).join("pulse")
    }

    /// The file that a run locks while it uses the project's server, or the database that it has reset.
    pub fn server_lock_file(&self) -> PathBuf {
        self.path.join("server-lock")
    }

    /// The folders of all runs. Those of runs that `clean` has deleted may still hold copies of the user's files.
    pub fn run_dirs(&self) -> Vec<PathBuf> {
        files::entries_in(&self.runs_dir()).iter().map(|entry| entry.path()).collect()
    }

    /// The ids of all runs, oldest first.
    pub fn ids(&self) -> Vec<RunId> {
        let mut ids = Vec::new();
        for run in files::entries_in(&self.runs_dir()) {
            if journal::path(&run.path()).exists()
                && let Ok(id) = run.file_name().into_string()
            {
                ids.push(RunId::new(id));
            }
        }
        // Within one second the shorter id comes first, which puts `_9` before `_10`.
        ids.sort_by_cached_key(|id| (id.get(..ID_TIME_LENGTH).map(str::to_owned), id.len(), id.clone()));
        ids
    }

    /// Reserves the next id that is free both here and in the log folder, which other trees may share.
    pub fn reserve_id(&self, log_dir: &Path) -> Result<RunId> {
        let time = chrono::Local::now().format(ID_TIME_FORMAT).to_string();
        let mut id = RunId::new(&time);
        let mut number = 1;
        files::create_private_dir(&self.runs_dir())?;
        while !self.reserve(&id, log_dir)? {
            number += 1;
            id = RunId::new(format!("{time}_{number}"));
        }
        Ok(id)
    }

    /// Returns false if the id is taken. Isolated runs hold no lock, so two may try for it at once.
    fn reserve(&self, id: &RunId, log_dir: &Path) -> Result<bool> {
        if self.run_dir(id).exists() || !reserve_in_log_dir(log_dir, id)? {
            return Ok(false);
        }
        let is_new = files::create_new_private_dir(&self.run_dir(id))?;
        if !is_new {
            let _ = fs::remove_file(logs::stream_path(log_dir, id));
        }
        Ok(is_new)
    }

    /// Releases an id that was reserved for a run which was never created.
    pub fn release_id(&self, id: &RunId, log_dir: &Path) {
        let _ = fs::remove_dir_all(self.run_dir(id));
        let _ = fs::remove_file(logs::stream_path(log_dir, id));
    }

    /// Resolves `wanted` to a run: an exact id, or else a unique prefix or suffix. `None` means the latest run.
    pub fn find(&self, wanted: Option<&str>) -> Result<RunId> {
        let mut ids = self.ids();
        let Some(wanted) = wanted else {
            return ids
                .pop()
                .context("there are no runs in this project yet; start one, or choose another project with --dir");
        };
        if wanted.contains(PART_SEPARATOR) {
            ids = self.ids_with_attempts();
        }
        if ids.iter().any(|id| id.as_str() == wanted) {
            return Ok(RunId::new(wanted));
        }
        ids.retain(|id| id.starts_with(wanted) || id.ends_with(wanted));
        match &ids[..] {
            [id] => Ok(id.clone()),
            [] => bail!("there is no run {wanted} in this project; use `daveloop list` to see all runs"),
            _ => bail!("{wanted} matches several runs ({}); give the full id", text::list(&ids, 3)),
        }
    }

    pub fn is_live(&self, id: &RunId) -> bool {
        liveness::is_live(&self.run_dir(id))
    }

    /// Loads a run's state from its journal.
    pub fn load(&self, id: &RunId) -> Result<State> {
        self.replay(id, &Secrets::default())
    }

    /// Like [`Self::load`], but masks secrets so that a view can show the state.
    pub fn load_masked(&self, id: &RunId) -> Result<State> {
        process::learn_secrets(RunSecrets::load(&self.run_dir(id)).in_journal);
        self.replay(id, &process::secrets())
    }

    fn replay(&self, id: &RunId, secrets: &Secrets) -> Result<State> {
        let mut state = journal::replay(&self.run_dir(id), secrets)?;
        relocation::update_paths(&mut state.header, &self.root);
        Ok(state)
    }

    /// Loads a run's state as other processes should see it: a run that died without an ending counts as interrupted.
    pub fn observe(&self, id: &RunId) -> Result<State> {
        self.observe_with(id, Self::load)
    }

    /// Like [`Self::observe`], but masks secrets so that a view can show the state.
    pub fn observe_masked(&self, id: &RunId) -> Result<State> {
        self.observe_with(id, Self::load_masked)
    }

    fn observe_with(&self, id: &RunId, load: fn(&Self, &RunId) -> Result<State>) -> Result<State> {
        // Check liveness first, so that a run which ends between the two steps is loaded with its ending.
        let live = self.is_live(id);
        let mut state = load(self, id)?;
        if !live && state.ending.is_none() {
            state.ending = Some(Ending::Interrupted);
        }
        Ok(state)
    }
}

/// Whether `root` is a copy of a linked worktree. A copy points to the original's git directory, but that directory
/// points back to the original.
fn is_copy_of_worktree(root: &Path, git_dir: &Path) -> bool {
    let Ok(named) = fs::read_to_string(git_dir.join("gitdir")) else { return false };
    match (files::real_path(&git_dir.join(named.trim_end())), files::real_path(&root.join(".git"))) {
        (Ok(original), Ok(own)) => original != own,
        _ => false,
    }
}

/// The folder of a linked worktree's records. It is in the worktree's own git directory, so it is removed with the
/// worktree.
fn worktree_records(common_dir: &Path, git_dir: &Path) -> PathBuf {
    // Records may also be stored under the worktree's name. If they are older than the worktree, they belong to an
    // earlier worktree with the same name.
    let by_name = common_dir.join(format!("daveloop/worktree-{}", git_dir.file_name().unwrap_or_default().display()));
    let written = |file: PathBuf| file.metadata().and_then(|file| file.modified()).ok();
    match (written(by_name.join("lock")), written(git_dir.join("commondir"))) {
        (Some(first_used), Some(worktree_added)) if first_used >= worktree_added => by_name,
        _ => git_dir.join("daveloop"),
    }
}

/// Creates the run's stream log. Returns false if another run has it already.
fn reserve_in_log_dir(log_dir: &Path, id: &RunId) -> Result<bool> {
    match files::private().write(true).create_new(true).open(logs::stream_path(log_dir, id)) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => bail!("cannot write logs in {}: {error}; choose another --log-dir", log_dir.display()),
    }
}
