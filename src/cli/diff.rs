//! `daveloop diff`

use anyhow::{Result, ensure};

use super::flags;
use crate::flows::history;
use crate::model::settings::Color;
use crate::view::{Screen, Stream};

#[derive(clap::Args)]
pub struct Args {
    /// The run [default: the latest]
    id: Option<String>,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    look: flags::Look,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.repaired_project()?;
    let state = history::latest_started(&project, args.id.as_deref())?;
    ensure!(
        !history::lacks_snapshots(&state),
        "run {} took no snapshots, so its changes are not known",
        state.header.id
    );
    if Stream::Stdout.is_terminal() || args.look.color == Color::Always {
        Screen::new(Stream::Stdout, args.look.color, Default::default())
            .diff(&history::readable_patch(&project, &state)?);
    } else {
        // Byte for byte, so that `git apply` takes it.
        Stream::Stdout.write(&history::patch(&project, &state)?);
    }
    Ok(0)
}
