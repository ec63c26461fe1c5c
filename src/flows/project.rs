//! A folder to work in, with the tree that it belongs to and the place where that tree's records are.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::checkout::Checkout;
use crate::snapshots::{Repository, git_is_installed};
use crate::store::{Home, files};

#[derive(Clone)]
pub struct Project {
    pub dir: PathBuf,
    /// The repository's top, or `dir` itself in a plain folder.
    pub root: PathBuf,
    pub home: Home,
    repository: Option<Repository>,
}

impl Project {
    pub fn locate(given: &Path) -> Result<Self> {
        let dir = match files::real_path(given) {
            Ok(dir) if dir.is_dir() => dir,
            Ok(_) => bail!("{} is not a directory; --dir takes the project's folder", given.display()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                bail!("no such directory: {}; check the path", given.display())
            }
            Err(error) => bail!("cannot open the directory {}: {error}", given.display()),
        };
        let repository = Repository::containing(&dir);
        let (root, home) = match &repository {
            Some(it) => (it.root.clone(), Home::of_repository(&it.root, &it.common_dir, &it.git_dir)),
            None => (dir.clone(), Home::of_folder(&dir)?),
        };
        Ok(Self { dir, root, home, repository })
    }

    /// `None` in a plain folder.
    pub fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }

    pub fn is_repository(&self) -> bool {
        self.repository.is_some()
    }

    /// Why this is a plain folder, if it looks like a repository.
    pub fn doubt(&self) -> Option<String> {
        (!self.is_repository() && git_is_installed()).then(|| Repository::refusal(&self.dir)).flatten()
    }

    pub fn checkout(&self) -> Checkout {
        Checkout::new(&self.root, self.repository.clone(), self.home.path())
    }
}
