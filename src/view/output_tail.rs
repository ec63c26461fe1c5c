//! The last lines of what a command printed, shown under the line that names the command.

use super::detail::Detail;
use super::paint::Tone;
use super::screen::Screen;
use crate::model::text;

const INDENT: &str = "      ";
const PIPED_WIDTH: usize = 300;
/// Stack trace headings are hidden, because they add nothing here and make it look as if daveloop had crashed.
const STACK_TRACE_HEADINGS: [&str; 3] = ["Traceback (most recent", "panicked at", "Exception ignored"];

pub fn show(screen: &Screen, detail: Detail, output: &str, max_lines: usize) {
    let lines: Vec<_> = output.lines().filter(|line| is_worth_showing(line, detail)).collect();
    let left_out = lines.len().saturating_sub(max_lines);
    let room = screen.width().unwrap_or(PIPED_WIDTH).saturating_sub(INDENT.len());
    let mut shown = lines[left_out..].to_vec();
    // A runner's summary often comes after the error that explains it.
    if let Some(error) = lines[..left_out].iter().rfind(|line| names_an_error(line))
        && !shown.iter().any(|line| names_an_error(line))
        && let Some(first) = shown.first_mut()
    {
        *first = error;
    }
    for line in shown {
        let line = text::clean(line).replace('\t', " ");
        screen.line(&[(Tone::Detail, INDENT), (Tone::Detail, &text::clip(&line, room))]);
    }
}

fn names_an_error(line: &str) -> bool {
    line.contains("Error: ") || line.contains("Exception: ")
}

fn is_worth_showing(line: &str, detail: Detail) -> bool {
    if line.trim().is_empty() {
        return false;
    }
    let is_noise = text::is_notice(line) || STACK_TRACE_HEADINGS.iter().any(|heading| line.contains(heading));
    detail == Detail::Verbose || !is_noise
}
