//! Where one working tree's journals, snapshots and locks are kept: out of reach of `git clean`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::files::{self, UserDir};
use super::{journal, lock};
use crate::model::outcome::Ending;
use crate::model::state::State;
use crate::model::text;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn of_repository(root: &Path, common_dir: &Path, git_dir: &Path) -> Self {
        let worktree = git_dir.file_name().filter(|_| git_dir.join("commondir").exists());
        let name = worktree.map_or("main".into(), |name| format!("worktree-{}", name.display()));
        let home = Self(common_dir.join("daveloop").join(name));
        // A folder keeps its runs when it becomes a repository.
        Self::of_folder(root).ok().filter(|earlier| !home.0.exists() && earlier.0.exists()).unwrap_or(home)
    }

    pub fn of_folder(root: &Path) -> Result<Self> {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let hash = text::stable_hash(root.as_os_str().as_encoded_bytes());
        Ok(Self(UserDir::State.path()?.join("folders").join(format!("{}-{hash:016x}", text::clip(&name, 40)))))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn run_dir(&self, id: &str) -> PathBuf {
        self.0.join("runs").join(id)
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

    /// Oldest first.
    pub fn ids(&self) -> Vec<String> {
        let runs = fs::read_dir(self.0.join("runs")).into_iter().flatten().flatten();
        let runs = runs.filter(|run| journal::path(&run.path()).exists());
        let mut ids: Vec<_> = runs.filter_map(|run| run.file_name().into_string().ok()).collect();
        ids.sort_by_cached_key(|id| (id.get(..15).map(str::to_owned), id.len(), id.clone()));
        ids
    }

    /// Takes the next free id, here and in a log folder that other trees may share.
    pub fn reserve_id(&self, log_dir: &Path) -> Result<String> {
        let now = chrono::Local::now().format("%Y%m%d_%H%M%S");
        let mut candidates = (1..).map(|n| if n == 1 { now.to_string() } else { format!("{now}_{n}") });
        loop {
            let id = candidates.find(|id| !self.run_dir(id).exists()).unwrap_or_default();
            match files::private().write(true).create_new(true).open(super::logs::stream_path(log_dir, &id)) {
                Ok(_) => return files::create_private_dir(&self.run_dir(&id)).map(|()| id),
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                Err(error) => bail!("cannot write logs in {}: {error}; choose another --log-dir", log_dir.display()),
            }
        }
    }

    /// The id that the user means: the one given, the only one that starts or ends with it, or the latest.
    pub fn find(&self, wanted: Option<&str>) -> Result<String> {
        let mut ids = self.ids();
        let Some(wanted) = wanted else {
            return ids.pop().context("no runs in this project yet; start one, or name the project with --dir");
        };
        let exact = ids.iter().any(|id| id == wanted);
        ids.retain(|id| if exact { id == wanted } else { id.starts_with(wanted) || id.ends_with(wanted) });
        match &ids[..] {
            [id] => Ok(id.clone()),
            [] => bail!("no run {wanted} in this project; `daveloop list` shows them"),
            _ => bail!("{wanted} fits several runs ({}); give the whole id", text::list(&ids, 3)),
        }
    }

    pub fn is_live(&self, id: &str) -> bool {
        lock::is_live(&self.run_dir(id))
    }

    /// The run exactly as its journal has it.
    pub fn load(&self, id: &str) -> Result<State> {
        journal::replay(&self.run_dir(id))
    }

    /// The run as others should see it: one that died without an ending was interrupted.
    pub fn observe(&self, id: &str) -> Result<State> {
        // Asked first, so that a run which ends in between is read with its ending.
        let live = self.is_live(id);
        let mut state = self.load(id)?;
        if !live {
            state.ending.get_or_insert(Ending::Interrupted);
        }
        Ok(state)
    }
}
