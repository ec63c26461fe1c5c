//! Which agent and model a reviewer or an attempt gets, as `--review-with` and `--attempt-with` name them.

use std::fmt::{self, Display};
use std::str::FromStr;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::settings::{AgentKind, Context, Settings};
use super::units::Count;

/// Written `AGENT` or `AGENT:MODEL`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AgentChoice {
    pub agent: AgentKind,
    pub model: Option<String>,
}

impl FromStr for AgentChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "must be claude, codex or claw, or one of them with a model, such as claude:opus";
        // A model's name may have colons of its own.
        let (name, model) = match text.split_once(':') {
            Some((name, model)) => (name, Some(model.trim())),
            None => (text, None),
        };
        if model == Some("") {
            return Err(FORM);
        }
        let agent = AgentKind::from_str(name.trim(), true).map_err(|_| FORM)?;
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

impl Settings {
    /// These settings for another agent. The model and the extra arguments belong to the agent that they were set for.
    pub fn with_agent(&self, choice: &AgentChoice) -> Self {
        let mut settings = self.clone();
        if self.agent_command.is_some() || self.agent != choice.agent {
            settings.agent = choice.agent;
            settings.agent_command = None;
            settings.agent_arg.clear();
            settings.model = None;
        }
        if choice.model.is_some() {
            settings.model.clone_from(&choice.model);
        }
        settings
    }

    /// The reviewer is the fixer's own agent, unless another is chosen. It never joins a conversation.
    pub fn for_reviewer(&self) -> Self {
        let settings = match &self.review_with {
            Some(choice) => self.with_agent(choice),
            None => self.clone(),
        };
        Self { context: Context::Fresh, ..settings }
    }

    pub fn attempt_count(&self) -> u32 {
        self.attempts.map_or(1, |Count(count)| count)
    }

    /// For the attempt with this number, counted from 1. Delivering and notifying are left to the whole run.
    pub fn for_attempt(&self, number: u32) -> Self {
        let settings = match self.attempt_with.iter().cycle().nth(number as usize - 1) {
            Some(choice) => self.with_agent(choice),
            None => self.clone(),
        };
        Self { attempts: None, isolate: true, branch: false, commit: false, notify: None, ..settings }
    }

    /// The settings of each different fixer: several only with `--attempt-with`.
    pub fn for_each_fixer(&self) -> Vec<Self> {
        if self.attempt_count() == 1 {
            return vec![self.clone()];
        }
        let different = (self.attempt_with.len() as u32).clamp(1, self.attempt_count());
        (1..=different).map(|number| self.for_attempt(number)).collect()
    }

    /// Such as "Claude Code, opus", given the agent's name.
    pub fn with_model(&self, agent: &str) -> String {
        match &self.model {
            Some(model) => format!("{agent}, {model}"),
            None => agent.into(),
        }
    }

    /// The agent and its model as `--attempt-with` spells them. `None` for `--agent-command`.
    pub fn agent_choice(&self) -> Option<AgentChoice> {
        self.agent_command.is_none().then(|| AgentChoice { agent: self.agent, model: self.model.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_an_agent_and_perhaps_a_model() {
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
