//! `daveloop init`

use anyhow::Result;
use serde::Serialize;

use super::console::Console;
use super::flags;
use crate::agent::Access;
use crate::flows::{self, Order, init, sweep};
use crate::model::outcome::{EXIT_INTERRUPTED, Ending};
use crate::model::settings::Settings;
use crate::model::sweep::Phase;
use crate::view::Tone;

#[derive(clap::Args, Serialize)]
pub struct Args {
    #[command(flatten)]
    #[serde(skip)]
    place: flags::Place,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::Agent,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::Limits,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::Output,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.project()?;
    // Waiting hours for a usage limit would be worse than the fallback.
    let settings = Settings {
        check: None,
        notify: None,
        no_wait: true,
        ..flags::settings(&Settings::default(), &project.root, &project.dir, args)?
    };
    let mut console = Console::new(&settings, &args.output, false);
    let (kept, wanted): (Vec<_>, Vec<_>) =
        Phase::ALL.into_iter().partition(|phase| init::path(&project, *phase).exists());
    let mut notes = String::new();
    if !wanted.is_empty() {
        let studied = match Order::check(&project, settings.clone(), Access::ReadOnly) {
            Ok(order) => flows::block_on(init::study(
                &mut console.open_session(project.clone(), &settings)?,
                &order,
                &mut console.view,
            ))?,
            Err(error) => Err(error),
        };
        notes = match studied.map_err(Ending::from) {
            Ok(notes) => notes,
            Err(Ending::Interrupted) => return Ok(EXIT_INTERRUPTED),
            Err(ending) => {
                let reason = crate::model::text::headline(ending.reason().unwrap_or_default(), 300);
                let warning = format!(
                    "The agent could not study the project, so the prompts fall back to what daveloop detects: {reason}"
                );
                console.screen.paragraph((Tone::Warning, "  ! "), Tone::Warning, &warning);
                init::detect(&project.dir)
            }
        };
    }
    console.screen.blank();
    for phase in Phase::ALL {
        let (tone, verb) = if kept.contains(&phase) { (Tone::Detail, "Kept  ") } else { (Tone::Good, "Wrote ") };
        if wanted.contains(&phase) {
            init::write(&project, phase, &notes)?;
        }
        console.screen.line(&[(tone, verb), (Tone::Plain, &format!("{}/{}", sweep::FOLDER, phase.file()))]);
    }
    console.screen.line(&[(Tone::Plain, "Edit them as you like, then run `daveloop sweep`.")]);
    console.screen.flush();
    Ok(0)
}
