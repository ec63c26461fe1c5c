//! What `apply`, `branch` and `pr` share: their flags, and how they say what became of a run's changes.

use super::flags;
use super::printing;
use crate::model::outcome::EXIT_FAILED;
use crate::model::state::State;
use crate::view::{Stream, Tone};

#[derive(clap::Args)]
#[group(id = "delivery")]
pub struct Args {
    /// The run whose changes to use [default: the latest run, or the next fix in its queue]
    pub id: Option<String>,
    /// Print the run's result as a line of JSON; other output goes to stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub place: flags::Place,
    #[command(flatten)]
    look: flags::Look,
}

pub struct Verdict {
    is_refusal: bool,
    tone: Tone,
    words: String,
    advice: Option<String>,
}

impl Verdict {
    pub fn done(tone: Tone, words: String) -> Self {
        Self { is_refusal: false, tone, words, advice: None }
    }

    pub fn refused(words: String) -> Self {
        Self { is_refusal: true, tone: Tone::Bad, words, advice: None }
    }

    pub fn advising(self, advice: String) -> Self {
        Self { advice: Some(advice), ..self }
    }
}

impl Args {
    /// Returns the exit status.
    pub fn tell(&self, verdict: Verdict, run: State, notices: &[String]) -> u8 {
        let stream = if verdict.is_refusal || self.json { Stream::Stderr } else { Stream::Stdout };
        let screen = printing::screen(stream, self.look.color);
        screen.say(verdict.tone, &verdict.words);
        if let Some(advice) = &verdict.advice {
            screen.say(if verdict.is_refusal { Tone::Plain } else { Tone::Detail }, advice);
        }
        for notice in notices {
            screen.say(Tone::Warning, notice);
        }
        if self.json {
            printing::print_results(&[run]);
        }
        if verdict.is_refusal { EXIT_FAILED } else { 0 }
    }
}
