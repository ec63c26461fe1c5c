//! Lists a repository's remotes and their branches, and pushes a single commit.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};

use super::git::Git;
use super::repository::Repository;
use crate::model::ids::CommitId;
use crate::model::text;
use crate::model::trial::Exit;
use crate::process::{Capture, Stop};

const TIMEOUT: Duration = Duration::from_secs(600);

pub struct Remote {
    pub name: String,
    /// The remote's URL, as the user configured it.
    pub address: String,
    uses_lfs: bool,
    git: Git,
    stop: Stop,
}

/// The remote branch that a local branch tracks.
pub struct Upstream {
    pub remote: String,
    pub branch: String,
}

impl Repository {
    /// Lists the remotes. They use `credential_helper` if the user's own helpers have no credentials.
    pub fn remotes(&self, credential_helper: &str, stop: &Stop) -> Result<Vec<Remote>> {
        let uses_lfs = self.lfs_store().join("objects").exists() && self.setting("filter.lfs.clean").is_some();
        let mut remotes = Vec::new();
        for name in self.git().text(["remote"])?.lines() {
            let address = self.setting(&format!("remote.{name}.url")).unwrap_or_default();
            let git = self.git().with_setting(&format!("credential.helper={credential_helper}"));
            remotes.push(Remote { name: name.into(), address, uses_lfs, git, stop: stop.clone() });
        }
        Ok(remotes)
    }

    pub fn upstream_of(&self, branch: &str) -> Option<Upstream> {
        // A remote of `.` means that the branch tracks a local branch.
        let remote = self.setting(&format!("branch.{branch}.remote")).filter(|remote| remote != ".")?;
        let tracked = self.setting(&format!("branch.{branch}.merge"))?;
        Some(Upstream { remote, branch: tracked.strip_prefix("refs/heads/")?.into() })
    }

    /// The remote that the user has configured for pushes, if any.
    pub fn remote_for_pushes(&self, branch: Option<&str>) -> Option<String> {
        let of_branch = branch.and_then(|branch| self.setting(&format!("branch.{branch}.pushRemote")));
        of_branch.or_else(|| self.setting("remote.pushDefault"))
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.git().text(["config", "--get", key]).ok()
    }
}

impl Remote {
    /// Asks the remote for its branches, and returns the commit at the tip of each.
    pub async fn branches(&self) -> Result<BTreeMap<String, CommitId>> {
        let mut branches = BTreeMap::new();
        for line in self.run_network_command(&["ls-remote", "--heads", "--", &self.name]).await?.lines() {
            if let Some((commit, name)) = line.split_once("\trefs/heads/") {
                branches.insert(name.to_owned(), CommitId::new(commit));
            }
        }
        Ok(branches)
    }

    /// Whether `commit` is in the history of the remote's `branch`, which is at `tip`.
    pub async fn has_in_branch(&self, commit: &CommitId, branch: &str, tip: &CommitId) -> Result<bool> {
        if self.git.run(["cat-file", "-e", &format!("{tip}^{{commit}}")]).is_err() {
            // Only objects are fetched: none of the user's refs moves.
            let objects_only =
                ["--refmap=", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--recurse-submodules=no"];
            self.run_network_command(
                &[&["fetch"], &objects_only[..], &["--", &self.name, &format!("refs/heads/{branch}")]].concat(),
            )
            .await?;
        }
        Ok(self.git.run(["merge-base", "--is-ancestor", commit, tip]).is_ok())
    }

    /// Pushes only this commit, without the tags or submodules that the user's settings might add. The caller must have
    /// run the `pre-push` hook.
    pub async fn push(&self, commit: &CommitId, branch: &str) -> Result<()> {
        if self.uses_lfs {
            // git-lfs would do this from the hook, which gets no token.
            self.run_network_command(&["lfs", "push", &self.name, commit]).await?;
        }
        let refspec = format!("{commit}:refs/heads/{branch}");
        self.run_network_command(&[
            "push",
            "--quiet",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            &self.name,
            &refspec,
        ])
        .await?;
        Ok(())
    }

    async fn run_network_command(&self, args: &[&str]) -> Result<String> {
        // A password prompt could not be answered, so git and ssh must fail instead of waiting.
        let command = self
            .git
            .command(args)
            .with_github_tokens()
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS_REQUIRE", "force");
        let mut answer = Vec::new();
        let done =
            Capture::within(TIMEOUT, &self.stop).read_stdout(command, |bytes| answer.extend_from_slice(bytes)).await?;
        let answer = String::from_utf8_lossy(&answer).into_owned();
        match done.exit {
            Exit::Code(0) => Ok(answer),
            Exit::TimedOut => bail!("git did not finish in {} s", TIMEOUT.as_secs()),
            Exit::Code(_) | Exit::TooMuchOutput => {
                bail!("git failed: {}", text::error_summary(&done.output))
            }
        }
    }
}
