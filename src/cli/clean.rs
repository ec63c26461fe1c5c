//! `daveloop clean`

use anyhow::Result;

use super::flags;
use super::printing;
use crate::flows::clean::{self, Cleaned};
use crate::model::text::{count, list};
use crate::view::PrintTarget;

#[derive(clap::Args)]
pub struct CleanArgs {
    /// Keep the newest N runs, so that they can still be undone or resumed
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep: usize,
    /// Also delete unfinished runs and queues, fixes that have not been applied, and recent copies of your files
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    location: flags::ProjectFlags,
}

pub fn run(args: &CleanArgs) -> Result<u8> {
    let project = args.location.project()?;
    let Cleaned { deleted, kept, spared_copies, notices } = clean::clean(&project, args.keep, args.all)?;
    printing::print_notices(&notices);
    let mut message = format!("Deleted {}; {} left.\n", count(deleted.len(), "run"), project.records_dir.ids().len());
    if !kept.is_empty() {
        message += &format!(
            "Kept these runs because they are unfinished, not applied yet, or in an unfinished queue: {}. \
             To delete them, stop any that are running and run `daveloop clean --all`.\n",
            list(&kept, 10)
        );
    }
    if !spared_copies.is_empty() {
        message += &format!(
            "Copies of your replaced files are kept for 30 days, unless you add --all: {}\n",
            list(&Vec::from_iter(spared_copies.iter().map(|folder| folder.display())), 3)
        );
    }
    PrintTarget::Stdout.write(message.as_bytes());
    Ok(0)
}
