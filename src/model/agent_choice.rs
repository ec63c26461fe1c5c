//! Which agent and model a reviewer or an attempt gets, as `--review-with` and `--attempt-with` name them.

use std::fmt::{self, Display};
use std::str::FromStr;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Claude,
    Codex,
    Claw,
    /// The scripted agent that `daveloop demo` uses.
    #[value(skip)]
    Replay,
}

/// An agent with an optional model, written `AGENT` or `AGENT:MODEL`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AgentChoice {
    pub agent: AgentKind,
    pub model: Option<String>,
}

impl FromStr for AgentChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED_FORMAT: &str =
            "must be claude, codex or claw, optionally followed by a model, as in claude:opus";
        // A model's name may have colons of its own.
        let (name, model) = match text.split_once(':') {
            Some((name, model)) => (name, Some(model.trim())),
            None => (text, None),
        };
        if model == Some("") {
            return Err(EXPECTED_FORMAT);
        }
        let agent = AgentKind::from_str(name.trim(), true).map_err(|_| EXPECTED_FORMAT)?;
        Ok(Self { agent, model: model.map(String::from) })
    }
}

impl Display for AgentChoice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(name) = self.agent.to_possible_value() {
            f.write_str(name.get_name())?;
        }
        if let Some(model) = &self.model {
            write!(f, ":{model}")?;
        }
        Ok(())
    }
}

impl TryFrom<String> for AgentChoice {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<AgentChoice> for String {
    fn from(choice: AgentChoice) -> Self {
        choice.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_an_agent_with_an_optional_model() {
        for (text, wanted) in [
            ("codex", Some("codex")),
            ("Claude: opus", Some("claude:opus")),
            ("claude:us.anthropic.model-v1:0", Some("claude:us.anthropic.model-v1:0")),
            ("claude:", None),
            ("opus", None),
            ("replay", None),
            ("", None),
        ] {
            let choice = text.parse::<AgentChoice>().ok().map(String::from);
            assert_eq!(choice.as_deref(), wanted, "{text}");
        }
    }
}
