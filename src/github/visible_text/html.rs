//! The text that a browser shows of some HTML.

use html5gum::{StartTag, Token, Tokenizer};

pub const IMAGE: &str = "[an image]";
/// The element that is put around a paragraph of Markdown. Unlike `p`, it adds no line break of its own.
pub const PARAGRAPH: &str = "paragraph";

/// Elements whose content is not shown as text.
const UNSEEN: [&str; 9] = ["audio", "math", "noscript", "rp", "script", "style", "svg", "template", "video"];
/// Elements that have no end tag.
const VOID: [&str; 6] = ["br", "hr", "img", "input", "source", "wbr"];
const ON_A_NEW_LINE: [&str; 14] =
    ["br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "pre", "summary", "tr"];

/// An element that hides the text at hand.
struct Cover {
    name: String,
    /// How many elements of its kind are open, itself included.
    depth: usize,
    /// A browser closes what a paragraph has left open, as when a sentence mentions `<svg>`.
    ends_with_paragraph: bool,
}

pub fn shown_text(html: &str) -> String {
    let mut words = String::new();
    let mut cover: Option<Cover> = None;
    let mut in_paragraph = false;
    for Ok(token) in Tokenizer::new(html) {
        match token {
            Token::StartTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name).into_owned();
                in_paragraph |= name == PARAGRAPH;
                match &mut cover {
                    Some(cover) if cover.name == name => cover.depth += 1,
                    Some(_) => {}
                    None if hides_its_content(&name, &tag) => {
                        let ends_with_paragraph = in_paragraph && name != "template";
                        cover = Some(Cover { name, depth: 1, ends_with_paragraph });
                    }
                    None => words += mark_of(&name),
                }
            }
            Token::EndTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name);
                if name == PARAGRAPH {
                    in_paragraph = false;
                    cover.take_if(|cover| cover.ends_with_paragraph);
                }
                if let Some(open) = cover.as_mut().filter(|cover| cover.name == name) {
                    open.depth -= 1;
                    cover.take_if(|cover| cover.depth == 0);
                }
            }
            Token::String(piece) if cover.is_none() => words += &String::from_utf8_lossy(&piece),
            _ => {}
        }
    }
    words
}

fn mark_of(element: &str) -> &'static str {
    match element {
        "img" => IMAGE,
        "td" | "th" => " | ",
        _ if ON_A_NEW_LINE.contains(&element) => "\n",
        _ => "",
    }
}

fn hides_its_content(name: &str, tag: &StartTag<()>) -> bool {
    let attribute = |key: &str| tag.attributes.get(key.as_bytes());
    let style = attribute("style").map(|style| String::from_utf8_lossy(style).to_lowercase()).unwrap_or_default();
    let is_marked = attribute("hidden").is_some() || style.contains("none") || style.contains("hidden");
    UNSEEN.contains(&name) || (is_marked && !VOID.contains(&name))
}
