//! The driver for `--agent-command`: any program that reads a prompt on stdin and prints a reply.

use anyhow::Result;

use super::driver::{Abilities, Agent, Decoder, DecoderOutput, Launch};
use crate::model::event::Event;
use crate::model::settings::Settings;
use crate::process::Command;

/// Only the end of a longer reply is kept, because the signal or the code comes last.
const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct CustomAgentCommand {
    line: String,
}

impl CustomAgentCommand {
    pub fn new(line: &str, settings: &Settings) -> Self {
        let arguments = shell_words::join(&settings.agent_arg);
        Self { line: format!("{line} {arguments}").trim().to_owned() }
    }
}

impl Agent for CustomAgentCommand {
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
        Box::new(PlainTextDecoder::default())
    }
}

#[derive(Default)]
struct PlainTextDecoder {
    text: String,
}

impl Decoder for PlainTextDecoder {
    fn line(&mut self, line: &[u8], out: &mut Vec<DecoderOutput>) {
        let line = format!("{}\n", String::from_utf8_lossy(line).trim_end_matches('\r'));
        self.text.push_str(&line);
        // Truncating only at twice the limit avoids moving the text on every line.
        if self.text.len() > 2 * MAX_REPLY_BYTES {
            let kept_from = self.text.ceil_char_boundary(self.text.len() - MAX_REPLY_BYTES);
            self.text.drain(..kept_from);
        }
        out.push(DecoderOutput::Busy);
        out.push(DecoderOutput::Event(Event::Delta { text: line }));
    }

    fn exited(&mut self, status: i32, out: &mut Vec<DecoderOutput>) {
        let text = std::mem::take(&mut self.text);
        out.push(DecoderOutput::Event(Event::Said { text: text.clone(), streamed: true, subagent: false }));
        if status == 0 {
            out.push(DecoderOutput::last_answer(Ok(text)));
        }
    }
}
