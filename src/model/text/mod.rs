//! Helpers for untrusted text: decoding it, making it safe to show, shortening it and comparing it.

mod compare;
mod cut;
mod encoding;
mod failure;
mod markdown;
mod pattern;
mod safety;
mod shell;
mod wording;
mod words;

pub use compare::{nearest, similarity, stable_hash};
pub use cut::{GAP, clip, error_summary, excerpt, headline};
pub use encoding::{Decoded, decode};
pub use failure::{failure_first, is_notice, reports_failure};
pub use markdown::{CodeBlock, LineKind, MarkdownLine, code_blocks, leading_block, markdown_lines, own_lines};
pub use pattern::compile;
pub use safety::{clean, escape_ci_commands, fenced, json_line, longest_backtick_run};
pub use shell::shell_split;
pub use wording::{capitalised, count, list, sentence};
pub use words::{has_word, words};
