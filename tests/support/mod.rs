//! A throwaway world for one test: a project, a HOME, an environment built from scratch, and a scripted agent.

#![allow(dead_code, reason = "each test executable uses its own part")]

pub mod server;
pub mod tools;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_daveloop");
pub const BUG: &str = "add subtracts its arguments";
pub const BROKEN: &str = "add() { echo $(($1 - $2)); }\n";
pub const FIXED: &str = "add() { echo $(($1 + $2)); }\n";
/// Passes once `calc.sh` is fixed, and otherwise says what it got.
pub const PROBE: &str = ". ./calc.sh; echo \"add gave $(add 2 3)\"; [ \"$(add 2 3)\" = 5 ]\n";
pub const CHECK: [&str; 2] = ["--check", "sh check.sh"];

pub type Turn = Vec<Value>;

pub fn say(text: &str) -> Value {
    json!({"say": text})
}

pub fn sh(line: &str) -> Value {
    json!({"sh": line})
}

pub fn write(path: &str, text: &str) -> Value {
    sh(&format!("mkdir -p \"$(dirname {path})\" && printf %s {} > {path}", shell_words::quote(text)))
}

pub fn claim(repro: &str) -> Value {
    say(&format!("ROOT CAUSE: A minus for a plus.\nFIX: The operator.\nREPRO: {repro}\n\n[DAVELOOP:RESOLVED]"))
}

pub fn cost(dollars: f64) -> Value {
    json!({"result": {"model_usage_since_last_result": {"scripted": {"costUSD": dollars}}}})
}

pub fn solve() -> Turn {
    vec![write("calc.sh", FIXED), claim("none (there are no tests)")]
}

/// Changes a file and claims nothing.
pub fn attempt() -> Turn {
    vec![say("HYPOTHESIS: theory {n}"), sh("echo '# attempt {n}' >> calc.sh"), say("Attempt {n} did not help.")]
}

pub fn give_up() -> Turn {
    vec![say("I need the staging database.\n\n[DAVELOOP:BLOCKED]")]
}

pub fn ask() -> Turn {
    vec![say("Which currency is it?\n\n[DAVELOOP:CLARIFY]")]
}

/// Creates `../busy`, and never ends.
pub fn hang() -> Turn {
    vec![sh("touch ../busy"), json!({"sleep": 120})]
}

/// The bound is for a test that has gone wrong, not a measure of speed.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn scripted_agent() -> PathBuf {
    let agent =
        Path::new(BINARY).with_file_name("examples").join(format!("scripted-agent{}", std::env::consts::EXE_SUFFIX));
    assert!(agent.exists(), "build the scripted agent first: cargo build --examples");
    agent
}

pub struct Lab {
    pub root: PathBuf,
    pub project: PathBuf,
    pub env: BTreeMap<&'static str, OsString>,
    _folder: tempfile::TempDir,
}

