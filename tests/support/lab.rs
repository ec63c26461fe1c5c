//! A throwaway world for one test: a project, a HOME, an environment built from scratch, and a scripted agent.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;

use super::calculator::{BROKEN, BUG, PROBE};
use super::ran::Ran;
use super::running::Running;
use super::turns::Turn;
use super::waiting::eventually;

pub const BINARY: &str = env!("CARGO_BIN_EXE_daveloop");

pub fn scripted_agent() -> PathBuf {
    let name = format!("scripted-agent{}", env::consts::EXE_SUFFIX);
    // A test that was built on Linux and runs under Wine knows the binary by a path that has no drive.
    let agent = std::path::absolute(BINARY).unwrap().with_file_name("examples").join(name);
    assert!(agent.exists(), "build the scripted agent first: cargo build --examples");
    agent
}

/// Its methods take paths relative to the project, so `../name` is a file that daveloop's snapshots do not see.
pub struct Lab {
    /// The folder above the project.
    pub root: PathBuf,
    pub project: PathBuf,
    /// The whole environment of every process that the lab starts.
    pub env: BTreeMap<&'static str, OsString>,
    _folder: tempfile::TempDir,
}

impl Lab {
    /// A plain, empty folder, and no agent at all.
    pub fn empty() -> Self {
        #[cfg(unix)]
        super::signals::stop_passing_on_ignored_signals();

        let folder = tempfile::tempdir().unwrap();
        let root = if cfg!(windows) { folder.path().into() } else { folder.path().canonicalize().unwrap() };
        for name in ["project", "home", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        fs::write(root.join("home/.gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        let mut lab = Self { project: root.join("project"), root, env: BTreeMap::new(), _folder: folder };
        lab.build_environment();
        lab
    }

    /// A repository with the bug in `calc.sh` and a `check.sh` that shows it, and the scripted agent as Claude Code.
    pub fn new(turns: &[Turn]) -> Self {
        let mut lab = Self::empty();
        lab.set("CLAUDE_CLI_PATH", scripted_agent());
        lab.git("init -q");
        lab.commit(&[("calc.sh", BROKEN), ("check.sh", PROBE)]);
        lab.plan(turns);
        lab
    }

    fn build_environment(&mut self) {
        for name in ["HOME", "USERPROFILE"] {
            self.set(name, self.root.join("home"));
        }
        for name in ["TMPDIR", "TMP"] {
            self.set(name, self.root.join("tmp"));
        }
        // A path that does not exist, so that no agent or gh installed on this machine can ever be found.
        for name in ["CLAUDE_CLI_PATH", "CODEX_CLI_PATH", "CLAW_CLI_PATH", "GH_PATH"] {
            self.set(name, self.root.join("absent"));
        }
        // From a private copy, `..` does not lead to the lab.
        self.set("LAB", self.root.clone());
        self.set("AGENT_SCRIPT", self.root.join("script.json"));
        // A scripted agent plays the reviewer only in the tests that ask for a review.
        self.set("DAVELOOP_REVIEW", "0");
        self.set("GIT_CONFIG_NOSYSTEM", "1");
        // The machine's own services must not be asked to stay awake.
        self.set("DBUS_SYSTEM_BUS_ADDRESS", format!("unix:path={}", self.root.join("absent").display()));
        // Windows needs the first two to find and start programs, and bash under Wine needs the third.
        for name in ["SystemRoot", "PATHEXT", "MSYSTEM"] {
            if let Some(value) = env::var_os(name) {
                self.set(name, value);
            }
        }
        self.set("PATH", if cfg!(windows) { env::var_os("PATH").unwrap() } else { "/usr/bin:/bin".into() });
        self.put_on_path(which::which("git").unwrap().parent().unwrap());
    }

    pub fn set(&mut self, name: &'static str, value: impl AsRef<OsStr>) {
        self.env.insert(name, value.as_ref().into());
    }

    pub fn put_on_path(&mut self, folder: &Path) {
        let mut folders = vec![folder.to_owned()];
        folders.extend(env::split_paths(&self.env["PATH"]));
        self.set("PATH", env::join_paths(folders).unwrap());
    }

    /// Sets what the scripted agent does. Turns are counted over the whole test, and the last one repeats.
    pub fn plan(&self, turns: &[Turn]) -> &Self {
        self.create_turn_log();
        self.write("../script.json", json!(turns).to_string())
    }

    /// The same for the attempt with this number, whose turns are counted apart.
    pub fn plan_attempt(&self, number: u32, turns: &[Turn]) -> &Self {
        self.create_turn_log();
        self.write(&format!("../script.json.{number}"), json!(turns).to_string())
    }

    /// An empty log shows that the scripted agent took no turn, whereas a missing one shows that it was never set up.
    fn create_turn_log(&self) {
        File::options().append(true).create(true).open(self.root.join("script.json.log")).unwrap();
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes an executable shell script.
    pub fn write_script(&self, path: &str, body: &str) -> &Self {
        // A shell does the writing, because a process that another test is just starting holds this one's open files,
        // and a file that is open for writing cannot be run.
        let script = format!("#!/bin/sh\n{body}\n");
        let text = shell_words::quote(&script);
        self.sh(&format!("mkdir -p \"$(dirname {path})\" && printf %s {text} > {path} && chmod +x {path}")).exits(0);
        self
    }

    /// Writes the files, given by path and text, and commits everything in the project.
    pub fn commit(&self, files: &[(&str, &str)]) -> &Self {
        for (path, text) in files {
            self.write(path, text);
        }
        self.git("add -A");
        self.git("commit -q --allow-empty -m files");
        self
    }

    /// Reads a file that must exist.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        let Some(text) = self.read_if_present(&path) else {
            panic!("cannot read {}: the file does not exist", path.display())
        };
        text
    }

    /// Reads a file that may be absent, such as one that a running process has not written yet.
    #[track_caller]
    pub fn read_if_present(&self, path: impl AsRef<Path>) -> Option<String> {
        let path = self.project.join(path);
        match fs::read(&path) {
            Ok(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    /// The entries of a folder in sorted order. There are none if the folder has not been created.
    #[track_caller]
    pub(super) fn entries_if_present(&self, folder: &str) -> Vec<PathBuf> {
        let mut paths: Vec<_> = match fs::read_dir(self.project.join(folder)) {
            Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => panic!("cannot list {folder}: {error}"),
        };
        paths.sort();
        paths
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    /// A command that will run in the project, with the lab's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    /// Runs git, which must succeed, and returns what it printed.
    pub fn git(&self, line: &str) -> String {
        let args = shell_words::split(line).unwrap();
        Ran::from(self.program("git").args(args).output().unwrap()).exits(0).stdout
    }

    /// Runs a line in the shell, where `$DAVELOOP` is the binary under test.
    pub fn sh(&self, line: &str) -> Ran {
        self.program("sh").args(["-c", line]).env("DAVELOOP", BINARY).output().unwrap().into()
    }

    /// Starts daveloop in the background. It prints to `../stdout` and `../stderr`.
    pub fn start(&self, args: &[&str]) -> Running {
        let stdout = File::create(self.root.join("stdout")).unwrap();
        let stderr = File::create(self.root.join("stderr")).unwrap();
        let mut command = self.program(BINARY);
        // CREATE_NO_WINDOW gives daveloop a console of its own, so that Ctrl-C does not reach the tests.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, 0x0800_0000);
        Running(command.args(args).stdout(stdout).stderr(stderr).spawn().unwrap())
    }

    /// Runs daveloop to its end.
    pub fn run(&self, args: &[&str]) -> Ran {
        self.program(BINARY).args(args).output().unwrap().into()
    }

    /// Runs daveloop on [`BUG`] with `--json`.
    pub fn fix(&self, args: &[&str]) -> Ran {
        self.run(&[&[BUG, "--json"], args].concat())
    }

    /// Like [`Self::fix`], for a run that would wait a long time if the behaviour under test were missing.
    #[track_caller]
    pub fn fix_without_getting_stuck(&self, args: &[&str]) -> Ran {
        let code = self.start(&[&[BUG, "--json"], args].concat()).wait().unwrap_or(-1);
        Ran { code, stdout: self.read("../stdout"), stderr: self.read("../stderr") }
    }

    #[track_caller]
    pub fn await_file(&self, path: &str) {
        eventually(path, || self.has(path));
    }

    /// Waits until every process whose id is in this file is gone.
    #[track_caller]
    pub fn await_gone(&self, pids: &str) {
        assert!(!self.read(pids).trim().is_empty(), "no process started");
        eventually("all processes end", || !self.read(pids).split_whitespace().any(|pid| self.is_alive(pid)));
    }

    pub fn is_alive(&self, pid: &str) -> bool {
        self.sh(&format!("kill -0 {pid}")).code == 0
    }

    /// The user's index, HEAD, refs and stash. The project must be a repository, but it needs no commit.
    #[track_caller]
    pub fn repository(&self) -> String {
        let head = "git rev-parse -q --verify HEAD || git symbolic-ref HEAD";
        self.sh(&format!("set -e; git ls-files --stage -v; {head}; git for-each-ref; git stash list")).exits(0).stdout
    }
}
