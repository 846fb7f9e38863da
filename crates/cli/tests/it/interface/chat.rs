//! `devagent` with no arguments.

use std::io::Write;
use std::process::Stdio;
use std::sync::mpsc::channel;

use serde_json::json;
use testkit::{Project, ScriptedModel, Turn};

use crate::support::driver::{Driver, Ran, wait_until};
use crate::support::roadmaps::{openings, project, role, subject, turns};
use crate::support::scripted_roles::{WISH, asking, editor, finish, has_heard, roles, team};
use crate::support::terminal::Terminal;

fn piped(project: &Project, model: &ScriptedModel, args: &[&str], lines: &str) -> Ran {
    let mut child = project.command_with(model, args).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    Ran::after(child)
}

fn asks_once(request: &serde_json::Value) -> Option<Turn> {
    (role(request) == "writer" && !has_heard(request, "You asked")).then(|| asking("Which language?", "English"))
}

#[test]
fn a_wish_becomes_a_result_in_a_terminal_and_the_person_types_meanwhile() {
    let (release, released) = channel();
    let model = team(move |request| match (role(request), turns(request)) {
        ("builder", 0) if subject(request) == "ants" => released.recv().ok().and(None),
        _ => asks_once(request),
    });
    let project = project();
    let terminal =
        Terminal::open(&project, project.command_with(&model, &[]).env("EDITOR", editor(&project, "s/72/80/")));
    terminal.asks("devagent in");
    terminal.paste(&format!("{WISH},\nin the style of @READ"));
    terminal.press(&["Tab", "Enter"]);
    terminal.asks("Which language?");
    terminal.say("");
    terminal.asks("Is this spec right?");
    terminal.say("e");
    terminal.asks("+- R2. Use plain text, at most 80");
    assert!(terminal.screen(true).contains("\x1b[32m+- R2."));
    terminal.say("y");
    terminal.asks("Shall this plan be carried out?");
    terminal.say("y");
    terminal.asks("under way");
    wait_until("the builder is called", || roles(&model).ends_with("builder"));
    terminal.say("be brief");
    terminal.shows("passed on");
    release.send(()).unwrap();
    terminal.asks("take it with `/apply`");
    terminal.say("/apply");
    terminal.asks("Applied");
    terminal.press(&["C-d"]);
    terminal.shows("exit 0\n echo");
    assert_eq!(project.read("bees.txt"), "fine\n");
    let writers = openings(&model, "writer");
    assert!(
        writers[0].starts_with(&format!("{WISH},\nin the style of @README.md"))
            && writers[0].contains("Attached: README.md")
    );
    assert!(writers[1].contains("The person: English"));
    assert!(model.requests().iter().any(|request| subject(request) == "ants" && has_heard(request, "be brief")));
}

#[test]
fn an_answer_is_streamed_and_neither_ctrl_c_nor_a_closed_terminal_loses_a_word() {
    let chunk = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "# First\nsecond \u{1b}[2J\n"}}]}));
    let mut hangs = 2;
    let model = team(move |request| match role(request) {
        "guide" => Some(Turn::raw([chunk.clone()]).then_hang()),
        "writer" if has_heard(request, "Welsh") && hangs > 0 => {
            hangs -= 1;
            Some(Turn::hang())
        }
        _ => asks_once(request),
    });
    let project = project();
    let terminal = Terminal::open(&project, &project.command_with(&model, &[]));
    terminal.asks("devagent in");
    terminal.say("What is this?");
    terminal.shows("# First\nsecond \\u{1b}[2J");
    terminal.press(&["C-c"]);
    terminal.asks("interrupted");
    terminal.say(WISH);
    terminal.asks("Which language?");
    terminal.say("Welsh");
    model.wait_for_requests(4);
    terminal.press(&["C-c"]);
    wait_until("it stops", || project.devagent(&["status", "--json"]).result()["status"] == "interrupted");
    terminal.say("/resume");
    model.wait_for_requests(5);
    drop(terminal);
    wait_until("it stops", || project.devagent(&["status", "--json"]).result()["status"] == "interrupted");

    let terminal = Terminal::open(&project, &project.command_with(&model, &["--continue"]));
    terminal.asks("Which language?\n> Welsh");
    terminal.press(&["Up", "Enter"]);
    terminal.asks("Is this spec right?");
    assert!(has_heard(&model.requests()[5], "The person: Welsh"));
}

#[test]
fn a_conversation_carries_its_last_exchanges_and_a_follow_up_continues_the_last_change() {
    let model = team(|request| {
        let way = if has_heard(request, "Write bees") { "follow_up" } else { "change" };
        (role(request) == "dispatcher").then(|| finish(json!({"way": way, "kind": "docs"})))
    });
    let project = project();
    piped(&project, &model, &[], "What is here?\r\n/nonsense\nWrite ants\n").exits(0).says("no command /nonsense");
    assert!(openings(&model, "builder")[0].contains("They said: What is here?\nOutcome: It is all in README.md:1."));
    piped(&project, &model, &["--continue"], "Write bees\n/apply\n/chats\n")
        .exits(0)
        .says("> Write ants")
        .says("ants.txt, bees.txt");
    assert_eq!(roles(&model), "guide dispatcher builder dispatcher builder");
    assert_eq!(project.git(&["branch", "--list", "devagent/*"]).lines().count(), 1);
    project.devagent(&[]).exits(2).says("no terminal to chat in");
}

#[test]
fn the_history_has_a_mask_in_place_of_a_secret() {
    let project = project();
    project.write(".env", "DB_PASSWORD=k3Vx9q-made-up\n");
    let model = team(|_| None);
    let terminal = Terminal::open(&project, &project.command_with(&model, &[]));
    terminal.asks("devagent in");
    terminal.say("/nonsense k3Vx9q-made-up");
    terminal.asks("Is this spec right?");
    let history = project.sh("find .. -name history -type f -exec cat {} +");
    assert!(history.ends_with("/nonsense [secret]"), "{history}");
}
