//! Turns a GitHub issue into a bug report.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::gh::RepositoryApi;
use super::reference::NumberedReference;
use super::visible_text::{of_markdown, of_plain_text};
use super::{FetchedReport, Gh};
use crate::model::github::ReportSource;
use crate::model::text;

/// The author associations whose comments are trusted. Any user can comment on a public issue, but these users have
/// been given access to the project.
const TRUSTED_ASSOCIATIONS: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];
const MAX_ACCESS_LOOKUPS: usize = 20;

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    body: String,
    url: String,
    state: String,
    author: Option<GitHubUser>,
    comments: Vec<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    author: Option<GitHubUser>,
    author_association: String,
    body: String,
    #[serde(default)]
    is_minimized: bool,
}

#[derive(Deserialize, PartialEq)]
struct GitHubUser {
    /// Empty for an account that has been deleted.
    login: String,
}

impl Gh {
    pub async fn issue(&self, wanted: &NumberedReference) -> Result<FetchedReport> {
        let number = wanted.number;
        let selector = wanted.arguments();
        let mut args = vec!["issue", "view", "--json=number,title,body,url,state,author,comments"];
        args.extend(selector.iter().map(String::as_str));
        let issue: Issue = self.json(&args).await.with_context(|| format!("cannot read issue #{number}"))?;
        ensure!(
            !issue.url.ends_with(&format!("/pull/{number}")),
            "#{number} is a pull request; to judge it, check it out and run `daveloop verify --base BRANCH`"
        );
        let writers = self.commenters_with_write_access(&issue).await;
        let mut warnings = Vec::from_iter((issue.state == "CLOSED").then(|| format!("Issue #{number} is closed.")));
        let left_out =
            issue.comments.iter().filter(|comment| issue.trusted_author_of(comment, &writers).is_none()).count();
        if left_out > 0 {
            warnings.push(format!(
                "Left out {} of issue #{number}, because the agent gets only those of its author and of the \
                 project's members.",
                text::count(left_out, "comment")
            ));
        }
        Ok(FetchedReport {
            text: issue.as_report(&writers),
            warning: (!warnings.is_empty()).then(|| warnings.join(" ")),
            source: ReportSource::Issue { number: issue.number, url: issue.url },
        })
    }

    /// To a workflow's token, a member whose membership is private looks like an outsider, but has write access.
    async fn commenters_with_write_access(&self, issue: &Issue) -> BTreeSet<String> {
        let Some(api) = RepositoryApi::of_page(&issue.url) else { return BTreeSet::new() };
        let doubtful =
            issue.comments.iter().filter(|comment| issue.trusted_author_of(comment, &BTreeSet::new()).is_none());
        let logins: BTreeSet<_> = doubtful.filter_map(|comment| Some(&comment.author.as_ref()?.login)).collect();
        let mut writers = BTreeSet::new();
        for login in logins.into_iter().filter(|login| !login.is_empty()).take(MAX_ACCESS_LOOKUPS) {
            let path = format!("{}/collaborators/{login}/permission", api.path);
            let answer = self.json::<Value>(&["api", &api.host_flag, &path]).await.unwrap_or_default();
            if matches!(answer["permission"].as_str(), Some("admin" | "write")) {
                writers.insert(login.clone());
            }
        }
        writers
    }
}

impl Issue {
    /// `writers` are the logins of commenters who may write to the repository.
    fn as_report(&self, writers: &BTreeSet<String>) -> String {
        let mut parts = vec![of_plain_text(&self.title), of_markdown(&self.body)];
        for comment in &self.comments {
            let text = of_markdown(&comment.body);
            if let Some(author) = self.trusted_author_of(comment, writers)
                && !text.is_empty()
            {
                parts.push(format!("A comment by {author}:\n\n{text}"));
            }
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    /// Describes the comment's author, or returns `None` if the comment must not be shown to the agent.
    fn trusted_author_of(&self, comment: &Comment, writers: &BTreeSet<String>) -> Option<&'static str> {
        let has_account = comment.author.as_ref().is_some_and(|author| !author.login.is_empty());
        let may_write = comment.author.as_ref().is_some_and(|author| writers.contains(&author.login));
        if comment.is_minimized {
            None
        } else if has_account && comment.author == self.author {
            Some("the issue's author")
        } else if may_write || TRUSTED_ASSOCIATIONS.contains(&comment.author_association.as_str()) {
            Some("a member of the project")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_comments_by_the_author_and_members_are_included() {
        for (issue_by, comment_by, association, is_minimized, is_included) in [
            ("ann", "ann", "NONE", false, true),
            ("ann", "bob", "OWNER", false, true),
            ("ann", "bob", "COLLABORATOR", false, true),
            ("ann", "bob", "CONTRIBUTOR", false, false),
            ("ann", "eve", "CONTRIBUTOR", false, true),
            ("ann", "bob", "MEMBER", true, false),
            ("", "", "NONE", false, false),
        ] {
            let comment = json!({
                "author": {"login": comment_by}, "authorAssociation": association, "isMinimized": is_minimized,
                "body": "the comment",
            });
            let issue = json!({
                "number": 1, "title": "T", "body": "", "url": "", "state": "OPEN", "author": {"login": issue_by},
                "comments": [comment],
            });
            let report = serde_json::from_value::<Issue>(issue).unwrap().as_report(&BTreeSet::from(["eve".into()]));
            assert_eq!(report.contains("the comment"), is_included, "{comment}");
        }
    }
}
