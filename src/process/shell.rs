//! Finds the shell that runs command lines on Unix.

use std::path::PathBuf;

/// Finds bash, or else `/bin/sh`. People and agents write commands for bash, and `/bin/sh` may lack `source` and `[[`.
pub(super) fn unix_shell() -> PathBuf {
    which::which("bash").unwrap_or_else(|_| "/bin/sh".into())
}
