//! A run's links to GitHub: the source of its bug report, and the pull request for its changes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::text;

/// Matches a keyword that closes an issue from a pull request or commit, and the start of the issue reference.
static CLOSING_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(
        r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)(\\?[\w./-]*#\d|GH-\d|https?://\S+/issues/\d)",
    )
});

/// Where a bug report was fetched from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ReportSource {
    Issue { number: u64, url: String },
    WorkflowRun { url: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    pub draft: bool,
    /// The remote branch that it is from. `None` if the journal does not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The title and the body as daveloop has written them, so that later edits by others can be recognised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// The result of the last try at opening or updating a pull request.
#[derive(Clone, Debug, PartialEq)]
pub enum Publication {
    Opened(PullRequest),
    Failed { reason: String },
}

/// Turns "fixes #12" into "fixes issue #12", which links the issue and leaves it open.
pub fn without_closing_words(words: &str) -> Cow<'_, str> {
    CLOSING_WORDS.replace_all(words, "${1}issue ${2}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_text_cannot_close_an_issue() {
        for (outside, wanted) in [
            ("It also fixes #12 and Closes: acme/shop#3.", "It also fixes issue #12 and Closes: issue acme/shop#3."),
            ("RESOLVED https://github.com/a/b/issues/4", "RESOLVED issue https://github.com/a/b/issues/4"),
            ("The prefix #12 came with #9; fix the sign", "The prefix #12 came with #9; fix the sign"),
        ] {
            assert_eq!(without_closing_words(outside), wanted);
        }
    }
}
