//! Any program that reads a prompt on stdin and prints a reply.

use anyhow::Result;

use super::{Abilities, Agent, Decoder, Launch, Output};
use crate::model::event::Event;
use crate::model::settings::Settings;
use crate::process::Command;

/// Of a longer reply, only the end is kept: that is where a signal or the code would be.
const LONGEST_REPLY: usize = 1 << 20;

pub struct AnyCommand {
    line: String,
}

impl AnyCommand {
    pub fn new(line: &str, settings: &Settings) -> Self {
        Self { line: format!("{line} {}", shell_words::join(&settings.agent_arg)).trim().to_owned() }
    }
}

impl Agent for AnyCommand {
    fn name(&self) -> &str {
        "the agent command"
    }

    fn abilities(&self) -> Abilities {
        Abilities::NONE
    }

    fn command(&self, _launch: &Launch) -> Result<Command> {
        Ok(Command::shell(&self.line))
    }

    fn decoder(&self, _launch: &Launch) -> Box<dyn Decoder> {
        Box::new(Reply::default())
    }
}

#[derive(Default)]
struct Reply(String);

impl Decoder for Reply {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        let text = format!("{}\n", String::from_utf8_lossy(line).trim_end_matches('\r'));
        self.0.push_str(&text);
        if self.0.len() > 2 * LONGEST_REPLY {
            self.0.drain(..self.0.ceil_char_boundary(self.0.len() - LONGEST_REPLY));
        }
        out.extend([Output::Busy, Output::Event(Event::Delta { text })]);
    }

    fn exited(&mut self, code: i32, out: &mut Vec<Output>) {
        let text = std::mem::take(&mut self.0);
        out.push(Output::Event(Event::Said { text: text.clone(), streamed: true, subagent: false }));
        if code == 0 {
            out.push(Output::Answer { answer: Ok(text), more: false });
        }
    }
}
