//! An issue as a bug report.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::reference::Numbered;
use super::visible_text::{of_markdown, of_plain_text};
use super::{FetchedReport, Gh};
use crate::model::github::ReportSource;

/// Anybody can comment on a public issue. These are the people whom the project has let in.
const MEMBERS: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];

#[derive(Deserialize)]
struct Issue {
    number: u64,
    title: String,
    body: String,
    url: String,
    state: String,
    author: Option<Author>,
    comments: Vec<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    author: Option<Author>,
    author_association: String,
    body: String,
    #[serde(default)]
    is_minimized: bool,
}

#[derive(Deserialize, PartialEq)]
struct Author {
    /// Empty for an account that has been deleted.
    login: String,
}

impl Gh {
    pub async fn issue(&self, wanted: &Numbered) -> Result<FetchedReport> {
        let number = wanted.number;
        let which = wanted.arguments();
        let mut args = vec!["issue", "view", "--json=number,title,body,url,state,author,comments"];
        args.extend(which.iter().map(String::as_str));
        let issue: Issue = self.json(&args).await.with_context(|| format!("cannot read issue #{number}"))?;
        ensure!(
            !issue.url.ends_with(&format!("/pull/{number}")),
            "#{number} is a pull request; to judge it, check it out and run `daveloop verify --base BRANCH`"
        );
        Ok(FetchedReport {
            text: issue.as_report(),
            doubt: (issue.state == "CLOSED").then(|| format!("Issue #{number} is closed.")),
            source: ReportSource::Issue { number: issue.number, url: issue.url },
        })
    }
}

impl Issue {
    fn as_report(&self) -> String {
        let mut parts = vec![of_plain_text(&self.title), of_markdown(&self.body)];
        for comment in &self.comments {
            let words = of_markdown(&comment.body);
            if let Some(writer) = self.trusted_writer_of(comment)
                && !words.is_empty()
            {
                parts.push(format!("A comment by {writer}:\n\n{words}"));
            }
        }
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    /// `None` for a comment that the agent is not to read.
    fn trusted_writer_of(&self, comment: &Comment) -> Option<&'static str> {
        let has_account = comment.author.as_ref().is_some_and(|author| !author.login.is_empty());
        if comment.is_minimized {
            None
        } else if has_account && comment.author == self.author {
            Some("the issue's author")
        } else if MEMBERS.contains(&comment.author_association.as_str()) {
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
    fn only_the_author_and_members_are_heard() {
        for (issue_by, comment_by, association, is_minimized, is_heard) in [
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
            assert_eq!(report.contains("the comment"), is_heard, "{comment}");
        }
    }
}
