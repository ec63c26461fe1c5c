//! Finds an agent's program: its variable, then PATH, then the usual places.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, anyhow};

pub struct Program {
    pub name: &'static str,
    pub title: &'static str,
    pub variable: &'static str,
    pub install: &'static str,
}

impl Program {
    /// On Windows, `which` also tries `.exe`, `.cmd` and the other endings in PATHEXT.
    pub fn find(&self) -> Result<PathBuf> {
        let Self { name, title, variable, install } = self;
        if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
            // Never a fallback: running some other agent than the one asked for would be worse than stopping.
            let found = which::which(&path).ok().and_then(|found| std::path::absolute(found).ok());
            return found.ok_or_else(|| {
                anyhow!(
                    "{title} not found: {variable} is {}, which is not a program; correct or unset it",
                    path.display()
                )
            });
        }
        let usual = || usual_places().into_iter().find_map(|folder| which::which(folder.join(name)).ok());
        which::which(name).ok().or_else(usual).ok_or_else(|| {
            anyhow!(
                "{title} not found. Install it:\n    {install}\nor say where it is:\n    \
                 export {variable}=/path/to/{name}           (Linux, macOS)\n    \
                 $env:{variable} = 'C:\\path\\to\\{name}.cmd'   (PowerShell)\n    \
                 set {variable}=C:\\path\\to\\{name}.cmd        (cmd)"
            )
        })
    }
}

fn usual_places() -> Vec<PathBuf> {
    let at_home = env::home_dir().into_iter().flat_map(|home| [".local/bin", ".claude/local"].map(|it| home.join(it)));
    if cfg!(windows) {
        let below = [
            ("APPDATA", "npm"),
            ("ProgramFiles", "nodejs"),
            ("ProgramFiles", "Claude"),
            ("ProgramFiles(x86)", "Claude"),
        ];
        below
            .iter()
            .filter_map(|(base, name)| Some(PathBuf::from(env::var_os(base)?).join(name)))
            .chain(at_home)
            .collect()
    } else {
        ["/usr/local/bin", "/usr/bin", "/opt/homebrew/bin"].map(PathBuf::from).into_iter().chain(at_home).collect()
    }
}
