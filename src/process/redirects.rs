//! Rewrites mentions of some folders, in commands, variables and files, so that they name other folders.

use std::borrow::Cow;
use std::path::Path;

use memchr::memmem;

#[derive(Clone, Default)]
pub struct Redirects(Vec<Redirect>);

#[derive(Clone)]
struct Redirect {
    from: String,
    to: String,
}

impl Redirects {
    /// Adds a redirect. Both paths must be absolute.
    pub fn add(&mut self, from: &Path, to: &Path) {
        for (from, to) in spellings(from).into_iter().zip(spellings(to)) {
            self.0.push(Redirect { from, to });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn in_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.in_bytes(text.as_bytes())).into_owned()
    }

    /// Rewrites every mention of a redirected folder. The result is borrowed if there is nothing to rewrite.
    pub fn in_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut mentions = Vec::new();
        for redirect in &self.0 {
            for start in memmem::find_iter(bytes, &redirect.from) {
                if redirect.is_whole_path(&bytes[..start], &bytes[start + redirect.from.len()..]) {
                    mentions.push((start, redirect));
                }
            }
        }
        if mentions.is_empty() {
            return Cow::Borrowed(bytes);
        }
        // If both a folder and one of its subfolders match, prefer the subfolder.
        mentions.sort_by_key(|(start, redirect)| (*start, std::cmp::Reverse(redirect.from.len())));
        let mut rewritten = Vec::new();
        let mut done = 0;
        for (start, redirect) in mentions {
            if start >= done {
                rewritten.extend_from_slice(&bytes[done..start]);
                rewritten.extend_from_slice(redirect.to.as_bytes());
                done = start + redirect.from.len();
            }
        }
        rewritten.extend_from_slice(&bytes[done..]);
        Cow::Owned(rewritten)
    }
}

impl Redirect {
    /// Whether `from`, between these texts, refers to the folder rather than being part of a longer name.
    fn is_whole_path(&self, before: &[u8], after: &[u8]) -> bool {
        let is_flags_value = matches!(before, [.., b' ' | b'=' | b'"', b'-', b'I' | b'L' | b'C' | b'S' | b'B']);
        if before.last().is_some_and(is_part_of_name) && !is_flags_value {
            return false;
        }
        if after.first().is_some_and(is_part_of_name) {
            return false;
        }
        // A top-level folder such as `/app` could also be the start of a URL path, so check that the rest exists.
        let is_at_the_top = Path::new(&self.from).components().count() <= 2;
        match after.strip_prefix(b"/") {
            Some(below) if is_at_the_top => {
                let name: Vec<_> = below.iter().copied().take_while(is_part_of_name).collect();
                Path::new(&self.from).join(&*String::from_utf8_lossy(&name)).exists()
            }
            _ => true,
        }
    }
}

/// The ways to write a path. In Git Bash, `C:\app` is also `C:/app` and `/c/app`.
fn spellings(path: &Path) -> Vec<String> {
    let native = path.display().to_string();
    match native.split_once(":\\") {
        Some((drive, rest)) if drive.len() == 1 => {
            let rest = rest.replace('\\', "/");
            vec![native.clone(), format!("{drive}:/{rest}"), format!("/{}/{rest}", drive.to_lowercase())]
        }
        _ => vec![native],
    }
}

fn is_part_of_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-~+@".contains(byte)
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn redirects() -> Redirects {
        let mut redirects = Redirects::default();
        redirects.add(Path::new("/me/app"), Path::new("/copies/1/me/app"));
        redirects.add(Path::new("/me/app/env"), Path::new("/envs/1"));
        redirects.add(Path::new("/usr"), Path::new("/copies/usr"));
        redirects
    }

    #[test]
    fn only_whole_paths_are_rewritten() {
        for (text, wanted) in [
            ("#!/me/app/.venv/bin/python", "#!/copies/1/me/app/.venv/bin/python"),
            ("/bin:/me/app:/me/app/env/bin", "/bin:/copies/1/me/app:/envs/1/bin"),
            (r#"{"url": "file:///me/app"}"#, r#"{"url": "file:///copies/1/me/app"}"#),
            ("cc -I/me/app/include", "cc -I/copies/1/me/app/include"),
            ("/me/app2 /me/app.git /me/app-old/a /not/me/app", "/me/app2 /me/app.git /me/app-old/a /not/me/app"),
            ("GET /usr/profile in /usr/bin/x", "GET /usr/profile in /copies/usr/bin/x"),
        ] {
            assert_eq!(redirects().in_text(text), wanted);
        }
    }

    #[test]
    fn a_windows_path_is_rewritten_in_each_spelling_of_git_bash() {
        let mut redirects = Redirects::default();
        redirects.add(Path::new(r"C:\me\app"), Path::new(r"D:\copies\app"));
        let rewritten = redirects.in_text(r"cat 'C:\me\app\a' C:/me/app/b /c/me/app/c");
        assert_eq!(rewritten, r"cat 'D:\copies\app\a' D:/copies/app/b /d/copies/app/c");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn rewriting_twice_is_rewriting_once(text in "(/me|/app|/env|/|:| |é|x){0,12}") {
            let once = redirects().in_text(&text);
            prop_assert_eq!(redirects().in_text(&once), once);
        }
    }
}
