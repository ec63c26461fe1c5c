//! Hides GitHub tokens from the agent and from every command, once a run involves GitHub.
//!
//! Anyone can write an issue, and its text may steer the agent. The setting is process-wide, so that new code that
//! starts a command cannot forget to apply it.

use std::ffi::OsString;
use std::sync::OnceLock;

use crate::model::text;

/// A shorter value, such as `dummy`, may be in another variable by chance.
const MIN_TOKEN_BYTES: usize = 20;

static WITHHELD: OnceLock<Vec<Variable>> = OnceLock::new();

pub(super) struct Variable {
    pub name: OsString,
    pub value: OsString,
}

/// After this call, a command gets the tokens only if it [asks for them](super::Command::with_github_tokens).
pub fn withhold_github_tokens() {
    WITHHELD.get_or_init(|| tokens_among(std::env::vars_os().map(|(name, value)| Variable { name, value }).collect()));
}

pub(super) fn withheld() -> &'static [Variable] {
    WITHHELD.get().map_or(&[], Vec::as_slice)
}

pub(super) fn hide_from(command: &mut std::process::Command) {
    for token in withheld() {
        command.env_remove(&token.name);
    }
}

fn tokens_among(mut variables: Vec<Variable>) -> Vec<Variable> {
    let token_form = text::compile(r"^\s*(gh[oprsu]|github_pat)_[\w.-]{20,}\s*$");
    let mut known_values = Vec::new();
    for variable in &variables {
        if is_named_as_token(variable) && variable.value.len() >= MIN_TOKEN_BYTES {
            known_values.push(variable.value.clone());
        }
    }
    variables.retain(|variable| {
        is_named_as_token(variable)
            || known_values.contains(&variable.value)
            || token_form.is_match(&variable.value.to_string_lossy())
    });
    variables
}

fn is_named_as_token(variable: &Variable) -> bool {
    let name = variable.name.to_string_lossy().to_uppercase();
    let has_one_of = |wanted: &[&str]| name.split('_').any(|word| wanted.contains(&word));
    has_one_of(&["GH", "GITHUB", "ACTIONS"]) && has_one_of(&["TOKEN", "PAT"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_known_by_its_name_or_by_its_value() {
        let old_kind = "0123456789abcdef0123456789abcdef01234567";
        let rows = [
            ("GH_TOKEN", "dummy", true),
            ("GH_ENTERPRISE_TOKEN", old_kind, true),
            ("HOMEBREW_GITHUB_API_TOKEN", "x", true),
            ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "x", true),
            ("SAME_AGAIN", old_kind, true),
            ("NPM_TOKEN", "ghs_aaaaaaaaaaaaaaaaaaaaaaaaaaaa", true),
            ("ANTHROPIC_API_KEY", "dummy", false),
            ("CLAUDE_CODE_OAUTH_TOKEN", "x", false),
            ("GITHUB_PATH", "/paths", false),
        ];
        let variables = rows.iter().map(|(name, value, _)| Variable { name: name.into(), value: value.into() });
        let tokens = tokens_among(variables.collect());
        for (name, _, is_token) in rows {
            assert_eq!(tokens.iter().any(|token| token.name == name), is_token, "{name}");
        }
    }
}
