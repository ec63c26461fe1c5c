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
    /// The base that the user has asked for.
    pub chosen_base: Option<&'a str>,
}

pub struct Destination {
    pub hosted: HostedRepository,
    pub base: String,
    pub push_to: Remote,
    /// `Some` if the push goes to a fork.
    pub fork_owner: Option<String>,
}

/// Fails unless the base has the commit at which the run began: a push would publish all that leads to that commit.
pub async fn find(repository: &Repository, gh: &Gh, start: &Start<'_>) -> Result<Destination> {
    let mut remotes = repository.remotes(&gh.credential_helper(), &gh.stop)?;
    if remotes.is_empty() {
        bail!("this repository has no remote to push to; add one with `git remote add origin URL`");
    }
    let hosted = gh.repository().await?;
    let upstream = start.branch.and_then(|branch| repository.upstream_of(branch));
    let named = |name: Option<&str>| remotes.iter().position(|remote| Some(remote.name.as_str()) == name);

    let of_hosted = remotes.iter().position(|remote| leads_to(remote, &hosted));
    let push_to = named(repository.remote_for_pushes(start.branch).as_deref())
        .or(if hosted.is_writable() { of_hosted } else { None })
        .or(named(Some("origin")))
        .or(named(upstream.as_ref().map(|upstream| upstream.remote.as_str())))
        .unwrap_or(0);
    if of_hosted.is_none() {
        refuse_lone_fork(&remotes[push_to], &hosted, gh).await?;
    }
    let base_remote = &remotes[of_hosted.unwrap_or(push_to)];

    let followed = upstream.filter(|upstream| upstream.remote == base_remote.name).map(|upstream| upstream.branch);
    let base = find_base(base_remote, start, followed.as_deref(), hosted.default_branch()).await?;
    let push_to = remotes.swap_remove(push_to);
    let mut fork_owner = None;
    if of_hosted.is_some() && !leads_to(&push_to, &hosted) {
        fork_owner = owner_and_name(&push_to.address).map(|(owner, _)| owner.to_owned());
    }
    Ok(Destination { hosted, base, push_to, fork_owner })
}

/// A remote under another name is the repository itself if that has been renamed. Otherwise the base is out of sight.
async fn refuse_lone_fork(remote: &Remote, hosted: &HostedRepository, gh: &Gh) -> Result<()> {
    let Some((owner, name)) = owner_and_name(&remote.address) else { return Ok(()) };
    let url = &hosted.url;
    let remotes_url = format!("{}{owner}/{name}", url.trim_end_matches(&hosted.name_with_owner));
    if !gh.repository_at(Some(&remotes_url)).await.is_ok_and(|found| found.url == *url) {
        bail!("no remote points to {url}, where the pull request would go; run `git remote add upstream {url}`");
    }
    Ok(())
}

fn leads_to(remote: &Remote, hosted: &HostedRepository) -> bool {
    let Some((owner, name)) = owner_and_name(&remote.address) else { return false };
    hosted.name_with_owner.eq_ignore_ascii_case(&format!("{owner}/{name}"))
}

async fn find_base(
    remote: &Remote,
    start: &Start<'_>,
    followed: Option<&str>,
    default: Option<&str>,
) -> Result<String> {
    let name = &remote.name;
    let branches = remote.branches().await.with_context(|| format!("cannot reach the remote {name}"))?;
    if let Some(chosen) = start.chosen_base
        && !branches.contains_key(chosen)
    {
        bail!("{name} has no branch {chosen}; check the name, or push it first");
    }
    let candidates = candidates(start, followed, default, &branches);
    for branch in &candidates {
        if remote.has_in_branch(start.commit, branch, &branches[*branch]).await? {
            return Ok((*branch).to_owned());
        }
    }
    let lacking = match candidates.first() {
        Some(branch) => format!("{name}/{branch}"),
        None => name.clone(),
    };
    bail!(
        "the fix builds on commit {:.10}, which is not on {lacking}, and daveloop never pushes your commits; push \
         your own branch first",
        start.commit
    )
}

/// The remote's branches that could be the base, the likeliest first.
fn candidates<'a>(
    start: &Start<'a>,
    followed: Option<&'a str>,
    default: Option<&'a str>,
    branches: &'a BTreeMap<String, CommitId>,
) -> Vec<&'a str> {
    let mut names = match start.chosen_base {
        Some(chosen) => vec![chosen],
        None => [start.branch, followed, default].into_iter().flatten().collect(),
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
    fn the_base_is_sought_from_the_runs_own_branch_outwards() {
        let branches =
            [("main", "1"), ("release", "2"), ("topic", "3")].map(|(name, tip)| (name.into(), CommitId::new(tip)));
        let branches = BTreeMap::from(branches);
        for (branch, followed, chosen_base, wanted) in [
            (Some("main"), Some("main"), None, "main"),
            (Some("topic"), Some("release"), None, "topic release main"),
            (Some("only-here"), None, None, "main"),
            (None, None, None, "main release"),
            (Some("main"), Some("main"), Some("topic"), "topic"),
        ] {
            let start = Start { commit: &CommitId::new("2"), branch, chosen_base };
            assert_eq!(candidates(&start, followed, Some("main"), &branches).join(" "), wanted);
        }
    }
}
