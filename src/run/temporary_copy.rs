//! Quick private copies for a review and for `verify`, which use one even without `--isolate`. They keep that work away
//! from what the user saves or commits meanwhile.

use std::time::Duration;

use anyhow::Result;

use super::{Run, labs};
use crate::lab::Lab;
use crate::model::event::{Event, Sink};
use crate::model::outcome::Halt;
use crate::store::scratch;

const MAX_COPYING_TIME: Duration = Duration::from_secs(10);

/// A private copy, or the reason why there is none, as a clause that follows "because".
pub type CopyOrReason = Result<Lab, String>;

impl Run<'_> {
    /// Makes a private copy of the run's latest snapshot and scratch files, if that is quick. The caller must close it.
    pub fn temporary_copy(&self, purpose: &str) -> Result<CopyOrReason> {
        let stop_copying = self.stop.child_within(MAX_COPYING_TIME);
        match labs::extra_copy(&self.session.project, self.state(), purpose, stop_copying, self.stop.clone()) {
            Ok(lab) => {
                scratch::copy(&scratch::folder_in(self.dir()), &scratch::folder_in(lab.dir()));
                self.copy_long_texts(&lab);
                Ok(Ok(lab))
            }
            Err(error) => {
                self.stop.check()?;
                let is_too_slow = error.is::<Halt>();
                Ok(Err(if is_too_slow {
                    "a private copy takes too long to make".into()
                } else {
                    format!("daveloop {error:#}")
                }))
            }
        }
    }

    /// Makes the run work in `copy` from now on, and returns the lab that it worked in before.
    pub fn move_to_copy(&mut self, copy: Lab) -> Lab {
        for warning in copy.copy().map(|copy| self.warnings_about(copy)).unwrap_or_default() {
            self.warn(warning);
        }
        std::mem::replace(&mut self.lab, copy)
    }

    /// Closes the copy, and makes the run work in its `earlier` lab again.
    pub fn abandon_copy(&mut self, earlier: Lab) {
        std::mem::replace(&mut self.lab, earlier).close();
        self.emit(Event::CopyAbandoned);
    }
}
