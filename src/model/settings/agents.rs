//! The settings of each agent in a run: the fixer, the reviewer and each attempt.

use super::{Context, Settings};
use crate::model::agent_choice::AgentChoice;
use crate::model::units::Count;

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
