//! Finding the browser's program.

use testkit::Project;

#[test]
fn chrome_is_found_among_a_macs_applications() {
    let project = Project::new(&[]);
    let program = "Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
    project.sh(&format!(r#"cd; mkdir -p "$(dirname '{program}')"; touch '{program}'; chmod +x '{program}'"#));
    let found = project.sh(&format!("set +e; PATH=/nowhere; {}", chromium::FIND_SCRIPT));
    assert_eq!(found, project.home().join(program).to_str().unwrap());
}
