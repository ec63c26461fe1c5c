//! Finds the shell that runs command lines on Unix.

use std::path::PathBuf;

/// People and agents write their lines for bash, and `/bin/sh` may lack `source` and `[[`.
pub(super) fn unix_shell() -> PathBuf {
    which::which("bash").unwrap_or_else(|_| "/bin/sh".into())
}
