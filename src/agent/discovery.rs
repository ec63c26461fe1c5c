//! Finds an agent's program: first through its environment variable, then on PATH, then in the usual install folders.

use std::env;
use std::ffi::OsStr;
use std::path::{self, PathBuf};

use anyhow::{Result, bail};

pub struct AgentProgram {
    /// The executable's file name.
    pub name: &'static str,
    /// The name to show in messages.
    pub title: &'static str,
    /// The environment variable that can give its path.
    pub variable: &'static str,
    /// How to install it.
    pub install: &'static str,
}

impl AgentProgram {
    /// Returns the program's path. On Windows, `which` also tries `.exe`, `.cmd` and the other extensions in PATHEXT.
    pub fn find(&self) -> Result<PathBuf> {
        let Self { name, title, variable, install } = self;
        if let Some(path) = env::var_os(variable)
            && !path.is_empty()
        {
            // There is no fallback: running some other agent than the one asked for would be worse than stopping.
            return self.find_at(&path);
        }
        if let Ok(found) = which::which(name) {
            return Ok(found);
        }
        for folder in usual_install_folders() {
            if let Ok(found) = which::which(folder.join(name)) {
                return Ok(found);
            }
        }
        bail!(
            "{title} not found. Install it:\n    {install}\nor set {variable} to its path:\n    \
             export {variable}=/path/to/{name}           (Linux, macOS)\n    \
             $env:{variable} = 'C:\\path\\to\\{name}.cmd'   (PowerShell)\n    \
             set {variable}=C:\\path\\to\\{name}.cmd        (cmd)"
        )
    }

    fn find_at(&self, path: &OsStr) -> Result<PathBuf> {
        if let Ok(found) = which::which(path)
            && let Ok(absolute) = path::absolute(found)
        {
            return Ok(absolute);
        }
        let Self { title, variable, .. } = self;
        bail!("{title} not found: {variable} is set to {}, which is not a program; correct or unset it", path.display())
    }
}

fn usual_install_folders() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if cfg!(windows) {
        for (variable, folder) in [
            ("APPDATA", "npm"),
            ("ProgramFiles", "nodejs"),
            ("ProgramFiles", "Claude"),
            ("ProgramFiles(x86)", "Claude"),
        ] {
            if let Some(base) = env::var_os(variable) {
                folders.push(PathBuf::from(base).join(folder));
            }
        }
    } else {
        folders.extend(["/usr/local/bin", "/usr/bin", "/opt/homebrew/bin"].map(PathBuf::from));
    }
    if let Some(home) = env::home_dir() {
        folders.push(home.join(".local/bin"));
        folders.push(home.join(".claude/local"));
    }
    folders
}
