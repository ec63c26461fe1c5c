use std::os::unix::fs::MetadataExt;

use crate::support::*;

#[test]
#[ignore = "needs Chromium"]
fn the_page_has_its_parts_and_outside_text_stays_text() {
    let markup = "</pre></dd></title><script>document.title='owned'</script><img src=x onerror=alert(1)>";
    let first = vec![say(&format!("HYPOTHESIS: {markup}")), write("note", markup), cost(0.5)];
    let lab =
        Lab::new(&[first, vec![write("calc.sh", FIXED), say(&format!("ROOT CAUSE: {markup}\n[DAVELOOP:RESOLVED]"))]]);
    lab.run(&[&format!("{markup} breaks"), CHECK[0], CHECK[1]]).exits(0);
    lab.write("../page.html", lab.run(&["show", "--html"]).exits(0).stdout);

    let mut browser =
        lab.program(which::which("google-chrome").or_else(|_| which::which("chromium")).expect("install Chromium"));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args([
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    // Chromium refuses to start as root with its own sandbox.
    browser.args((lab.root.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    browser
        .arg(format!("--user-data-dir={0}/profile", lab.root.display()))
        .arg(format!("file://{}/page.html", lab.root.display()));
    let page = Ran::from(browser.output().unwrap()).exits(0).stdout;

    ["<script", "<img", "<details open"].iter().for_each(|it| lacks(&page, it));
    ["BUG SUCCESSFULLY RESOLVED", "Hypothesis: &lt;/pre&gt;", "class=\"add\">+add()", "$0.50"]
        .iter()
        .for_each(|it| contains(&page, it));
    assert_eq!(["<svg", "<rect", "<details"].map(|tag| page.matches(tag).count()), [2, 5, 2]);
}
