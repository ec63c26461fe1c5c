//! The suites' results that a session's runs share, so that a queue which starts from one tree measures it once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::model::ids::TreeId;
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;

/// One suite's result on one tree. The first run that needs it measures it, and the others wait.
type SharedTrial = Arc<OnceCell<Trial>>;

#[derive(Default)]
pub struct SharedBaselines(Mutex<HashMap<(TreeId, String), SharedTrial>>);

impl SharedBaselines {
    pub fn cell_for(&self, tree: TreeId, suite: &CommandLine) -> SharedTrial {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry((tree, suite.to_string())).or_default().clone()
    }
}
