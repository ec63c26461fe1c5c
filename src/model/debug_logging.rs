//! The temporary logging that an agent adds for a bug that only the user can bring about.

use memchr::memmem;

/// The word that marks each line of such logging.
pub const MARKER: &str = "DAVELOOP-DEBUG";

/// Whether a file has more marks than it had `before`. A project may mention the word, as daveloop's own does.
pub fn has_new_marks(before: &[u8], now: &[u8]) -> bool {
    memmem::find_iter(now, MARKER).count() > memmem::find_iter(before, MARKER).count()
}
