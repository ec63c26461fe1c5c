//! Finds `gh`, runs it, and turns its failures into errors with advice.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;

use crate::model::text;
use crate::model::trial::Exit;
use crate::process::{Capture, Command, Stop};

/// The environment variable that gh itself uses for the path of its executable.
const PATH_VARIABLE: &str = "GH_PATH";
const TIMEOUT: Duration = Duration::from_secs(300);
/// Older versions lack fields and flags of `gh run` that `--ci` needs.
const MIN_VERSION: [u32; 2] = [2, 28];
const EXIT_NEEDS_LOGIN: i32 = 4;
const LOGIN_ADVICE: &str = "run `gh auth login`, or set GH_TOKEN";
/// These make gh colour and format its output for a terminal.
const FORCE_TERMINAL_VARIABLES: [&str; 2] = ["GH_FORCE_TTY", "CLICOLOR_FORCE"];

/// The arguments with which `gh api` reaches one repository.
pub struct RepositoryApi {
    pub host_flag: String,
    /// The start of the path of each request.
    pub path: String,
}

impl RepositoryApi {
    /// Reads the URL of a repository, or of one of its pages, such as an issue.
    pub fn of_page(url: &str) -> Option<Self> {
        let ["https:" | "http:", "", host, owner, name, ..] = url.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self { host_flag: format!("--hostname={host}"), path: format!("repos/{owner}/{name}") })
    }
}

pub struct Gh {
    program: PathBuf,
    /// gh finds the repository from this folder's remotes.
    dir: PathBuf,
    pub stop: Stop,
}

impl Gh {
    pub fn find(dir: &Path) -> Result<Self> {
        let program = match std::env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => which::which(&path)
                .ok()
                .with_context(|| format!("gh not found at {}; correct or unset {PATH_VARIABLE}", path.display()))?,
            None => which::which("gh").ok().context(
                "gh not found, and daveloop needs it to access GitHub; install it from https://cli.github.com, then \
                 run `gh auth login`",
            )?,
        };
        Ok(Self { program, dir: dir.into(), stop: Stop::after(None) })
    }

    pub fn stopped_by(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    pub async fn version(&self) -> Result<String> {
        let line = text::headline(&self.text(&["--version"], None).await?, 100);
        let numbers: Vec<u32> = line.split([' ', '.']).skip(2).map_while(|part| part.parse().ok()).collect();
        let [major, minor] = MIN_VERSION;
        ensure!(
            numbers.is_empty() || numbers[..] >= MIN_VERSION[..],
            "{line} is too old; install {major}.{minor} or later from https://cli.github.com"
        );
        Ok(line)
    }

    pub async fn check_login(&self) -> Result<()> {
        // `gh auth status` would fail if any other account on any host were stale.
        if self.text(&["api", "graphql", "--raw-field=query={viewer{login}}"], None).await.is_err() {
            bail!("not logged in, or GitHub is unreachable; {LOGIN_ADVICE}");
        }
        Ok(())
    }

    /// A value for git's `credential.helper` that makes git push with gh's login.
    pub fn credential_helper(&self) -> String {
        format!("!{} auth git-credential", shell_words::quote(&self.program.to_string_lossy()))
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T> {
        serde_json::from_str(&self.text(args, None).await?).context("cannot parse gh's output; update gh")
    }

    pub(super) async fn text(&self, args: &[&str], input: Option<String>) -> Result<String> {
        let mut stdout = Vec::new();
        self.stream(args, input, |bytes| stdout.extend_from_slice(bytes)).await?;
        Ok(String::from_utf8_lossy(&stdout).into_owned())
    }

    /// Runs gh, and passes its stdout to `reader` in chunks.
    pub(super) async fn stream(&self, args: &[&str], input: Option<String>, reader: impl FnMut(&[u8])) -> Result<()> {
        let command = Command::new(&self.program)
            .args(args)
            .dir(&self.dir)
            .with_github_tokens()
            .without_env(|name, _| FORCE_TERMINAL_VARIABLES.contains(&name))
            .env("GH_PROMPT_DISABLED", "1")
            .env("GH_NO_UPDATE_NOTIFIER", "1");
        let done = Capture { input, ..Capture::within(TIMEOUT, &self.stop) }.read_stdout(command, reader).await?;
        match done.exit {
            Exit::Code(0) => Ok(()),
            Exit::Code(EXIT_NEEDS_LOGIN) => bail!("gh is not logged in; {LOGIN_ADVICE}"),
            Exit::TimedOut => bail!("gh timed out after {} s; check your connection", TIMEOUT.as_secs()),
            Exit::Code(_) | Exit::TooMuchOutput => bail!("gh failed: {}", text::error_summary(&done.output)),
        }
    }
}