impl Lab {
    /// A plain, empty folder, and no agent at all.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = if cfg!(windows) { folder.path().into() } else { folder.path().canonicalize().unwrap() };
        ["project", "home", "tmp"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        fs::write(root.join("home/.gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        let mut lab = Self { project: root.join("project"), root, env: BTreeMap::new(), _folder: folder };
        // Paths that do not exist, so that no agent installed on this machine can ever be found.
        let paths = [
            ("HOME", "home"),
            ("USERPROFILE", "home"),
            ("TMPDIR", "tmp"),
            ("TMP", "tmp"),
            ("AGENT_SCRIPT", "script.json"),
        ];
        let agents = ["CLAUDE_CLI_PATH", "CODEX_CLI_PATH", "CLAW_CLI_PATH"].map(|name| (name, "absent"));
        paths.into_iter().chain(agents).for_each(|(name, path)| lab.set(name, lab.root.join(path)));
        lab.set("GIT_CONFIG_NOSYSTEM", "1");
        lab.set("PATH", if cfg!(windows) { std::env::var_os("PATH").unwrap() } else { "/usr/bin:/bin".into() });
        std::env::var_os("SystemRoot").into_iter().for_each(|value| lab.set("SystemRoot", value));
        lab.put_on_path(which::which("git").unwrap().parent().unwrap());
        lab
    }

    /// A repository with the bug in `calc.sh` and a `check.sh` that shows it, and the scripted agent as Claude Code.
    pub fn new(turns: &[Turn]) -> Self {
        let mut lab = Self::empty();
        lab.set("CLAUDE_CLI_PATH", scripted_agent());
        lab.git("init -q");
        lab.commit(&[("calc.sh", BROKEN), ("check.sh", PROBE)]).plan(turns);
        lab
    }

    pub fn set(&mut self, name: &'static str, value: impl AsRef<OsStr>) {
        self.env.insert(name, value.as_ref().into());
    }

    pub fn put_on_path(&mut self, folder: &Path) {
        let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(&self.env["PATH"]));
        self.set("PATH", std::env::join_paths(folders).unwrap());
    }

    /// Turns are counted over the whole test.
    pub fn plan(&self, turns: &[Turn]) -> &Self {
        self.write("../script.json", json!(turns).to_string())
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.project.join(path).parent().unwrap()).unwrap();
        fs::write(self.project.join(path), contents).unwrap();
        self
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> &Self {
        files.iter().for_each(|(path, text)| _ = self.write(path, text));
        self.git("add -A");
        self.git("commit -q --allow-empty -m files");
        self
    }

    /// Empty for a file that is not there.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.project.join(path)).unwrap_or_default()).into_owned()
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    pub fn git(&self, line: &str) -> String {
        Ran::from(self.program("git").args(shell_words::split(line).unwrap()).output().unwrap()).exits(0).stdout
    }

    pub fn sh(&self, line: &str) -> Ran {
        self.program("sh").args(["-c", line]).env("DAVELOOP", BINARY).output().unwrap().into()
    }

    pub fn start(&self, args: &[&str]) -> Running {
        let file = |name| fs::File::create(self.root.join(name)).unwrap();
        Running(self.program(BINARY).args(args).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap())
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.program(BINARY).args(args).output().unwrap().into()
    }

    /// Runs on [`BUG`] with `--json`.
    pub fn fix(&self, args: &[&str]) -> Ran {
        self.run(&[&[BUG, "--json"], args].concat())
    }

    pub fn turns(&self) -> Vec<Value> {
        self.read("../script.json.log").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Counted from 1.
    pub fn prompt(&self, turn: usize) -> String {
        self.turns()[turn - 1]["prompt"].as_str().unwrap().into()
    }

    pub fn args(&self, turn: usize) -> String {
        self.turns()[turn - 1]["args"]
            .as_array()
            .unwrap()
            .iter()
            .map(|arg| arg.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Which conversation each turn was in, numbered in order of appearance.
    pub fn conversations(&self) -> Vec<usize> {
        let mut sessions: Vec<_> = self.turns().iter().map(|turn| turn["session"].clone()).collect();
        let all = sessions.clone();
        sessions.dedup();
        all.iter().map(|session| sessions.iter().position(|it| it == session).unwrap()).collect()
    }

    pub fn await_file(&self, path: &str) {
        eventually(path, || self.has(path));
    }

    /// Waits until every process whose id is in this file is gone.
    pub fn await_gone(&self, pids: &str) {
        assert!(!self.read(pids).trim().is_empty(), "no process started");
        eventually("all processes end", || {
            self.read(pids).split_whitespace().all(|pid| self.sh(&format!("kill -0 {pid}")).code != 0)
        });
    }

    /// The user's index, HEAD, refs and stash.
    pub fn repository(&self) -> String {
        self.sh("git ls-files --stage -v; git rev-parse HEAD; git for-each-ref; git stash list").stdout
    }
}

/// Killed when dropped, so that a failing test leaves nothing running.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status().unwrap().success());
    }

    pub fn wait(mut self) -> Option<i32> {
        eventually("daveloop exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "never says {text:?}:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Checks the `--json` line against "outcome" or "outcome/proof", and returns it.
    #[track_caller]
    pub fn ends(self, wanted: &str, iterations: u32) -> Value {
        let result = self.lines().pop().unwrap_or_default();
        let got = [&result["outcome"], &result["proof"]]
            .map(Value::as_str)
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("/");
        assert_eq!((got.as_str(), &result["iterations"]), (wanted, &json!(iterations)), "{}", self.stderr);
        self.exits((!wanted.starts_with("resolved")).into());
        result
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
pub fn contains(haystack: impl ToString, needle: &str) {
    let haystack = haystack.to_string();
    assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}");
}

#[track_caller]
pub fn lacks(haystack: impl ToString, needle: &str) {
    let haystack = haystack.to_string();
    assert!(!haystack.contains(needle), "{needle:?} is in:\n{haystack}");
}
