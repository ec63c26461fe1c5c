//! `daveloop diff`

use anyhow::{Result, ensure};

use super::flags;
use crate::model::secrets::Secrets;
use crate::model::settings::Color;
use crate::run::history;
use crate::run::records;
use crate::view::{Screen, Stream};

#[derive(clap::Args)]
pub struct Args {
    /// The run whose changes to show [default: the latest run]
    id: Option<String>,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    look: flags::Look,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.repaired_project()?;
    let state = history::latest_started(&project, args.id.as_deref())?;
    let id = &state.header.id;
    ensure!(!history::lacks_snapshots(&state), "run {id} took no snapshots, so its changes are not known");
    if Stream::Stdout.is_terminal() || args.look.color == Color::Always {
        // Nothing is masked, since the diff is of the user's own files and has to show them as they are.
        let screen = Screen::new(Stream::Stdout, args.look.color, Secrets::default());
        screen.diff(&records::readable_patch(&project, &state)?);
    } else {
        // Byte for byte, so that `git apply` takes it.
        Stream::Stdout.write(&records::patch(&project, &state)?);
    }
    Ok(0)
}
