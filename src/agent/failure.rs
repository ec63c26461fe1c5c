//! Classifies an agent's error by its text, when no structured field gives the class. Pass only error output here,
//! because an ordinary reply could contain the same phrases.

use std::sync::LazyLock;

use chrono::Utc;
use regex::Regex;

use super::reset_time::reset_time;
use crate::model::text;
use crate::model::turn::{Failure, FailureClass};

const MAX_MESSAGE_BYTES: usize = 2000;

struct ErrorPattern {
    class: FailureClass,
    pattern: &'static str,
}

/// The first match wins. For example, "hit your monthly spend limit" is a billing error, although it also matches the
/// usage limit pattern.
const ERROR_PATTERNS: [ErrorPattern; 6] = [
    ErrorPattern {
        class: FailureClass::Billing,
        pattern: "credit balance|spend limit|allocation has been disabled|quota exceeded|insufficient_quota\
                  |out of credits|spend cap",
    },
    ErrorPattern {
        class: FailureClass::Login,
        pattern: "not logged in|invalid (x-)?api.key|oauth token|failed to authenticate\
                  |organization has (been )?disabled|401 unauthorized|api error: 401|missing environment variable\
                  |run /login|token could not be refreshed",
    },
    ErrorPattern {
        class: FailureClass::ConversationLost,
        pattern: "prompt is too long|exceed context limit|conversation too long|request too large\
                  |tool use concurrency|no conversation found|is already in use|requires a valid session\
                  |ran out of room|context window|no rollout found",
    },
    ErrorPattern {
        class: FailureClass::UsageLimit(None),
        pattern: "hit your .{0,30}limit|(usage|hour|weekly|session) limit reached|out of extra usage\
                  |spending cap reached",
    },
    ErrorPattern {
        class: FailureClass::Launch,
        pattern: "unknown option|unexpected argument|cannot be launched inside|requires --verbose|root/sudo\
                  |batch file arguments|issue with the selected model|sandbox (is )?required\
                  |invalid model syntax|model.not.found|model is not supported|model .{1,80} does not exist",
    },
    ErrorPattern {
        class: FailureClass::Transient,
        pattern: "api error: 5|overloaded|limiting requests|\\b429\\b|timed out|unable to connect\
                  |no messages returned|high demand",
    },
];

pub fn recognise(message: &str) -> Option<FailureClass> {
    static PATTERNS: LazyLock<[Regex; ERROR_PATTERNS.len()]> = LazyLock::new(|| {
        ERROR_PATTERNS.map(|entry| Regex::new(&format!("(?i){}", entry.pattern)).expect("a valid pattern"))
    });
    let index = PATTERNS.iter().position(|pattern| pattern.is_match(message))?;
    Some(match ERROR_PATTERNS[index].class {
        FailureClass::UsageLimit(_) => FailureClass::UsageLimit(reset_time(message, Utc::now())),
        class => class,
    })
}

/// Whether an exit status means that the process reported a failure. A status above 128 means that it was killed, so
/// its output does not explain the exit.
pub fn is_failure_status(status: i32) -> bool {
    (1..=128).contains(&status)
}

/// Builds a failure from an error message. An unrecognised error counts as transient, so it is retried, and ends the
/// run after a few in a row.
pub fn classify(message: &str) -> Failure {
    failure(recognise(message).unwrap_or(FailureClass::Transient), message)
}

pub fn failure(class: FailureClass, message: &str) -> Failure {
    let message = text::excerpt(text::clean(message).trim(), MAX_MESSAGE_BYTES).into_owned();
    Failure { class, message }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_messages_are_classified() {
        for (message, wanted) in [
            ("Credit balance is too low", FailureClass::Billing),
            ("You've hit your monthly spend limit", FailureClass::Billing),
            ("Your workspace is out of credits. Add credits to continue.", FailureClass::Billing),
            ("You hit your spend cap set in your workspace.", FailureClass::Billing),
            ("Your access token could not be refreshed. Please log out and sign in again.", FailureClass::Login),
            ("unexpected status 404 Not Found: The model `gpt-0` does not exist", FailureClass::Launch),
            ("The 'gpt-0' model is not supported when using Codex with a ChatGPT account.", FailureClass::Launch),
            ("invalid model syntax: 'a b'", FailureClass::Launch),
            ("Not logged in · Please run /login", FailureClass::Login),
            ("OAuth token has expired", FailureClass::Login),
            ("input length and `max_tokens` exceed context limit", FailureClass::ConversationLost),
            ("Error: Session ID 1 is already in use.", FailureClass::ConversationLost),
            ("You’ve hit your weekly limit", FailureClass::UsageLimit(None)),
            ("error: unknown option '--tools'", FailureClass::Launch),
            ("API Error: Repeated 529 Overloaded errors", FailureClass::Transient),
        ] {
            assert_eq!(recognise(message), Some(wanted), "{message}");
        }
        assert_eq!(recognise("FATAL: heap out of memory"), None);
    }
}
