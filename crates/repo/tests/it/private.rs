//! Tests of what stays out of commits: secrets, the clear text behind a filter, and bulky leftovers.

use repo::{Reason, Worktree};
use testkit::Project;

use crate::{checkout, discover, in_tree, listing};

const PASSWORD: &str = "k3Vx9q-made-up";

fn token() -> String {
    format!("ghp_{}", "q7Zr4Tk9Wm2X".repeat(3))
}

fn is_stored(project: &Project, text: &str) -> bool {
    project.sh("git cat-file --batch-all-objects --batch").contains(text)
}

fn left_out(worktree: &mut Worktree) -> Vec<(String, Reason)> {
    worktree.take_left_out().into_iter().map(|left_out| (left_out.path, left_out.reason)).collect()
}

#[test]
fn untracked_secrets_reach_the_worktree_and_no_commit() {
    let project = Project::new(&[("a", "a\n"), ("prod.env", "API_KEY=\n")]);
    project.write("app/.env", format!("DB_PASSWORD={PASSWORD}\n"));
    project.write("prod.env", format!("API_KEY={PASSWORD}2\n"));
    project.write("notes.txt", token());
    project.write("tests/test_a.py", token().replace('q', "p"));
    project.write(".env.example", "DB_PASSWORD=\n");
    let (repo, mut worktree, base) = checkout(&project);
    assert_eq!(listing(&repo, &repo.resolve("HEAD").unwrap().unwrap(), &base), ["A .env.example", "A tests/test_a.py"]);
    let notes = repo.snapshot().unwrap().notes.join("\n");
    assert!(notes.contains("app/.env, notes.txt") && notes.contains("left out: prod.env"), "{notes}");

    worktree.share_private_files(&repo.unshared().unwrap().private);
    worktree.switch(&base).unwrap();
    in_tree(&project, "echo b > a; base64 app/.env > copy; echo X=1 >> notes.txt");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["M a"]);
    assert_eq!(left_out(&mut worktree), [("copy".into(), Reason::Secret), ("notes.txt".into(), Reason::Private)]);
    assert!(!is_stored(&project, PASSWORD) && !is_stored(&project, &token()));

    in_tree(&project, "echo harmless > copy");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["M a", "A copy"]);
    assert_eq!(left_out(&mut worktree), []);
}

#[test]
fn a_value_that_the_repository_has_already_may_be_used_again() {
    let project = Project::new(&[(".gitignore", ".env\n"), ("compose.yml", &format!("password: {PASSWORD}\n"))]);
    project.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    let (repo, mut worktree, base) = checkout(&project);
    in_tree(&project, "cp compose.yml other.yml; sed -i 's/: .*/: [secret]/; $a port: 1' compose.yml");
    let tree = worktree.capture().unwrap();
    assert_eq!(listing(&repo, &base, &tree), ["M compose.yml", "A other.yml"]);
    let stored = repo.read(&tree, "compose.yml").unwrap().unwrap();
    assert_eq!(String::from_utf8(stored).unwrap(), format!("password: {PASSWORD}\nport: 1\n"));
}

#[test]
fn a_password_that_is_the_name_of_a_package_does_not_hide_its_paths() {
    let project = Project::new(&[("s3proxy/main.py", "")]);
    project.write(".env", format!("DB_PASSWORD=s3proxy\nAPI_KEY={PASSWORD}\n"));
    let text = format!("s3proxy/main.py {PASSWORD}");
    assert_eq!(discover(&project).secrets().masked(&text), "s3proxy/main.py [secret]");
}

#[test]
fn nothing_behind_a_filter_that_is_not_run_is_stored_in_the_clear() {
    let project = Project::unborn(&[(".gitattributes", "*.vault filter=lock\n"), ("a.vault", "orchid\n")]);
    project.write("b.vault", "orchid\n");
    project.sh("git config filter.lock.clean base64; git config filter.lock.smudge 'base64 -d'");
    project.commit("Start");
    project.sh("echo more >> a.vault; git update-index --assume-unchanged b.vault; echo orchid > new.vault");
    let snapshot = discover(&project).snapshot().unwrap();
    assert_eq!(Some(&snapshot.commit), snapshot.head.as_ref());
    assert!(snapshot.notes.concat().contains("a.vault, b.vault, new.vault"), "{:?}", snapshot.notes);

    let (repo, mut worktree, base) = checkout(&project);
    in_tree(&project, "rm .gitattributes; base64 -d b.vault > c.vault; cp c.vault a.vault");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["D .gitattributes"]);
    assert_eq!(left_out(&mut worktree), ["a.vault", "c.vault"].map(|path| (path.into(), Reason::Filtered)));
    assert!(!is_stored(&project, "orchid"));
}

