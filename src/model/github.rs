//! What a run has to do with GitHub: where its report came from, and the pull request for its changes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::text;

/// Words with which a pull request or a commit closes an issue, up to where the issue is named.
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
}

/// What came of the last try to open a pull request.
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
    fn outside_text_closes_no_issue() {
        for (outside, wanted) in [
            ("It also fixes #12 and Closes: acme/shop#3.", "It also fixes issue #12 and Closes: issue acme/shop#3."),
            ("RESOLVED https://github.com/a/b/issues/4", "RESOLVED issue https://github.com/a/b/issues/4"),
            ("The prefix #12 came with #9; fix the sign", "The prefix #12 came with #9; fix the sign"),
        ] {
            assert_eq!(without_closing_words(outside), wanted);
        }
    }
}
