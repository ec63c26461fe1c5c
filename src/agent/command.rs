//! Any program that reads a prompt on stdin and prints a reply.

use anyhow::Result;

use super::driver::{Abilities, Agent, Decoder, Launch, Output};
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
        let arguments = shell_words::join(&settings.agent_arg);
        Self { line: format!("{line} {arguments}").trim().to_owned() }
    }
}

impl Agent for AnyCommand {
    fn name(&self) -> &str {
        "the agent command"
    }

    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn command(&self, _launch: &Launch) -> Result<Command> {
        Ok(Command::shell(&self.line))
    }

    fn decoder(&self, _launch: &Launch) -> Box<dyn Decoder> {
        Box::new(Reply::default())
    }
}

#[derive(Default)]
struct Reply {
    text: String,
}

impl Decoder for Reply {
    fn line(&mut self, line: &[u8], out: &mut Vec<Output>) {
        let line = format!("{}\n", String::from_utf8_lossy(line).trim_end_matches('\r'));
        self.text.push_str(&line);
        // Cutting only at twice the limit spares moving the text at every line.
        if self.text.len() > 2 * LONGEST_REPLY {
            let kept_from = self.text.ceil_char_boundary(self.text.len() - LONGEST_REPLY);
            self.text.drain(..kept_from);
        }
        out.push(Output::Busy);
        out.push(Output::Event(Event::Delta { text: line }));
    }

    fn exited(&mut self, status: i32, out: &mut Vec<Output>) {
        let text = std::mem::take(&mut self.text);
        out.push(Output::Event(Event::Said { text: text.clone(), streamed: true, subagent: false }));
        if status == 0 {
            out.push(Output::last_answer(Ok(text)));
        }
    }
}
