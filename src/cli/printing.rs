//! Prints what does not belong to a live run: notices, results and previews.

use std::path::{Path, PathBuf};

use crate::flows::PreviewPart;
use crate::model::settings::{Color, Settings};
use crate::model::state::State;
use crate::process;
use crate::store::files;
use crate::view::{Json, JsonLines, PrintTarget, Screen, Tone, View};

/// A screen that masks the secrets in daveloop's environment.
pub fn screen(stream: PrintTarget, color: Color) -> Screen {
    Screen::new(stream, color, process::secrets())
}

/// Prints notices on stderr, such as those from crash recovery.
pub fn print_notices(notices: &[String]) {
    let screen = screen(PrintTarget::Stderr, Color::Auto);
    for notice in notices {
        screen.say(Tone::Warning, notice);
    }
}

pub fn while_asking_github<T>(work: impl FnOnce() -> T) -> T {
    // The spinner is erased when the screen is dropped.
    let screen = screen(PrintTarget::Stderr, Color::Auto);
    screen.show_activity("Asking GitHub");
    work()
}

/// The current directory. Paths are shown relative to it.
pub fn here() -> PathBuf {
    files::real_path(Path::new(".")).unwrap_or_default()
}

/// Prints a line of JSON for each run.
pub fn print_results(runs: &[State]) {
    let mut json = Json::new(JsonLines { results: true, events: false }, process::secrets());
    for run in runs {
        json.finish(run);
    }
}

/// Prints the output of `--dry-run`: each text under its title.
pub fn preview(settings: &Settings, parts: Vec<PreviewPart>) {
    let screen = screen(PrintTarget::Stdout, settings.color);
    for PreviewPart { title, text } in parts {
        screen.line(&[(Tone::Strong, &format!("==== {title} ====\n")), (Tone::Plain, &text), (Tone::Plain, "\n")]);
    }
}
