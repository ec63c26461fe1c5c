//! Where one working tree's journals, snapshots and locks are kept: out of reach of `git clean`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::user_dir::UserDir;
use super::{files, journal, liveness, logs};
use crate::model::outcome::Ending;
use crate::model::state::State;
use crate::model::text;

/// A run's id is the time at which it began, and then `_2`, `_3` and so on if that is taken.
const ID_TIME_FORMAT: &str = "%Y%m%d_%H%M%S";
const ID_TIME_LENGTH: usize = "20260131_235959".len();

#[derive(Clone, Debug)]
pub struct Home {
    path: PathBuf,
}

impl Home {
    pub fn of_repository(root: &Path, common_dir: &Path, git_dir: &Path) -> Self {
        let is_linked_worktree = git_dir.join("commondir").exists();
        let name = match git_dir.file_name() {
            Some(worktree) if is_linked_worktree => format!("worktree-{}", worktree.display()),
            _ => "main".to_owned(),
        };
        let path = common_dir.join("daveloop").join(name);
        // A folder keeps its runs when it becomes a repository.
        if !path.exists()
            && let Ok(earlier) = Self::of_folder(root)
            && earlier.path.exists()
        {
            return earlier;
        }
        Self { path }
    }

    pub fn of_folder(root: &Path) -> Result<Self> {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let hash = text::stable_hash(root.as_os_str().as_encoded_bytes());
        let unique_name = format!("{}-{hash:016x}", text::clip(&name, 40));
        Ok(Self { path: UserDir::State.path()?.join("folders").join(unique_name) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn runs_dir(&self) -> PathBuf {
        self.path.join("runs")
    }

    pub fn run_dir(&self, id: &str) -> PathBuf {
        self.runs_dir().join(id)
    }

    /// Holds a copy of each file that was overwritten to take a run's changes back.
    pub fn replaced_dir(&self, id: &str) -> PathBuf {
        self.run_dir(id).join("replaced")
    }

    pub fn rules_file(&self, id: &str) -> PathBuf {
        self.run_dir(id).join("rules.md")
    }

    /// Tells until when the run's agent lived.
    pub fn heartbeat_file(&self, id: &str) -> PathBuf {
        self.run_dir(id).join("pulse")
    }

    /// The ids of all runs, oldest first.
    pub fn ids(&self) -> Vec<String> {
        let mut ids = Vec::new();
        for run in files::entries_in(&self.runs_dir()) {
            if journal::path(&run.path()).exists()
                && let Ok(id) = run.file_name().into_string()
            {
                ids.push(id);
            }
        }
        // Within one second the shorter id comes first, which puts `_9` before `_10`.
        ids.sort_by_cached_key(|id| (id.get(..ID_TIME_LENGTH).map(str::to_owned), id.len(), id.clone()));
        ids
    }

    /// Takes the next free id, here and in a log folder that other trees may share.
    pub fn reserve_id(&self, log_dir: &Path) -> Result<String> {
        let time = chrono::Local::now().format(ID_TIME_FORMAT).to_string();
        let mut id = time.clone();
        let mut number = 1;
        while self.run_dir(&id).exists() || !reserve_in_log_dir(log_dir, &id)? {
            number += 1;
            id = format!("{time}_{number}");
        }
        files::create_private_dir(&self.run_dir(&id))?;
        Ok(id)
    }

    /// The id that the user means: the one given, the only one that starts or ends with it, or the latest.
    pub fn find(&self, wanted: Option<&str>) -> Result<String> {
        let mut ids = self.ids();
        let Some(wanted) = wanted else {
            return ids.pop().context("no runs in this project yet; start one, or name the project with --dir");
        };
        if ids.iter().any(|id| id == wanted) {
            return Ok(wanted.to_owned());
        }
        ids.retain(|id| id.starts_with(wanted) || id.ends_with(wanted));
        match &ids[..] {
            [id] => Ok(id.clone()),
            [] => bail!("no run {wanted} in this project; `daveloop list` shows them"),
            _ => bail!("{wanted} fits several runs ({}); give the whole id", text::list(&ids, 3)),
        }
    }

    pub fn is_live(&self, id: &str) -> bool {
        liveness::is_live(&self.run_dir(id))
    }

    /// The run exactly as its journal has it.
    pub fn load(&self, id: &str) -> Result<State> {
        journal::replay(&self.run_dir(id))
    }

    /// The run as others should see it: one that died without an ending was interrupted.
    pub fn observe(&self, id: &str) -> Result<State> {
        // Liveness is asked first, so that a run which ends in between is read with its ending.
        let live = self.is_live(id);
        let mut state = self.load(id)?;
        if !live && state.ending.is_none() {
            state.ending = Some(Ending::Interrupted);
        }
        Ok(state)
    }
}

/// Creates the run's stream log. Returns false if another run has it already.
fn reserve_in_log_dir(log_dir: &Path, id: &str) -> Result<bool> {
    match files::private().write(true).create_new(true).open(logs::stream_path(log_dir, id)) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => bail!("cannot write logs in {}: {error}; choose another --log-dir", log_dir.display()),
    }
}
