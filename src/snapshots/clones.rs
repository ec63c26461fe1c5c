//! Clones for benchmark tasks. Each has one commit and its recent history, and no later commits.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::formats::records;
use super::git::Git;
use super::repository::Repository;
use crate::model::text;
use crate::process::{Capture, Command, Stop};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(3600);

/// Makes sure that the bare clone at `cache` exists and has `commit`. Safe to call from many processes.
pub async fn fill_cache(cache: &Path, source: &str, commit: &str, stop: &Stop) -> Result<()> {
    let parent = cache.parent().context("the cache has no parent folder")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    let lock = File::create(cache.with_extension("lock"))?;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        stop.check()?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    if !cache.exists() {
        // Clone under a temporary name, so that an incomplete clone is never used.
        let partial = cache.with_extension("partial");
        let _ = fs::remove_dir_all(&partial);
        let clone = Git::user(parent).command(["clone", "--quiet", "--bare", "--", source]).arg(&partial);
        transfer(clone, stop).await.with_context(|| format!("cannot clone {source}"))?;
        fs::rename(partial, cache)?;
    }
    let git = Git::user(cache);
    let has_commit = git.run(["--git-dir=.", "cat-file", "-e", &format!("{commit}^{{commit}}")]).is_ok();
    if !has_commit {
        let refspec = format!("{commit}:refs/tasks/{commit}");
        let fetch = git.command(["--git-dir=.", "fetch", "--quiet", "--", source, &refspec]);
        transfer(fetch, stop).await.with_context(|| format!("{source} has no commit {commit}"))?;
    }
    Ok(())
}

/// Replaces `dir` with a clone at `commit`. Only what `commit` needs is copied, and no remote, tag or reflog reveals
/// where it came from.
pub async fn create(dir: &Path, cache: &Path, commit: &str, stop: &Stop) -> Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir).with_context(|| format!("cannot replace {}", dir.display()))?;
    }
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let commit = Git::user(cache).text(["--git-dir=.", "rev-parse", "--verify", &format!("{commit}^{{commit}}")])?;
    Repository::init(dir)?;
    let git = Git::user(dir);
    let fetch =
        ["-c", "maintenance.auto=false", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--depth=100"];
    transfer(git.command(fetch).arg(cache).arg(&commit), stop).await?;
    let settings = ["-c", "core.autocrlf=false", "-c", "core.logAllRefUpdates=false"];
    git.run(settings.into_iter().chain(["checkout", "--quiet", "-B", "main", &commit]))?;
    Ok(())
}

async fn transfer(git: Command, stop: &Stop) -> Result<()> {
    let done = Capture::within(TRANSFER_TIMEOUT, stop).run(git.env("GIT_TERMINAL_PROMPT", "0")).await?;
    ensure!(done.succeeded(), "{}", text::headline(&done.output, 300));
    Ok(())
}

pub fn apply(dir: &Path, patch: &str) -> Result<()> {
    if !patch.trim().is_empty() {
        Git::user(dir).run_with_input(["apply", "--whitespace=nowarn", "-C1"], patch.as_bytes())?;
    }
    Ok(())
}

/// The paths that a patch changes. They are not validated, so they may point outside `dir`.
pub fn patched_paths(dir: &Path, patch: &str) -> Result<Vec<String>> {
    let counts = Git::user(dir).run_with_input(["apply", "-z", "--numstat"], patch.as_bytes())?;
    let mut paths = Vec::new();
    for record in records(&counts) {
        let record = String::from_utf8_lossy(record);
        paths.push(record.splitn(3, '\t').last().unwrap_or_default().to_owned());
    }
    Ok(paths)
}

/// Restores a file to its version in `commit`. Fails if the commit has no such file.
pub fn restore(dir: &Path, commit: &str, path: &str) -> Result<()> {
    Git::user(dir).run(["--literal-pathspecs", "restore", "--source", commit, "--", path])?;
    Ok(())
}
