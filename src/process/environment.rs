//! The secrets that this process knows of. Everything that it starts might print them.
//!
//! The list is process-wide, so that new code that reads a command's output cannot forget a source of secrets.

use std::sync::{Mutex, PoisonError};

use crate::model::secrets::{MIN_SECRET_BYTES, NamedValue, Secrets};

/// The secrets from sources other than the environment.
static LEARNED: Mutex<Vec<NamedValue>> = Mutex::new(Vec::new());

/// Masks for all the secrets that are known so far.
pub fn secrets() -> Secrets {
    Secrets::new(known_secrets())
}

pub fn known_secrets() -> Vec<NamedValue> {
    let mut secrets = Vec::new();
    for (name, value) in std::env::vars_os() {
        secrets.extend(NamedValue::new(&name.to_string_lossy(), &value.to_string_lossy()).secret_of_variable());
    }
    secrets.extend_from_slice(&LEARNED.lock().unwrap_or_else(PoisonError::into_inner));
    secrets.retain(|secret| secret.value.len() >= MIN_SECRET_BYTES);
    secrets
}

pub fn learn_secrets(secrets: impl IntoIterator<Item = NamedValue>) {
    let mut learned = LEARNED.lock().unwrap_or_else(PoisonError::into_inner);
    for secret in secrets {
        if !learned.contains(&secret) {
            learned.push(secret);
        }
    }
}
