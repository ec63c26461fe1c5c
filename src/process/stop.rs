//! Requests to stop: Ctrl-C and other signals, `daveloop stop`, and the time limit.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::os;
use crate::model::outcome::{EXIT_INTERRUPTED, Ending, Halt, LimitKind};

const OUT_OF_TIME: &str = "the time limit (--max-time) was reached";

/// How many times a stop has been asked for. Signals reach the whole process, so this is global too.
static REQUESTS: LazyLock<watch::Sender<u32>> = LazyLock::new(|| watch::Sender::new(0));

#[derive(Clone)]
pub struct Stop {
    deadline: Option<Instant>,
    /// How many requests it takes.
    threshold: u32,
}

impl Stop {
    pub fn after(time_limit: Option<Duration>) -> Self {
        Self { deadline: time_limit.map(|limit| Instant::now() + limit), threshold: 1 }
    }

    /// For winding up, which only a second Ctrl-C cuts short.
    pub fn only_if_urgent() -> Self {
        Self { deadline: None, threshold: 2 }
    }

    pub fn on_signals() -> Result<()> {
        let handler = || {
            REQUESTS.send_modify(|requests| *requests += 1);
            if *REQUESTS.borrow() > 1 {
                // Time enough to kill the agent and save the records. If not, keepers and the journal take over.
                std::thread::sleep(Duration::from_secs(2));
                std::process::exit(EXIT_INTERRUPTED.into());
            }
        };
        os::respecting_nohup(|| ctrlc::set_handler(handler)).context("cannot watch for Ctrl-C")
    }

    /// Has the effect of one Ctrl-C.
    pub fn request(&self) {
        REQUESTS.send_modify(|requests| *requests = (*requests).max(1));
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn check(&self) -> Result<(), Halt> {
        if *REQUESTS.borrow() >= self.threshold {
            return Err(Halt(Ending::Interrupted));
        }
        if self.time_left() == Some(Duration::ZERO) {
            Err(Halt(Ending::Limit { reason: OUT_OF_TIME.into(), limit: LimitKind::Time }))
        } else {
            Ok(())
        }
    }

    pub async fn wait(&self) -> Halt {
        tokio::select! {
            biased;
            () = requested(self.threshold) => Halt(Ending::Interrupted),
            () = sleep_until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => Halt(Ending::Limit { reason: OUT_OF_TIME.into(), limit: LimitKind::Time }),
        }
    }

    /// Completes at the second Ctrl-C.
    pub async fn urgent(&self) {
        requested(2).await;
    }
}

async fn requested(times: u32) {
    let _ = REQUESTS.subscribe().wait_for(|requests| *requests >= times).await;
}
