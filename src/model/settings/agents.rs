//! The settings of each agent in a run: the fixer, the reviewer and each attempt.

use super::{Context, Settings};
use crate::model::agent_choice::AgentChoice;
use crate::model::units::Count;

impl Settings {
    /// Returns these settings with the chosen agent. If the agent changes, the model and extra arguments are dropped.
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

    /// The reviewer's settings. It uses the fixer's agent unless another is chosen, and always starts a fresh
    /// conversation.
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

    /// The settings of one attempt, numbered from 1. Delivery and notification are left to the parent run.
    pub fn for_attempt(&self, number: u32) -> Self {
        let settings = match self.attempt_with.iter().cycle().nth(number as usize - 1) {
            Some(choice) => self.with_agent(choice),
            None => self.clone(),
        };
        Self { attempts: None, isolate: true, branch: false, commit: false, notify: None, ..settings }
    }

    /// The settings of each distinct fixer. There are several only with `--attempt-with`.
    pub fn for_each_fixer(&self) -> Vec<Self> {
        if self.attempt_count() == 1 {
            return vec![self.clone()];
        }
        let different = (self.attempt_with.len() as u32).clamp(1, self.attempt_count());
        (1..=different).map(|number| self.for_attempt(number)).collect()
    }

    /// Appends the model, if one is set, to the agent's name, as in "Claude Code, opus".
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
