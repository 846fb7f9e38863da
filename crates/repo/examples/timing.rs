//! Times a run's start-up, and the check after a shell step: `cargo run -p devagent-repo --example timing`.

use std::time::{Duration, Instant};

use repo::{Repo, Worktree};
use testkit::Project;

const FILES: usize = 100;

fn median(mut work: impl FnMut(usize)) -> Duration {
    let time = |round| {
        let start = Instant::now();
        work(round);
        start.elapsed()
    };
    let mut times: Vec<_> = (0..21).map(time).collect();
    times.sort();
    times[times.len() / 2]
}

fn start(project: &Project, name: &str) -> Worktree {
    let repo = Repo::discover(project.path(), &project.env()).unwrap();
    let base = repo.snapshot().unwrap().commit;
    let mut worktree = Worktree::open(&repo, &project.scratch().join(name)).unwrap();
    worktree.exclude(&repo.ignored().unwrap());
    worktree.switch(&base).unwrap();
    worktree.add_scratch_git(&base, &repo.object_dirs()).unwrap();
    worktree
}

#[expect(clippy::print_stdout, reason = "the figures are its output")]
fn main() {
    let project = Project::unborn(&[]);
    (0..FILES).for_each(|number| project.write(&format!("p{}/m{number}.py", number % 10), "x = 1\n".repeat(number)));
    project.commit("Start");
    println!("{FILES} files, median of 21");
    println!("start, clean     {:?}", median(|round| drop(start(&project, &format!("clean{round}")))));
    project.write("new.py", "");
    println!("start, dirty     {:?}", median(|round| drop(start(&project, &format!("dirty{round}")))));
    let mut worktree = start(&project, "steps");
    println!("step, no change  {:?}", median(|_| assert!(worktree.capture_if_changed().unwrap().is_none())));
    let edit = |round: usize| {
        fs_err::write(worktree.path().join("new.py"), round.to_string()).unwrap();
        assert!(worktree.capture_if_changed().unwrap().is_some());
    };
    println!("step, one edit   {:?}", median(edit));
}
