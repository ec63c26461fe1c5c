//! `daveloop swebench merge`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::printing;
use crate::flows::swebench::{TaskSelection, Tasks, merge};
use crate::model::outcome::EXIT_FAILED;
use crate::model::settings::Color;
use crate::model::text;
use crate::view::{Board, PrintTarget, Screen, Tone};

pub fn run(inputs: &[PathBuf], task_file: Option<&Path>, out: &Path) -> Result<u8> {
    let mut expected = BTreeSet::new();
    if let Some(file) = task_file {
        expected.extend(Tasks::read(file, &TaskSelection::default())?.ids());
    }
    let merged = merge::merge(inputs, out, expected)?;

    let screen = printing::screen(PrintTarget::Stdout, Color::Auto);
    let heading = format!("{} in {}", text::count(merged.count, "prediction"), merged.predictions.display());
    screen.line(&[(Tone::Strong, &heading)]);
    Board::totals(&screen, &merged.scores);
    if !merged.replaced.is_empty() {
        let words = format!("{}. The earlier results were kept in files that end in .bak.", merged.replaced.join(", "));
        warn(&screen, &format!("Replaced in {}: ", out.display()), &words);
    }
    if !merged.missing.is_empty() {
        warn(&screen, "Missing: ", &merged.missing.join(", "));
    }
    if !merged.repeated.is_empty() {
        warn(&screen, "Repeated: ", &merged.repeated.join(", "));
    }
    Ok(if merged.missing.is_empty() && merged.repeated.is_empty() { 0 } else { EXIT_FAILED })
}

fn warn(screen: &Screen, label: &str, words: &str) {
    screen.paragraph((Tone::Warning, label), Tone::Plain, words);
}
