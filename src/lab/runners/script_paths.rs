//! Recognises the path of a JavaScript file where a runner reports it as a test.

use std::path::Path;

const SCRIPT_EXTENSIONS: [&str; 6] = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"];

/// Whether a reported test name is really a file's path. node reports a file as a test when it fails to load, has no
/// tests, or exits early.
pub fn is_script_path(name: &str) -> bool {
    let is_script = SCRIPT_EXTENSIONS.iter().any(|extension| name.ends_with(extension));
    // A title such as "loads index.js" has spaces.
    is_script && (!name.contains(' ') || Path::new(name).is_absolute())
}
