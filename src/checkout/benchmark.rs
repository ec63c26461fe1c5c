//! Checkouts for benchmark tasks: one commit and its recent past, with nothing that came after it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::git::Git;
use crate::model::text;
use crate::process::{Capture, Command, Stop};

const TIMEOUT: Duration = Duration::from_secs(3600);
const DATA_ENDINGS: [&str; 17] = [
    "json", "png", "csv", "txt", "md", "jpg", "jpeg", "pkl", "yml", "yaml", "toml", "rst", "xml", "html", "svg", "ini",
    "cfg",
];

/// Makes sure that the bare clone at `cache` exists and has `commit`. Safe to call from many processes.
pub async fn fill_cache(cache: &Path, source: &str, commit: &str, stop: &Stop) -> Result<()> {
    let parent = cache.parent().context("the cache has no parent folder")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    let lock = fs::File::create(cache.with_extension("lock"))?;
    while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        stop.check()?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    if !cache.exists() {
        // Under another name until it is whole.
        let partial = cache.with_extension("partial");
        let _ = fs::remove_dir_all(&partial);
        let clone = Git::user(parent).command(["clone", "--quiet", "--bare", "--", source]).arg(&partial);
        transfer(clone, stop).await.with_context(|| format!("cannot clone {source}"))?;
        fs::rename(partial, cache)?;
    }
    let git = Git::user(cache);
    if git.run(["--git-dir=.", "cat-file", "-e", &format!("{commit}^{{commit}}")], &[]).is_err() {
        let fetch =
            git.command(["--git-dir=.", "fetch", "--quiet", "--", source, &format!("{commit}:refs/tasks/{commit}")]);
        transfer(fetch, stop).await.with_context(|| format!("{source} has no commit {commit}"))?;
    }
    Ok(())
}

/// Replaces `dir`. Only what `commit` needs is copied, and no remote, tag or log says where from.
pub async fn create(dir: &Path, cache: &Path, commit: &str, stop: &Stop) -> Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir).with_context(|| format!("cannot replace {}", dir.display()))?;
    }
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let git = Git::user(dir);
    let commit = Git::user(cache).text(["--git-dir=.", "rev-parse", "--verify", &format!("{commit}^{{commit}}")])?;
    init(dir)?;
    let fetch =
        ["-c", "maintenance.auto=false", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--depth=100"];
    transfer(git.command(fetch).arg(cache).arg(&commit), stop).await?;
    let plainly = ["-c", "core.autocrlf=false", "-c", "core.logAllRefUpdates=false"];
    git.run([&plainly[..], &["checkout", "--quiet", "-B", "main", &commit]].concat(), &[]).map(drop)
}

/// Applies the hidden tests as the official harness does: the files they touch are first reset to `commit`.
/// Returns those that can be run.
pub fn apply_tests(dir: &Path, commit: &str, patch: &str) -> Result<Vec<String>> {
    let mut files = Vec::new();
    if patch.trim().is_empty() {
        return Ok(files);
    }
    let (git, patch) = (Git::user(dir), format!("{}\n", patch.trim_end_matches('\n')));
    for record in super::git::records(&git.run(["apply", "-z", "--numstat"], patch.as_bytes())?) {
        let record = String::from_utf8_lossy(record);
        let path = record.splitn(3, '\t').last().unwrap_or_default();
        let inside = Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        if inside && git.run(["--literal-pathspecs", "restore", "--source", commit, "--", path], &[]).is_err() {
            let _ = fs::remove_file(dir.join(path));
        }
        super::write::drop_bytecode(&dir.join(path));
        files.push(path.to_owned());
    }
    apply(dir, &patch).context("cannot apply test_patch")?;
    // A runner that is given a deleted file, or a data file, runs nothing.
    let is_code =
        |path: &String| Path::new(path).extension().is_some_and(|ending| !DATA_ENDINGS.iter().any(|it| ending == *it));
    files.retain(|path| is_code(path) && dir.join(path).is_file());
    Ok(files)
}

pub fn apply(dir: &Path, patch: &str) -> Result<()> {
    if !patch.trim().is_empty() {
        Git::user(dir).run(["apply", "--whitespace=nowarn", "-C1"], patch.as_bytes())?;
    }
    Ok(())
}

/// Makes `dir` a repository, so that its records live and die with it.
pub fn init(dir: &Path) -> Result<()> {
    Git::user(dir).run(["init", "--quiet", "--template="], &[]).map(drop)
}

async fn transfer(git: Command, stop: &Stop) -> Result<()> {
    let done = Capture::within(TIMEOUT, stop).run(git.env("GIT_TERMINAL_PROMPT", "0")).await?;
    ensure!(done.succeeded(), "{}", text::headline(&done.output, 300));
    Ok(())
}
