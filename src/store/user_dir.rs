//! daveloop's per-user configuration, state and cache folders.
//!
//! The XDG variables are honoured on every system, including Windows. The usual crates ignore them there, so using one
//! of those would change where the records are for users who have set a variable.

use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(Clone, Copy)]
pub enum UserDir {
    Config,
    State,
    Cache,
}

impl UserDir {
    /// daveloop's own folder of this kind.
    pub fn path(self) -> Result<PathBuf> {
        Ok(self.base()?.join("daveloop"))
    }

    fn base(self) -> Result<PathBuf> {
        let xdg_variable = self.xdg_variable();
        if let Some(folder) = absolute_path_in(xdg_variable) {
            return Ok(folder);
        }
        if cfg!(windows)
            && let Some(folder) = absolute_path_in(self.windows_variable())
        {
            return Ok(folder);
        }
        let home = std::env::home_dir()
            .with_context(|| format!("cannot find your home folder; set HOME or {xdg_variable}"))?;
        Ok(home.join(self.below_home()))
    }

    fn xdg_variable(self) -> &'static str {
        match self {
            Self::Config => "XDG_CONFIG_HOME",
            Self::State => "XDG_STATE_HOME",
            Self::Cache => "XDG_CACHE_HOME",
        }
    }

    fn windows_variable(self) -> &'static str {
        match self {
            Self::Config => "APPDATA",
            Self::State | Self::Cache => "LOCALAPPDATA",
        }
    }

    fn below_home(self) -> &'static str {
        match self {
            Self::Config => ".config",
            Self::State => ".local/state",
            Self::Cache => ".cache",
        }
    }
}

fn absolute_path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
