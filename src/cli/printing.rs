//! Prints what does not belong to a live run: notices, results and previews.

use std::path::{Path, PathBuf};

use crate::flows::PreviewPart;
use crate::model::settings::{Color, Settings};
use crate::model::state::State;
use crate::process;
use crate::store::files;
use crate::view::{Json, JsonLines, Screen, Stream, Tone, View};

/// A screen that masks the secrets in daveloop's environment.
pub fn screen(stream: Stream, color: Color) -> Screen {
    Screen::new(stream, color, process::secrets())
}

/// Says on stderr what was found on the way, as by the repair of a crash.
pub fn tell_notices(notices: &[String]) {
    let screen = screen(Stream::Stderr, Color::Auto);
    for notice in notices {
        screen.say(Tone::Warning, notice);
    }
}

pub fn while_asking_github<T>(work: impl FnOnce() -> T) -> T {
    // The line goes when its screen is dropped.
    let screen = screen(Stream::Stderr, Color::Auto);
    screen.show_activity("Asking GitHub");
    work()
}

/// The user's folder, from which paths are shown.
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

/// What `--dry-run` prints: texts under their titles.
pub fn preview(settings: &Settings, parts: Vec<PreviewPart>) {
    let screen = screen(Stream::Stdout, settings.color);
    for PreviewPart { title, text } in parts {
        screen.line(&[(Tone::Strong, &format!("==== {title} ====\n")), (Tone::Plain, &text), (Tone::Plain, "\n")]);
    }
}