#[test]
fn large_leftovers_are_left_out_and_a_large_file_can_still_be_moved() {
    let project = Project::unborn(&[("log", "")]);
    project.sh("truncate -s 11M data");
    project.commit("Start");
    let (repo, mut worktree, base) = checkout(&project);
    in_tree(&project, "mv data moved; truncate -s 12M dump log; truncate -s 1M small");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["D data", "A moved", "A small"]);
    assert_eq!(left_out(&mut worktree), ["dump", "log"].map(|path| (path.into(), Reason::Large)));

    worktree.switch(&base).unwrap();
    in_tree(&project, "truncate -s 9M 1 2 3 4 5 6; echo > source");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["A source"]);
    assert_eq!(left_out(&mut worktree).len(), 6);
}

#[test]
fn a_mask_that_stands_for_nothing_in_the_repository_is_not_stored() {
    let project = Project::new(&[(".gitignore", ".env\n")]);
    project.write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    let (repo, mut worktree, base) = checkout(&project);
    in_tree(&project, "echo 'password: [secret]' > compose.yml; echo > other");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["A other"]);
    assert_eq!(left_out(&mut worktree), [("compose.yml".into(), Reason::StrayMask)]);
}

#[test]
fn a_virtual_environments_settings_are_learned_before_a_heap_of_data() {
    let project = Project::new(&[(".gitignore", ".venv\n*.json\n")]);
    for file in 0..30 {
        let lines = (0..50).map(|line| format!("password: k3Vx{file}q{line}"));
        project.write(&format!("{file}.json"), lines.collect::<Vec<_>>().join("\n"));
    }
    project.write(".venv/pyvenv.cfg", "");
    project.write(".venv/pip.conf", "index-url = https://me:Stoat2018xy@mirror.test/simple\n");
    project.write(".venv/bin/activate", "export DB_PASSWORD=Otter2018xy\n");
    assert_eq!(discover(&project).secrets().masked("Stoat2018xy Otter2018xy"), "[secret] [secret]");
}

#[test]
fn a_new_program_with_a_password_runs_and_is_in_no_commit() {
    let project = Project::new(&[("a", "a\n")]);
    project.write("db.py", format!("connect(user='me', password='{PASSWORD}')\n"));
    project.write("plain.py", "connect(password=os.environ['DB_PASSWORD'])\n");
    let (repo, mut worktree, base) = checkout(&project);
    assert_eq!(listing(&repo, &repo.resolve("HEAD").unwrap().unwrap(), &base), ["A plain.py"]);
    assert!(repo.snapshot().unwrap().notes.concat().contains("in no commit: db.py"));

    worktree.share_private_files(&repo.unshared().unwrap().private);
    worktree.switch(&base).unwrap();
    assert!(in_tree(&project, "echo b > a; cat db.py").contains(PASSWORD));
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["M a"]);
    assert!(!is_stored(&project, PASSWORD));
}

#[test]
fn a_lone_line_of_a_key_in_a_tracked_program_is_masked_and_the_file_can_still_be_edited() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines: Vec<String> = (0..3).map(|_| (0..64).map(|_| random.alphanumeric()).collect()).collect();
    let [header, footer] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    let project = Project::new(&[("sign.py", &format!("KEY = '''{header}\n{}\n{footer}'''\n", lines.join("\n")))]);
    let (repo, mut worktree, base) = checkout(&project);
    assert_eq!(repo.secrets().masked(&format!("sign.py:3:{}", lines[1])), "sign.py:3:[secret]");
    in_tree(&project, "echo 'MORE = 1' >> sign.py");
    assert_eq!(listing(&repo, &base, &worktree.capture().unwrap()), ["M sign.py"]);
}
