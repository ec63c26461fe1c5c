//! Extracts the text that a browser would display for some HTML.

use std::sync::LazyLock;

use html5gum::{StartTag, Token, Tokenizer};
use regex::Regex;

use crate::model::text;

pub const IMAGE: &str = "[an image]";
/// The element that is put around a paragraph of Markdown. Unlike `p`, it adds no line break of its own.
pub const PARAGRAPH: &str = "paragraph";

/// Elements whose content is not shown as text.
const HIDDEN_ELEMENTS: [&str; 9] = ["audio", "math", "noscript", "rp", "script", "style", "svg", "template", "video"];
/// Elements that have no end tag.
const VOID_ELEMENTS: [&str; 6] = ["br", "hr", "img", "input", "source", "wbr"];
const LINE_BREAKING_ELEMENTS: [&str; 14] =
    ["br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "pre", "summary", "tr"];

/// The address of an attachment has room for no more than a short file name, so it cannot hide an instruction.
static ATTACHMENT: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(r"^https://github\.com/user-attachments/(assets/[0-9a-f-]{1,36}|files/[0-9]+/[0-9A-Za-z._-]{1,60})$")
});

/// An open element that hides the current text.
struct HidingElement {
    name: String,
    /// How many elements of its kind are open, itself included.
    depth: usize,
    /// Whether the element ends with its paragraph. A browser closes the elements that a paragraph leaves open, as when
    /// a sentence mentions `<svg>`.
    ends_with_paragraph: bool,
}

pub fn shown_text(html: &str) -> String {
    let mut text = String::new();
    let mut hiding: Option<HidingElement> = None;
    let mut in_paragraph = false;
    for Ok(token) in Tokenizer::new(html) {
        match token {
            Token::StartTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name).into_owned();
                in_paragraph |= name == PARAGRAPH;
                match &mut hiding {
                    Some(hiding) if hiding.name == name => hiding.depth += 1,
                    Some(_) => {}
                    None if hides_its_content(&name, &tag) => {
                        let ends_with_paragraph = in_paragraph && name != "template";
                        hiding = Some(HidingElement { name, depth: 1, ends_with_paragraph });
                    }
                    None => {
                        text += text_for_element(&name);
                        if let ("img", Some(source)) = (name.as_str(), tag.attributes.get(&b"src"[..])) {
                            text += &attachment_address(&String::from_utf8_lossy(source));
                        }
                    }
                }
            }
            Token::EndTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name);
                if name == PARAGRAPH {
                    in_paragraph = false;
                    hiding.take_if(|hiding| hiding.ends_with_paragraph);
                }
                if let Some(open) = hiding.as_mut().filter(|hiding| hiding.name == name) {
                    open.depth -= 1;
                    hiding.take_if(|hiding| hiding.depth == 0);
                }
            }
            Token::String(piece) if hiding.is_none() => text += &String::from_utf8_lossy(&piece),
            _ => {}
        }
    }
    text
}

/// The text to put after a link or an image. It is empty unless that leads to a file which was attached on GitHub.
pub fn attachment_address(url: &str) -> String {
    if ATTACHMENT.is_match(url) { format!(" ({url})") } else { String::new() }
}

fn text_for_element(element: &str) -> &'static str {
    match element {
        "img" => IMAGE,
        "td" | "th" => " | ",
        _ if LINE_BREAKING_ELEMENTS.contains(&element) => "\n",
        _ => "",
    }
}

fn hides_its_content(name: &str, tag: &StartTag<()>) -> bool {
    let attribute = |key: &str| tag.attributes.get(key.as_bytes());
    let style = attribute("style").map(|style| String::from_utf8_lossy(style).to_lowercase()).unwrap_or_default();
    let is_marked_hidden = attribute("hidden").is_some() || style.contains("none") || style.contains("hidden");
    HIDDEN_ELEMENTS.contains(&name) || (is_marked_hidden && !VOID_ELEMENTS.contains(&name))
}
