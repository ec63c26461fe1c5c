//! Determines why a Claude Code turn failed. The details are spread over several lines, and differ between versions.

use chrono::{DateTime, Utc};

use super::lines::TurnResult;
use crate::agent::failure::{failure, recognise};
use crate::model::turn::{Failure, FailureClass};

/// The errors that the stream has reported before the turn's result.
#[derive(Default)]
pub struct ReportedErrors {
    pub api_error: Option<ApiError>,
    pub usage_limit: Option<UsageLimit>,
}

pub struct ApiError {
    /// Such as `authentication_failed`.
    pub kind: String,
    pub message: String,
}

/// A request was rejected because the account has reached its limit.
pub struct UsageLimit {
    pub resets_at: Option<DateTime<Utc>>,
}

impl ReportedErrors {
    /// The failure of a turn that ended with `result`, if it did fail.
    pub fn failure_with(&self, result: &TurnResult) -> Option<Failure> {
        // An error usually has the subtype "success" with `is_error` set. Old versions can also send an error subtype
        // without `is_error`.
        let failed =
            result.is_error.is_true() || result.subtype.word().starts_with("error") || self.api_error.is_some();
        if !failed {
            return None;
        }
        let message = self.message(result);
        Some(failure(self.class(result, &message), &message))
    }

    /// The failure of a turn that reported an error but never sent its result.
    pub fn failure_without_result(&self) -> Option<Failure> {
        let message = match &self.api_error {
            Some(error) => &error.message,
            None if self.usage_limit.is_some() => "the usage limit was reached",
            None => return None,
        };
        Some(failure(self.class(&TurnResult::default(), message), message))
    }

    fn message(&self, result: &TurnResult) -> String {
        let text = result.result.text().unwrap_or_default();
        if !text.is_empty() {
            return text;
        }
        let errors = result.errors.get::<Vec<String>>().unwrap_or_default().join("; ");
        if !errors.is_empty() {
            return errors;
        }
        match &self.api_error {
            Some(error) => error.message.clone(),
            None => format!("the turn failed ({})", result.subtype.word()),
        }
    }

    fn class(&self, result: &TurnResult, message: &str) -> FailureClass {
        let kind = self.api_error.as_ref().map_or("", |error| &error.kind);
        let by_text = recognise(message);
        if kind == "authentication_failed" || result.api_error_status.get::<u16>() == Some(401) {
            return FailureClass::Login;
        }
        if kind == "billing_error" || by_text == Some(FailureClass::Billing) {
            return FailureClass::Billing;
        }
        if kind == "model_not_found" {
            return FailureClass::Launch;
        }
        let overflowed = matches!(result.terminal_reason.word(), "prompt_too_long" | "blocking_limit");
        if overflowed || result.stop_reason.word() == "refusal" {
            return FailureClass::ConversationLost;
        }
        // There are three signs of a usage limit. Prefer the one that gives the most reliable reset time.
        if let Some(UsageLimit { resets_at: Some(time) }) = self.usage_limit {
            return FailureClass::UsageLimit(Some(time));
        }
        if let Some(FailureClass::UsageLimit(time)) = by_text {
            return FailureClass::UsageLimit(time);
        }
        if self.usage_limit.is_some() || result.api_error.word() == "usage_limit_reached" {
            return FailureClass::UsageLimit(None);
        }
        if matches!(kind, "server_error" | "rate_limit") {
            return FailureClass::Transient;
        }
        by_text.unwrap_or(FailureClass::Transient)
    }
}
