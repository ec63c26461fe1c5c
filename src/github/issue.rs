//! Turns a GitHub issue into a bug report.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::reference::NumberedReference;
use super::visible_text::{of_markdown, of_plain_text};
use super::{FetchedReport, Gh};
use crate::model::github::ReportSource;

/// The author associations whose comments are trusted. Any user can comment on a public issue, but these users have
/// been given access to the project.
const TRUSTED_ASSOCIATIONS: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];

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
        Ok(FetchedReport {
            text: issue.as_report(),
            warning: (issue.state == "CLOSED").then(|| format!("Issue #{number} is closed.")),
            source: ReportSource::Issue { number: issue.number, url: issue.url },
        })
    }
}

impl Issue {
    fn as_report(&self) -> String {
        let mut parts = vec![of_plain_text(&self.title), of_markdown(&self.body)];
        for comment in &self.comments {
            let text = of_markdown(&comment.body);
            if let Some(author) = self.trusted_author_of(comment)
                && !text.is_empty()
            {
                parts.push(format!("A comment by {author}:\n\n{text}"));
            }
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    /// Describes the comment's author, or returns `None` if the comment must not be shown to the agent.
    fn trusted_author_of(&self, comment: &Comment) -> Option<&'static str> {
        let has_account = comment.author.as_ref().is_some_and(|author| !author.login.is_empty());
        if comment.is_minimized {
            None
        } else if has_account && comment.author == self.author {
            Some("the issue's author")
        } else if TRUSTED_ASSOCIATIONS.contains(&comment.author_association.as_str()) {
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
            let report = serde_json::from_value::<Issue>(issue).unwrap().as_report();
            assert_eq!(report.contains("the comment"), is_included, "{comment}");
        }
    }
}
