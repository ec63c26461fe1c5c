//! `daveloop clean`

use anyhow::Result;

use super::flags;
use super::printing;
use crate::flows::clean::{self, Cleaned};
use crate::model::text::{count, list};
use crate::view::Stream;

#[derive(clap::Args)]
pub struct Args {
    /// Keep this many of the newest, which can then still be undone or resumed
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep: usize,
    /// Also drop half-done runs, queues that wait to be resumed, and fixes that wait to be applied
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    place: flags::Place,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = args.place.project()?;
    let Cleaned { dropped, spared, notices } = clean::clean(&project, args.keep, args.all)?;
    printing::tell_notices(&notices);
    let mut said = format!("Dropped {}; {} left.\n", count(dropped.len(), "run"), project.records_dir.ids().len());
    if !spared.is_empty() {
        said += &format!(
            "Kept, being half done, not applied yet or in an unfinished queue: {}. Once stopped, --all drops them.\n",
            list(&spared, 10)
        );
    }
    Stream::Stdout.write(said.as_bytes());
    Ok(0)
}
