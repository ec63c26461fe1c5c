//! Outside text: decoding it, making it safe to show, cutting it to size and comparing it.

mod compare;
mod cut;
mod encoding;
mod safety;
mod wording;

pub use compare::{likeness, nearest, stable_hash};
pub use cut::{GAP, clip, excerpt, headline};
pub use encoding::decode;
pub use safety::{clean, fenced, json_line, longest_backtick_run};
pub use wording::{count, list};
