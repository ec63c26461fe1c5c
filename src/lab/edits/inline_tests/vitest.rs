//! Finds vitest's in-source tests in a JavaScript or TypeScript file.

use super::lines::lines;
use super::marker::Marker;

/// The `if (import.meta.vitest)` block, which ends at the first closing brace on a line that is not indented.
pub fn test_block(text: &str) -> Vec<Marker> {
    let mut block_start = None;
    for line in lines(text) {
        if block_start.is_none() && line.text.starts_with("if (import.meta.vitest)") {
            block_start = Some(line.span.start);
        }
        if let Some(start) = block_start
            && line.text.ends_with('}')
            && !line.text.starts_with([' ', '\t'])
        {
            return vec![Marker::top_level_test(start..line.span.end)];
        }
    }
    Vec::new()
}
