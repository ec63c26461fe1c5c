//! Finds the places where a program stops as a success before its end.

use super::patterns::QUIET_EXIT;
use super::program::{Line, Program};

const BLOCK_ENDS: [&str; 5] = ["}", "fi", "end", ";;", "else"];

/// How many successful exits make the next line unreachable. If the program `went_silent`, any exit but a `return`
/// counts when there is code after it.
pub fn count_early(program: &Program, went_silent: bool) -> usize {
    let mut count = 0;
    for [line, next] in program.lines.array_windows() {
        let explains_silence = went_silent && !line.code.starts_with("return");
        if QUIET_EXIT.is_match(line.code) && (explains_silence || makes_unreachable(line, next)) {
            count += 1;
        }
    }
    count
}

fn makes_unreachable(exit: &Line, next: &Line) -> bool {
    let is_conditional =
        exit.code.starts_with("if ") || ["&&", "||", " if "].iter().any(|sign| exit.code.contains(sign));
    let next_word = next.code.split([' ', ':']).next().unwrap_or_default();
    let is_last_in_block = next.indent < exit.indent || BLOCK_ENDS.contains(&next_word);
    !is_conditional && !is_last_in_block
}
