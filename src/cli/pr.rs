//! `daveloop pr`

use anyhow::Result;

use super::delivery::{self, DeliveryMessage};
use crate::delivery::pull_request::{self, PullRequestReport};
use crate::model::github::Publication;
use crate::model::text;
use crate::run::runtime::block_on;
use crate::view::Tone;

#[derive(clap::Args)]
pub struct PrArgs {
    #[command(flatten)]
    delivery: delivery::DeliveryArgs,
    /// The branch to merge into [default: the branch that the run started on]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
}

pub fn run(args: &PrArgs) -> Result<u8> {
    let project = args.delivery.location.project()?;
    let opening = pull_request::for_past_run(&project, args.delivery.id.as_deref(), args.base.as_deref());
    let PullRequestReport { run, was_open_before, notices } = block_on(opening)?;
    let id = &run.header.id;
    let message = match &run.publication {
        Some(Publication::Opened(opened)) if was_open_before => {
            DeliveryMessage::done(Tone::Plain, format!("Run {id} already has a pull request: {}", opened.url))
        }
        Some(Publication::Opened(opened))
            if run.earlier_pull_request.as_ref().is_some_and(|earlier| earlier.url == opened.url) =>
        {
            DeliveryMessage::done(Tone::Good, format!("Updated the pull request of run {id}: {}", opened.url))
        }
        Some(Publication::Opened(opened)) => {
            let kind = if opened.draft { "a draft pull request" } else { "a pull request" };
            DeliveryMessage::done(Tone::Good, format!("Opened {kind} for run {id}: {}", opened.url))
        }
        _ => {
            let failure = run.pull_request_failure().unwrap_or_default();
            let base = args.base.as_ref().map(|base| format!(" --base {}", shell_words::quote(base)));
            DeliveryMessage::refused(text::capitalised(&failure))
                .with_advice(format!("Run `daveloop pr {id}{}` to try again.", base.unwrap_or_default()))
        }
    };
    Ok(args.delivery.report(message, run, &notices))
}
