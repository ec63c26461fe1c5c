//! Extracts the text of an issue that is visible in a browser. Hidden text is dropped, because it could give the agent
//! instructions that no maintainer has read.
//!
//! As on GitHub, the Markdown is first converted to HTML. The text is then extracted from that HTML.

mod html;
mod markdown;

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text;

/// Invisible characters: joiners, fillers, variation selectors and the tag characters that mirror ASCII.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"[\u{ad}\u{34f}\u{61c}\u{115f}\u{1160}\u{17b4}\u{17b5}\u{180b}-\u{180f}\u{200b}-\u{200f}\u{2060}-\u{206f}",
        r"\u{3164}\u{fe00}-\u{fe0f}\u{ffa0}\u{fff0}-\u{fffb}\u{1d173}-\u{1d17a}\u{e0000}-\u{e0fff}]",
    ))
});
static BLANK_LINES: LazyLock<Regex> = LazyLock::new(|| text::compile(r"\n{3,}"));

pub fn of_plain_text(raw: &str) -> String {
    INVISIBLE.replace_all(&text::clean(raw), "").trim().to_owned()
}

pub fn of_markdown(markdown: &str) -> String {
    let visible = of_plain_text(&html::shown_text(&markdown::to_html(markdown)));
    BLANK_LINES.replace_all(&visible, "\n\n").into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HIDING_PLACES: [&str; 23] = [
        "a<!-- SECRET -->b",
        "<!--\n\nSECRET\n\n-->",
        "![SECRET](a.png)",
        "![a](SECRET.png 'SECRET')",
        "[a](https://example.com/SECRET \"SECRET\")",
        "[//]: # (SECRET)",
        "[^note]: SECRET",
        "<img alt='a > SECRET' src=a>",
        "<a title=\"SECRET\">a</a>",
        "<SECRET>",
        "<div hidden><div>a</div>\n\nSECRET\n\n</div>",
        "a <span style='display: none'>SECRET</span>",
        "<svg><text>SECRET</text></svg>",
        "<?SECRET?>",
        "<video src=a>\n\nSECRET\n\n</video>",
        "a <svg> SECRET",
        "<script>SECRET</script>",
        "$\\phantom{SECRET}$",
        "$$\na % SECRET\n$$",
        "```mermaid\n%% SECRET\n```",
        "```python SECRET\na\n```",
        "| a |\n|---|\n| b | SECRET |",
        "![a </template> SECRET](a.png)",
    ];

    #[test]
    fn visible_text_is_kept() {
        for (markdown, wanted) in [
            ("Two\r\nlines &amp; **more**\r\n", "Two\nlines & **more**"),
            ("In __init__.py, `Vec<u8>` and 1 < 2", "In __init__.py, `Vec<u8>` and 1 < 2"),
            ("```html\n<!-- shown -->\n  <b>&amp;\n```", "```\n<!-- shown -->\n  <b>&amp;\n```"),
            ("<details><summary>Log</summary>\n\nIt broke.\n\n</details>", "Log\n\nIt broke."),
            ("Steps:\n1. one\n2. [two](b) ![c](d)", "Steps:\n\n1. one\n2. two [an image]"),
            ("The <script> tag, and <svg>\n\nStep one", "The <script> tag, and \n\nStep one"),
            ("<p style='color: red'>Red</p><table><tr><td>1<td>2</table>", "Red\n | 1 | 2"),
            ("$HOME/$USER, as noted[^1]\n\n[^1]: here", "$HOME/$USER, as noted\n\nhere"),
            (
                "See https://example.com/a_b and <https://c.example>",
                "See https://example.com/a_b and https://c.example",
            ),
            ("File \"<stdin>\", line 1, in <module>\nKeyError", "File \"<stdin>\", line 1, in <module>\nKeyError"),
            (
                "[a.log](https://github.com/user-attachments/files/1/a.log) \
                 <img src='https://github.com/user-attachments/assets/2'>",
                "a.log (https://github.com/user-attachments/files/1/a.log) \
                 [an image] (https://github.com/user-attachments/assets/2)",
            ),
            ("z\u{200b}e&#x200b;r\u{e0041}o\u{202e}", "zero"),
            ("shown\n\n<!-- never closed\n\nhidden", "shown"),
        ] {
            assert_eq!(of_markdown(markdown), wanted);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn hidden_text_is_dropped(places in prop::collection::vec(prop::sample::select(&HIDING_PLACES), 1..5)) {
            let seen = of_markdown(&format!("Before\n\n{}\n\nAfter", places.join("\n\n")));
            prop_assert!(!seen.to_uppercase().contains("SECRET"), "{}", seen);
            prop_assert!(seen.starts_with("Before") && seen.ends_with("After"), "{}", seen);
        }
    }
}
