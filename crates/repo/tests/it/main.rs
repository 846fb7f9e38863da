//! The crate against real git.

mod apply;
mod diff;
mod edit;
mod isolation;
mod patch;
mod private;
mod properties;
mod replay;
mod repository;
mod snapshot;
mod sparse;
mod transactions;
mod worktree;

use protocol::{Oid, RunId};
use repo::{Checkout, Direction, Plan, Receipt, Repo, TransactionLabel, Worktree};
use testkit::Project;

fn discover(project: &Project) -> Repo {
    Repo::discover(project.path(), &project.env()).unwrap()
}

/// A worktree at a snapshot of the project, and that snapshot's commit.
fn checkout(project: &Project) -> (Repo, Worktree, Oid) {
    let repo = discover(project);
    let base = repo.snapshot().unwrap().commit;
    let mut worktree = Worktree::open(&repo, &project.scratch().join("work")).unwrap();
    worktree.switch(&base).unwrap();
    (repo, worktree, base)
}

/// Runs a script in the folder of [`checkout`]'s worktree.
fn in_tree(project: &Project, script: &str) -> String {
    project.sh(&format!("cd ../scratch/work/tree\n{script}"))
}

/// The snapshot, and the tree that the script makes of it.
fn change(project: &Project, script: &str) -> (Repo, Oid, Oid) {
    let (repo, mut worktree, base) = checkout(project);
    in_tree(project, script);
    (repo, base, worktree.capture().unwrap())
}

fn label(direction: Direction) -> TransactionLabel {
    TransactionLabel { direction, run: RunId::new("run"), seq: 1 }
}

fn receipt(repo: &Repo) -> Receipt {
    Receipt::load(repo, &RunId::new("run")).unwrap().unwrap_or_default()
}

fn carry_out(repo: &Repo, direction: Direction, plan: &Plan) {
    let checkout = Checkout::lock(repo).unwrap();
    checkout.begin(label(direction), plan).unwrap();
    assert_eq!(checkout.finish().unwrap(), []);
}

/// Applies a change that has no conflict, and returns the paths that it wrote.
#[track_caller]
fn apply(repo: &Repo, from: &Oid, to: &Oid) -> Vec<String> {
    let plan = Plan::apply(repo, from, to, receipt(repo)).unwrap();
    assert_eq!(plan.conflicts(), strings(&[]));
    carry_out(repo, Direction::Apply, &plan);
    plan.paths()
}

#[track_caller]
fn undo(repo: &Repo) {
    let plan = Plan::undo(repo, &receipt(repo), false).unwrap();
    assert_eq!(plan.conflicts(), strings(&[]));
    carry_out(repo, Direction::Undo, &plan);
}

/// The changes as `A path`, `M path` or `D path`.
fn listing(repo: &Repo, from: &Oid, to: &Oid) -> Vec<String> {
    let line = |change: repo::Change| format!("{:.1} {}", format!("{:?}", change.kind), change.path);
    repo.changes(from, to).unwrap().into_iter().map(line).collect()
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

/// A project with a submodule at `vendor/lib`.
fn with_submodule() -> Project {
    let project = Project::new(&[("a", "a\n")]);
    project.sh("git init -q ../home/lib; (cd ../home/lib; echo x > x; git add x; git commit -qm x)
        git -c protocol.file.allow=always submodule -q add \"$HOME/lib\" vendor/lib");
    project.commit("Add a submodule");
    project
}

const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\n\
    oid sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\nsize 9\n";
