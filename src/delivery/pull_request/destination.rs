//! Where a run's branch is pushed to, and which branch its pull request is to be merged into.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use crate::github::{Gh, HostedRepository, owner_and_name};
use crate::model::ids::CommitId;
use crate::snapshots::{Remote, Repository};

/// Where the run began.
pub struct Start<'a> {
    pub commit: &'a CommitId,
    /// `None` on a detached HEAD, or if it is not known.
    pub branch: Option<&'a str>,
    /// The base branch that the user asked for.
    pub chosen_base: Option<&'a str>,
}

pub struct PullRequestDestination {
    pub hosted: HostedRepository,
    pub base: String,
    pub push_to: Remote,
    /// The owner of the fork, if the branch is pushed to a fork.
    pub fork_owner: Option<String>,
}

/// Chooses the remote to push to and the base branch. Fails unless the base contains the commit at which the run began,
/// because a push would also publish that commit's history.
pub async fn find(repository: &Repository, gh: &Gh, start: &Start<'_>) -> Result<PullRequestDestination> {
    let mut remotes = repository.remotes(&gh.credential_helper(), &gh.stop)?;
    if remotes.is_empty() {
        bail!("this repository has no remote to push to; add one with `git remote add origin URL`");
    }
    let hosted = gh.repository().await?;
    let upstream = start.branch.and_then(|branch| repository.upstream_of(branch));
    let named = |name: Option<&str>| remotes.iter().position(|remote| Some(remote.name.as_str()) == name);

    let of_hosted = remotes.iter().position(|remote| points_to(remote, &hosted));
    let push_to = named(repository.remote_for_pushes(start.branch).as_deref())
        .or(if hosted.is_writable() { of_hosted } else { None })
        .or(named(Some("origin")))
        .or(named(upstream.as_ref().map(|upstream| upstream.remote.as_str())))
        .unwrap_or(0);
    if of_hosted.is_none() {
        reject_fork_without_upstream(&remotes[push_to], &hosted, gh).await?;
    }
    let base_remote = &remotes[of_hosted.unwrap_or(push_to)];

    let tracked = upstream.filter(|upstream| upstream.remote == base_remote.name).map(|upstream| upstream.branch);
    let base = find_base(base_remote, start, tracked.as_deref(), hosted.default_branch()).await?;
    let push_to = remotes.swap_remove(push_to);
    let mut fork_owner = None;
    if of_hosted.is_some() && !points_to(&push_to, &hosted) {
        fork_owner = owner_and_name(&push_to.address).map(|(owner, _)| owner.to_owned());
    }
    Ok(PullRequestDestination { hosted, base, push_to, fork_owner })
}

/// Handles the case where no remote's URL matches `hosted`. That is fine if the repository was renamed. Otherwise
/// `remote` is a fork, and this fails because no remote has the base branch.
async fn reject_fork_without_upstream(remote: &Remote, hosted: &HostedRepository, gh: &Gh) -> Result<()> {
    let Some((owner, name)) = owner_and_name(&remote.address) else { return Ok(()) };
    let url = &hosted.url;
    let remotes_url = format!("{}{owner}/{name}", url.trim_end_matches(&hosted.name_with_owner));
    if !gh.repository_at(Some(&remotes_url)).await.is_ok_and(|found| found.url == *url) {
        bail!("no remote points to {url}, where the pull request would go; run `git remote add upstream {url}`");
    }
    Ok(())
}

fn points_to(remote: &Remote, hosted: &HostedRepository) -> bool {
    let Some((owner, name)) = owner_and_name(&remote.address) else { return false };
    hosted.name_with_owner.eq_ignore_ascii_case(&format!("{owner}/{name}"))
}

async fn find_base(remote: &Remote, start: &Start<'_>, tracked: Option<&str>, default: Option<&str>) -> Result<String> {
    let name = &remote.name;
    let branches = remote.branches().await.with_context(|| format!("cannot reach the remote {name}"))?;
    if let Some(chosen) = start.chosen_base
        && !branches.contains_key(chosen)
    {
        bail!("{name} has no branch {chosen}; check the name, or push it first");
    }
    let candidates = candidates(start, tracked, default, &branches);
    for branch in &candidates {
        if remote.has_in_branch(start.commit, branch, &branches[*branch]).await? {
            return Ok((*branch).to_owned());
        }
    }
    let base_name = match candidates.first() {
        Some(branch) => format!("{name}/{branch}"),
        None => name.clone(),
    };
    bail!(
        "the fix builds on commit {:.10}, which is not on {base_name}, and daveloop never pushes your commits; push \
         your own branch first",
        start.commit
    )
}

/// The remote's branches that could be the base, the likeliest first.
fn candidates<'a>(
    start: &Start<'a>,
    tracked: Option<&'a str>,
    default: Option<&'a str>,
    branches: &'a BTreeMap<String, CommitId>,
) -> Vec<&'a str> {
    let mut names = match start.chosen_base {
        Some(chosen) => vec![chosen],
        None => [start.branch, tracked, default].into_iter().flatten().collect(),
    };
    if start.branch.is_none() && start.chosen_base.is_none() {
        names.extend(branches.iter().filter(|(_, tip)| *tip == start.commit).map(|(name, _)| name.as_str()));
    }
    names.retain(|name| branches.contains_key(*name));
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_candidates_start_with_the_runs_own_branch() {
        let branches =
            [("main", "1"), ("release", "2"), ("topic", "3")].map(|(name, tip)| (name.into(), CommitId::new(tip)));
        let branches = BTreeMap::from(branches);
        for (branch, tracked, chosen_base, wanted) in [
            (Some("main"), Some("main"), None, "main"),
            (Some("topic"), Some("release"), None, "topic release main"),
            (Some("only-here"), None, None, "main"),
            (None, None, None, "main release"),
            (Some("main"), Some("main"), Some("topic"), "topic"),
        ] {
            let start = Start { commit: &CommitId::new("2"), branch, chosen_base };
            assert_eq!(candidates(&start, tracked, Some("main"), &branches).join(" "), wanted);
        }
    }
}
