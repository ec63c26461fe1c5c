//! Where output goes.

use std::io::{self, IsTerminal, Write};

#[derive(Clone, Copy, PartialEq)]
pub enum PrintTarget {
    Stdout,
    Stderr,
    Nowhere,
}

impl PrintTarget {
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
            Self::Nowhere => false,
        }
    }

    /// Whether this is a terminal that can move its cursor and show colours.
    pub(super) fn understands_escapes(self) -> bool {
        if !self.is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
            return false;
        }
        #[cfg(windows)]
        if !crossterm::ansi_support::supports_ansi() {
            return false;
        }
        true
    }

    /// Writes `bytes` and ignores errors, because a closed pipe should not stop a run that is spending money.
    pub fn write(self, bytes: &[u8]) {
        let _ = self.try_write(bytes);
    }

    pub fn write_line(self, line: &str) {
        self.write(format!("{line}\n").as_bytes());
    }

    fn try_write(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdout => {
                io::stdout().write_all(bytes)?;
                io::stdout().flush()
            }
            Self::Stderr => io::stderr().write_all(bytes),
            Self::Nowhere => Ok(()),
        }
    }
}
