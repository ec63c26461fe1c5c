//! What `apply`, `branch` and `pr` share: their flags, and how they report the result.

use super::flags;
use super::printing;
use crate::model::outcome::EXIT_FAILED;
use crate::model::state::State;
use crate::view::{PrintTarget, Tone};

#[derive(clap::Args)]
pub struct DeliveryArgs {
    /// The run whose changes to use [default: the latest run, or the next fix in its queue]
    pub id: Option<String>,
    /// Print the run's result as a line of JSON; other output goes to stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub location: flags::ProjectFlags,
    #[command(flatten)]
    style: flags::ColorFlags,
}

pub struct DeliveryMessage {
    is_refusal: bool,
    tone: Tone,
    text: String,
    advice: Option<String>,
}

impl DeliveryMessage {
    pub fn done(tone: Tone, text: String) -> Self {
        Self { is_refusal: false, tone, text, advice: None }
    }

    pub fn refused(text: String) -> Self {
        Self { is_refusal: true, tone: Tone::Bad, text, advice: None }
    }

    pub fn with_advice(self, advice: String) -> Self {
        Self { advice: Some(advice), ..self }
    }
}

impl DeliveryArgs {
    /// Prints the message, the notices and any JSON result, and returns the exit status.
    pub fn report(&self, message: DeliveryMessage, run: State, notices: &[String]) -> u8 {
        let stream = if message.is_refusal || self.json { PrintTarget::Stderr } else { PrintTarget::Stdout };
        let screen = printing::screen(stream, self.style.color);
        screen.say(message.tone, &message.text);
        if let Some(advice) = &message.advice {
            screen.say(if message.is_refusal { Tone::Plain } else { Tone::Detail }, advice);
        }
        for notice in notices {
            screen.say(Tone::Warning, notice);
        }
        if self.json {
            printing::print_results(&[run]);
        }
        if message.is_refusal { EXIT_FAILED } else { 0 }
    }
}
