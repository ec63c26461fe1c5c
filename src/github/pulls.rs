//! Looks up the repository that pull requests go to, and finds, opens or updates a pull request.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::Gh;
use super::gh::RepositoryApi;
use crate::model::github::PullRequest;
use crate::model::text;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostedRepository {
    pub name_with_owner: String,
    pub url: String,
    default_branch_ref: Option<GitHubBranchRef>,
    viewer_permission: Option<String>,
}

#[derive(Deserialize)]
struct GitHubBranchRef {
    name: String,
}

impl HostedRepository {
    pub fn default_branch(&self) -> Option<&str> {
        self.default_branch_ref.as_ref().map(|branch| branch.name.as_str())
    }

    /// Whether the user is known to have write access. GitHub does not report the permission of a workflow's token, so
    /// `false` can also mean unknown.
    pub fn is_writable(&self) -> bool {
        matches!(self.viewer_permission.as_deref(), Some("WRITE" | "MAINTAIN" | "ADMIN"))
    }
}

/// A pull request as daveloop wants it to be.
pub struct NewPullRequest<'a> {
    pub repository: &'a HostedRepository,
    pub base: &'a str,
    pub branch: &'a str,
    /// The owner of the fork that has the branch. `None` if the branch is in the repository itself.
    pub fork_owner: Option<&'a str>,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

impl NewPullRequest<'_> {
    /// The record of this pull request, once it is at `url`.
    pub fn at(&self, url: &str) -> PullRequest {
        let description = Some(description(&self.title, &self.body));
        PullRequest { url: url.trim().into(), draft: self.draft, branch: Some(self.branch.into()), description }
    }
}

/// A pull request's title and body as one text. GitHub changes the line ends of a body that is saved in a browser.
fn description(title: &str, body: &str) -> String {
    format!("{title}\n\n{}", body.trim().replace("\r\n", "\n"))
}

/// A pull request that is open on GitHub.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenPullRequest {
    id: String,
    pub url: String,
    pub is_draft: bool,
    title: String,
    body: String,
    head_repository_owner: Option<RepositoryOwner>,
}

#[derive(Deserialize)]
struct RepositoryOwner {
    login: String,
}

impl Gh {
    pub async fn repository(&self) -> Result<HostedRepository> {
        // Unlike gh's other commands, this one does not look at GH_REPO.
        let chosen = std::env::var("GH_REPO").ok().filter(|name| !name.is_empty());
        self.repository_at(chosen.as_deref()).await
    }

    /// Looks up the repository at `address`. Without an address, gh uses the project's remotes.
    pub async fn repository_at(&self, address: Option<&str>) -> Result<HostedRepository> {
        let mut args = vec!["repo", "view", "--json=nameWithOwner,url,defaultBranchRef,viewerPermission"];
        args.extend(address);
        self.json(&args).await.context("cannot find this project on GitHub")
    }

    /// The open pull request from the proposal's branch, if there is one already.
    pub async fn find_pull_request(&self, proposal: &NewPullRequest<'_>) -> Result<Option<OpenPullRequest>> {
        let repository = format!("--repo={}", proposal.repository.url);
        let head = format!("--head={}", proposal.branch);
        let args = ["pr", "list", &repository, &head, "--json=id,url,isDraft,title,body,headRepositoryOwner"];
        let upstream_owner = proposal.repository.name_with_owner.split('/').next();
        let owner = proposal.fork_owner.or(upstream_owner).unwrap_or_default();
        for pull in self.json::<Vec<OpenPullRequest>>(&args).await? {
            // Another user's fork can have a branch of the same name.
            if pull.head_repository_owner.as_ref().is_some_and(|other| other.login.eq_ignore_ascii_case(owner)) {
                return Ok(Some(pull));
            }
        }
        Ok(None)
    }

    pub async fn set_draft(&self, pull: &OpenPullRequest, draft: bool) -> Result<()> {
        let mutation = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        self.mutate(pull, mutation, &[("pullRequestId", &pull.id)], None).await
    }

