//! How much of the machine an untrusted program may use.

use serde::{Deserialize, Serialize};

/// Resource limits for each process of an untrusted program. Windows has none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ResourceLimits {
    pub memory_bytes: u64,
    pub cpu_seconds: u64,
    pub file_bytes: u64,
}
