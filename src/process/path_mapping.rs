//! Directs commands to a private copy of a project, and away from the original.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::{Command, EnvChange};
use super::mount::Mount;
use super::redirects::Redirects;

/// Maps paths in the original to paths in a copy. The default changes nothing, and is used in the user's own folder.
#[derive(Clone, Default)]
pub struct PathMapping {
    mounted: Option<Mounted>,
    /// From the user's folders to their copies.
    redirects: Redirects,
    variables: Vec<EnvChange>,
}

#[derive(Clone)]
struct Mounted {
    mount: Arc<Mount>,
    copy: PathBuf,
    project: PathBuf,
}

impl PathMapping {
    /// A mapping to the folder `copy`, which `mount` shows at the path `project`.
    pub fn through_mount(mount: Mount, copy: &Path, project: &Path) -> Self {
        let mut redirects = Redirects::default();
        redirects.add(project, copy);
        let mounted = Mounted { mount: Arc::new(mount), copy: copy.into(), project: project.into() };
        Self { mounted: Some(mounted), redirects, variables: Vec::new() }
    }

    /// A mapping to a copy that commands see at a different path, so every mention of the original must be rewritten.
    pub fn through_redirects(redirects: Redirects) -> Self {
        let mut path_mapping = Self { mounted: None, redirects, variables: Vec::new() };
        for (name, value) in env::vars_os() {
            let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
            let rewritten = path_mapping.redirects.in_text(value);
            if rewritten != value {
                path_mapping.set_variable(name, rewritten);
            }
        }
        path_mapping
    }

    pub fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push(EnvChange::Set { name: name.into(), value: value.into() });
    }

    pub fn remove_variable(&mut self, name: &str) {
        self.variables.push(EnvChange::Remove { name: name.into() });
    }

    /// The value that commands get for a variable, unless they are given another.
    pub fn variable(&self, wanted: &str) -> Option<OsString> {
        let mut current = env::var_os(wanted);
        for change in &self.variables {
            match change {
                EnvChange::Set { name, value } if name == wanted => current = Some(value.clone()),
                EnvChange::Remove { name } if name == wanted => current = None,
                _ => {}
            }
        }
        current
    }

    /// The path under which commands know a file or folder of the copy.
    pub fn path_for_commands(&self, on_disk: &Path) -> PathBuf {
        if let Some(Mounted { copy, project, .. }) = &self.mounted
            && let Ok(below) = on_disk.strip_prefix(copy)
        {
            return project.join(below).components().collect();
        }
        on_disk.into()
    }

    /// Converts a path in the original to the path at which daveloop finds it in the copy.
    pub fn on_disk(&self, path: &str) -> String {
        self.redirects.in_text(path)
    }

    /// Rewrites each path of the original in `words` to the path at which commands see the copy.
    pub fn rewrite_paths(&self, words: &str) -> String {
        if self.mounted.is_some() { words.into() } else { self.redirects.in_text(words) }
    }

    /// Makes `command` run in the copy's folder `dir`, rewriting the paths in its arguments and variables.
    pub fn map_command(&self, mut command: Command, dir: &Path) -> Command {
        self.rewrite_in_place(&mut command.program);
        for argument in &mut command.args {
            self.rewrite_in_place(argument);
        }
        for change in &mut command.env {
            if let EnvChange::Set { value, .. } = change {
                self.rewrite_in_place(value);
            }
        }
        // The command's own changes come later, and so win.
        command.env.splice(..0, self.variables.iter().cloned());
        let command = command.dir(&self.path_for_commands(dir));
        match &self.mounted {
            Some(mounted) => mounted.mount.enter(command),
            None => command,
        }
    }

    fn rewrite_in_place(&self, words: &mut OsString) {
        if let Some(text) = words.to_str() {
            *words = self.rewrite_paths(text).into();
        }
    }
}
