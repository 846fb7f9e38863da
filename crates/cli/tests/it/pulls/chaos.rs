//! Random trees with conflicts, clashes, failures, a tight budget and `kill -9`. `CHAOS_SEEDS=0..100` tries more of them.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use testkit::{Project, ScriptedModel, Turn};

use super::{World, blocked};
use crate::support::driver::{Driver, Ran, said, wait_until};
use crate::support::roadmaps::{is_retry, role, subject, writes};
use crate::trees::nodes::{note, plan};

/// Two loud notes hold alone and clash together.
const CHECK: &str = "! grep -sq -e BROKEN -e '^<<<<<<<' *.txt README.md && [ $(grep -sl LOUD *.txt | wc -l) -le 1 ]";
const KINDS: [&str; 8] = ["plain", "plain", "shared", "shared", "loud", "loud", "clumsy", "hopeless"];
const KILLS: usize = 4;

/// A leaf's name says how it behaves. The first of each list of steps never gives up.
fn steps(random: &mut Rng, depth: u32, leaves: &mut Vec<String>) -> Vec<Value> {
    let mut steps: Vec<Value> = Vec::new();
    for at in 0..random.usize(2..=3) {
        let mut step = if depth > 0 && random.u8(..5) < 2 {
            let name = format!("group{depth}x{}", leaves.len());
            json!({"name": name, "goal": format!("Cover {name}"), "steps": self::steps(random, depth - 1, leaves)})
        } else {
            let kind = KINDS[random.usize(..KINDS.len() - usize::from(at == 0))];
            leaves.push(format!("{kind}{}", leaves.len()));
            note(leaves.last().unwrap())
        };
        if at == 2 && random.bool() {
            step["after"] = json!([steps[random.usize(..2)]["name"]]);
        }
        steps.push(step);
    }
    steps
}

fn builder(request: &Value) -> Turn {
    let name = subject(request);
    let kind = name.trim_end_matches(|character: char| character.is_ascii_digit());
    if role(request) != "builder" {
        return writes(request, "");
    } else if kind == "hopeless" {
        return blocked("It cannot be done");
    } else if said(request, "tool").contains("written") {
        return Turn::finish();
    }
    let content = match kind {
        "loud" if !is_retry(request) => "LOUD",
        "clumsy" if !is_retry(request) => "BROKEN",
        _ => "fine",
    };
    let commands = [
        KINDS.contains(&kind).then(|| format!("echo {content} >{name}.txt")),
        (kind == "shared").then(|| format!("grep -qx {name} README.md || echo {name} >>README.md")),
        is_retry(request).then(|| "sed -i -e '/^[<=>]\\{7\\}/d' -e s/LOUD/fine/ *.txt README.md".into()),
        Some("echo written".into()),
    ];
    Turn::shell(&commands.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

fn assert_green(project: &Project, refs: &str) {
    for tip in project.git(&["for-each-ref", "--format=%(objectname)", refs]).lines() {
        project.sh(&format!("cd $(mktemp -d -p ../scratch); git -C ../../project archive {tip} | tar x; {CHECK}"));
    }
}

fn has_processes(project: &Project) -> bool {
    let root = project.path().parent().unwrap().to_str().unwrap();
    std::fs::read_dir("/proc").unwrap().flatten().any(|entry| {
        let line =
            String::from_utf8_lossy(&std::fs::read(entry.path().join("cmdline")).unwrap_or_default()).into_owned();
        line.contains(root) || std::fs::read_link(entry.path().join("cwd")).is_ok_and(|folder| folder.starts_with(root))
    })
}

/// Kills it a few times, and does what a person would whenever it waits.
fn see_through(world: &World, model: &ScriptedModel, first: &[&str], random: &mut Rng) -> Ran {
    let mut budget = random.u64(6000..14_000);
    let mut kills = KILLS;
    let mut args = first.to_vec();
    for _ in 0..KILLS + 30 {
        let limit = budget.to_string();
        let mut command = world.command_with(model, &[&args[..], &["--json", "--max-tokens", &limit]].concat());
        let mut child = command.process_group(0).spawn().unwrap();
        args = vec!["resume"];
        if kills > 0 {
            kills -= 1;
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            lines.nth(random.usize(..70));
            std::thread::sleep(Duration::from_millis(random.u64(..150)));
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.wait().unwrap();
            assert_green(&world.project, "refs/heads");
            continue;
        }
        let ran = Ran::after(child);
        let result = ran.result();
        let spent: u64 =
            ["input_tokens", "output_tokens"].map(|field| result["usage"][field].as_u64().unwrap()).iter().sum();
        assert!(spent <= budget, "{spent} of {budget}");
        match result["reason"].as_str() {
            _ if ran.code == 0 => return ran,
            Some("budget_spent") => budget *= 3,
            _ => {
                let asked = &result["questions"][0];
                assert!(asked["text"].as_str().is_some_and(|text| text.contains("It cannot be done")), "{ran}");
                world.with(model, &["answer", "skip", "--step", asked["step"].as_str().unwrap()]);
            }
        }
    }
    panic!("it never ends");
}

fn survives(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut leaves = Vec::new();
    let settings = format!("checks = [{CHECK:?}]\n");
    let world = World::of(Project::new(&[("README.md", "Notes.\n"), ("devagent.toml", &settings)]));
    let project = &world.project;
    let model = ScriptedModel::with(builder);
    let plan = plan(project, &steps(&mut random, 2, &mut leaves));
    let jobs = random.usize(1..=6).to_string();
    let is_per_step = seed.is_multiple_of(10);
    let first = ["run", "--plan", &plan, "-j", &jobs, if is_per_step { "--pr-per-step" } else { "--pr" }];
    let mut run = || see_through(&world, &model, &first, &mut random);
    let ran = if is_per_step { world.with_ci(|_| None, run) } else { run() };
    world.pr().exits(0);

    project.git(&["fetch", "-q", &world.remote(), "refs/heads/*:refs/pushed/*"]);
    assert_green(project, "refs/heads");
    assert_green(project, "refs/pushed");
    let show = |path: &str| project.git(&["show", &format!("pushed/{}:{path}", ran.branch())]);
    for leaf in leaves.iter().filter(|leaf| !leaf.starts_with("hopeless")) {
        assert!(["fine", "LOUD"].contains(&&*show(&format!("{leaf}.txt"))), "{leaf}");
        assert_eq!(
            show("README.md").lines().filter(|line| line == leaf).count(),
            usize::from(leaf.starts_with("shared"))
        );
    }
    let pulls = world.pulls(&ran.branch());
    assert!(pulls.windows(2).all(|pair| pair[0] != pair[1]), "{pulls:?}");
    assert_eq!(pulls.iter().filter(|pull| !pull.ends_with(":merged")).collect::<Vec<_>>(), ["ROOT>main:open"]);

    world.devagent(&["clean"]).exits(0);
    let work = project.sh("find .. -path '*/work/*' -not -path '../scratch/*'");
    assert_eq!((work.as_str(), project.git(&["worktree", "list"]).lines().count()), ("", 1));
    wait_until("no process is left", || !has_processes(project));
}

#[test]
fn whatever_befalls_a_tree_no_branch_is_red_and_no_leaf_is_lost() {
    let seeds = std::env::var("CHAOS_SEEDS").unwrap_or_else(|_| "0..3".into());
    let (from, to) = seeds.split_once("..").unwrap();
    let fails = |seed: &u64| std::panic::catch_unwind(|| survives(*seed)).is_err();
    let failed: Vec<u64> = (from.parse().unwrap()..to.parse().unwrap()).filter(fails).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
