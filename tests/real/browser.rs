//! The page of `show --html`, as a real browser reads it.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

const QUIET_AND_OFFLINE: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// The document that Chromium makes of a file in the lab's root, after any script in it has run.
fn as_the_browser_sees_it(lab: &Lab, file: &str) -> String {
    let chromium = which::which("google-chrome").or_else(|_| which::which("chromium")).expect("install Chromium");
    let mut browser = lab.program(chromium);
    browser.args(QUIET_AND_OFFLINE).arg("--dump-dom");
    // Chromium refuses to start as root with its own sandbox.
    if lab.root.metadata().unwrap().uid() == 0 {
        browser.arg("--no-sandbox");
    }
    let root = lab.root.display();
    browser.arg(format!("--user-data-dir={root}/profile")).arg(format!("file://{root}/{file}"));
    Ran::from(browser.output().unwrap()).exits(0).stdout
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_has_its_parts_and_outside_text_stays_text() {
    let markup = "</pre></dd></title><script>document.title='owned'</script><img src=x onerror=alert(1)>";
    let first = vec![say(&format!("HYPOTHESIS: {markup}")), write("note", markup), cost(0.5)];
    let lab =
        Lab::new(&[first, vec![write("calc.sh", FIXED), say(&format!("ROOT CAUSE: {markup}\n[DAVELOOP:RESOLVED]"))]]);
    lab.run(&[&format!("{markup} breaks"), "--check", "sh check.sh"]).exits(0);
    lab.write("../page.html", lab.run(&["show", "--html"]).exits(0).stdout);

    let page = as_the_browser_sees_it(&lab, "page.html");
    for text in ["<script", "<img", "<details open"] {
        lacks(&page, text);
    }
    for text in ["BUG SUCCESSFULLY RESOLVED", "Hypothesis: &lt;/pre&gt;", "class=\"add\">+add()", "$0.50"] {
        contains(&page, text);
    }
    for (tag, count) in [("<svg", 2), ("<rect", 5), ("<details", 2)] {
        assert_eq!(page.matches(tag).count(), count, "{tag}");
    }
}