    /// Gives `pull` the proposal's title and body. If somebody has edited what daveloop has `last_written`, their words
    /// stay, and the new body is added as a comment.
    pub async fn update_description(
        &self,
        pull: &OpenPullRequest,
        proposal: &NewPullRequest<'_>,
        last_written: Option<&str>,
    ) -> Result<()> {
        let NewPullRequest { title, body, .. } = proposal;
        let found = description(&pull.title, &pull.body);
        if found == description(title, body) {
            Ok(())
        } else if Some(found.as_str()) == last_written || pull.body.is_empty() {
            let input = [("pullRequestId", pull.id.as_str()), ("title", title)];
            self.mutate(pull, "updatePullRequest", &input, Some(body.clone())).await
        } else {
            let body = format!("The branch has new commits. This is the evidence for it now.\n\n{body}");
            self.mutate(pull, "addComment", &[("subjectId", &pull.id)], Some(body)).await
        }
    }

    /// Sends one GraphQL mutation about `pull`. A `body` goes through stdin, since it may be too long for an argument.
    async fn mutate(
        &self,
        pull: &OpenPullRequest,
        mutation: &str,
        input: &[(&str, &str)],
        body: Option<String>,
    ) -> Result<()> {
        let api = RepositoryApi::of_page(&pull.url).context("gh did not print a valid URL for the pull request")?;
        let input_type = text::capitalised(mutation) + "Input";
        let query = format!("mutation($input: {input_type}!) {{ {mutation}(input: $input) {{ clientMutationId }} }}");
        let mut fields = vec![format!("--raw-field=query={query}")];
        fields.extend(input.iter().map(|(name, value)| format!("--raw-field=input[{name}]={value}")));
        if body.is_some() {
            fields.push("--field=input[body]=@-".into());
        }
        let mut args = vec!["api", "graphql", &api.host_flag];
        args.extend(fields.iter().map(String::as_str));
        self.text(&args, body).await?;
        Ok(())
    }

    /// Opens the pull request. The branch must already be pushed.
    pub async fn open_pull_request(&self, proposal: NewPullRequest<'_>) -> Result<PullRequest> {
        if let Some(owner) = proposal.fork_owner {
            return self.open_from_fork(&proposal, owner).await;
        }
        let head = format!("--head={}", proposal.branch);
        let repository = format!("--repo={}", proposal.repository.url);
        let base = format!("--base={}", proposal.base);
        let title = format!("--title={}", proposal.title);
        let mut args = vec!["pr", "create", &repository, &base, &head, &title, "--body-file=-"];
        if proposal.draft {
            args.push("--draft");
        }
        let output = self.text(&args, Some(proposal.body.clone())).await?;
        let url =
            output.lines().rfind(|line| line.starts_with("http")).context("gh did not print the pull request's URL")?;
        Ok(proposal.at(url))
    }

    /// This uses GitHub's API directly, because `gh pr create` does not support a fork that an organisation owns.
    async fn open_from_fork(&self, proposal: &NewPullRequest<'_>, owner: &str) -> Result<PullRequest> {
        let NewPullRequest { repository, base, branch, title, body, draft, .. } = proposal;
        let api = RepositoryApi::of_page(&repository.url).context("gh did not print a valid URL for the repository")?;
        let path = format!("{}/pulls", api.path);
        let request =
            json!({"head": format!("{owner}:{branch}"), "base": base, "title": title, "body": body, "draft": draft});
        let url = self
            .text(&["api", &api.host_flag, &path, "--input=-", "--jq=.html_url"], Some(request.to_string()))
            .await?;
        Ok(proposal.at(&url))
    }
}

/// The owner and repository name in a git remote's address. `None` if the address is a local path.
pub fn owner_and_name(address: &str) -> Option<(&str, &str)> {
    let (_, path) = address.split_once(':').filter(|(start, _)| start.len() > 1 && *start != "file")?;
    let mut parts = path.trim_end_matches('/').trim_end_matches(".git").rsplit('/');
    let name = parts.next()?;
    Some((parts.next()?, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owner_and_name_are_parsed_from_each_form_of_address() {
        for (address, wanted) in [
            ("https://github.com/acme/shop.git", Some(("acme", "shop"))),
            ("git@github.com:acme/shop", Some(("acme", "shop"))),
            ("ssh://git@work-alias:22/acme/shop.git/", Some(("acme", "shop"))),
            ("/srv/acme/shop.git", None),
            ("C:/acme/shop", None),
        ] {
            assert_eq!(owner_and_name(address), wanted, "{address}");
        }
    }
}
