//! Finds and starts the shell that runs command lines. It is bash on every system, since people and agents write and
//! try their commands in bash.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The variable that tells Claude Code where bash is on Windows.
const GIT_BASH_VARIABLE: &str = "CLAUDE_CODE_GIT_BASH_PATH";
/// The variable that carries a command line to bash on Windows.
const LINE_VARIABLE: &str = "DAVELOOP_SHELL_LINE";

/// Finds bash. On Unix it falls back to `/bin/sh`, so it can fail only on Windows.
pub fn find_shell() -> Result<PathBuf> {
    if cfg!(windows) {
        let configured = env::var_os(GIT_BASH_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        find_git_bash(configured, which::which("git").ok())
    } else {
        Ok(which::which("bash").unwrap_or_else(|_| "/bin/sh".into()))
    }
}

/// Finds the bash of Git for Windows. It never searches PATH, where `bash.exe` is usually the launcher of WSL.
fn find_git_bash(configured: Option<PathBuf>, git: Option<PathBuf>) -> Result<PathBuf> {
    if let Some(bash) = configured {
        ensure!(
            bash.is_file(),
            "{GIT_BASH_VARIABLE} is set to {}, which is not a file; set it to the bash.exe of Git for Windows",
            bash.display()
        );
        return Ok(bash);
    }
    // git.exe is in `cmd`, `bin` or `mingw64\bin` below the installation's folder.
    let installations = git.iter().flat_map(|git| git.ancestors().skip(2).take(2));
    let mut candidates = installations.flat_map(|folder| [folder.join("bin"), folder.join("usr").join("bin")]);
    candidates.find_map(|folder| Some(folder.join("bash.exe")).filter(|bash| bash.is_file())).with_context(|| {
        format!(
            "cannot find Git Bash, which runs commands on Windows; install Git for Windows and put its git on PATH, \
             or set {GIT_BASH_VARIABLE} to its bash.exe"
        )
    })
}

/// The shell's path. A run checks [`find_shell`] before it begins, so if that fails here, the shell has been removed
/// since, and the command fails to start like any other missing program.
pub(super) fn shell_path() -> PathBuf {
    find_shell().unwrap_or_else(|_| r"C:\Program Files\Git\bin\bash.exe".into())
}

/// A command that runs `line`. `variables` is the environment that the command will be given.
pub(super) fn command(line: &OsStr, variables: &BTreeMap<OsString, OsString>) -> Command {
    let mut script = loader_exports(variables);
    script.push(line);
    let mut command = Command::new(shell_path());
    if cfg!(windows) {
        // Git Bash splits its arguments by rules of its own, which change quotes and backslashes, so the line goes in a
        // variable. Only the launcher `bin\bash.exe` puts `sh`, `cat` and the like on PATH by itself.
        let run_line = format!("PATH=/usr/bin:$PATH; eval \"unset {LINE_VARIABLE}; ${LINE_VARIABLE}\"");
        command.arg("-c").arg(run_line).env(LINE_VARIABLE, script);
    } else {
        command.arg("-c").arg(script);
    }
    command
}

/// Shell code that sets the `DYLD_*` variables again, because macOS removes them when it starts `/bin/bash`.
fn loader_exports(variables: &BTreeMap<OsString, OsString>) -> OsString {
    let mut exports = OsString::new();
    for (name, value) in variables {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && name.starts_with("DYLD_")
        {
            exports.push(format!("export {}; ", shell_words::quote(&format!("{name}={value}"))));
        }
    }
    exports
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn folder_with(files: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for file in files {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        folder
    }

    #[test]
    fn git_bash_is_found_from_each_git_of_an_installation() {
        let folder = folder_with(&["Git/bin/bash.exe", "Git/usr/bin/bash.exe", "msys2/usr/bin/bash.exe"]);
        for (git, bash) in [
            ("Git/cmd/git.exe", "Git/bin/bash.exe"),
            ("Git/bin/git.exe", "Git/bin/bash.exe"),
            ("Git/mingw64/bin/git.exe", "Git/bin/bash.exe"),
            ("msys2/mingw64/bin/git.exe", "msys2/usr/bin/bash.exe"),
        ] {
            assert_eq!(find_git_bash(None, Some(folder.path().join(git))).unwrap(), folder.path().join(bash));
        }
    }

    #[test]
    fn the_configured_bash_is_used_and_must_exist() {
        let folder = folder_with(&["Git/bin/bash.exe", "other/bash.exe"]);
        let find = |bash| find_git_bash(Some(folder.path().join(bash)), Some(folder.path().join("Git/cmd/git.exe")));
        assert_eq!(find("other/bash.exe").unwrap(), folder.path().join("other/bash.exe"));
        assert!(find("absent.exe").unwrap_err().to_string().contains("absent.exe, which is not a file"));
    }

    #[test]
    fn the_launcher_of_wsl_is_not_taken_for_git_bash() {
        let folder = folder_with(&["C/Windows/System32/bash.exe"]);
        for git in [None, Some(folder.path().join("C/Windows/System32/git.exe"))] {
            assert!(find_git_bash(None, git).unwrap_err().to_string().contains("install Git for Windows"));
        }
    }
}
