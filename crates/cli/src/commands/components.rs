//! `components`, which needs no model.

use std::collections::HashMap;

use app::components::Components;
use components::Component;
use protocol::Problem;
use serde_json::json;

use super::Session;
use crate::console::{BOLD, CYAN, Console, DIM, PLAIN, Page, YELLOW};
use crate::exit::Exit;

impl Session {
    pub(super) fn components(&self, mermaid: bool) -> Result<Exit, Problem> {
        let all = app::components::read(&self.engine, self.flags.options())?;
        for component in &all.graph.components {
            let mut line = json!(component);
            line["checks"] = json!(commands(&all.checks, component));
            line["prepare"] = json!(commands(&all.builds, component));
            self.console.data(&line);
        }
        self.console.text(&if mermaid { chart(&all) } else { tree(&all) });
        for note in &all.graph.notes {
            Console::progress(Page::default().put(YELLOW, "note: ").line(PLAIN, one_line(note)));
        }
        Ok(Exit::Done)
    }
}

fn commands<'a>(by_name: &'a HashMap<String, Vec<String>>, component: &Component) -> &'a [String] {
    by_name.get(&component.name).map_or(&[], Vec::as_slice)
}

fn chart(all: &Components) -> Page {
    let mut page = Page::default();
    page.put(PLAIN, all.graph.mermaid());
    page
}

/// Each component is shown in full once, under the first that depends on it.
fn tree(all: &Components) -> Page {
    let graph = &all.graph;
    let mut page = Page::default();
    let mut shown = Vec::<&str>::new();
    let is_used = |it: &&Component| graph.components.iter().any(|user| user.depends_on.contains(&it.name));
    // Those in a cycle are all used, and would be missed.
    let (used, tops): (Vec<&Component>, Vec<&Component>) = graph.components.iter().partition(is_used);
    for top in tops.into_iter().chain(used.into_iter().rev()) {
        let mut due = Vec::from_iter((!shown.contains(&&*top.name)).then(|| (top, String::new(), String::new())));
        while let Some((component, lead, indent)) = due.pop() {
            if shown.contains(&&*component.name) {
                page.put(DIM, lead).put(PLAIN, &component.name).line(DIM, " (see above)");
                continue;
            }
            shown.push(&component.name);
            page.put(DIM, lead).put(BOLD, &component.name).put(PLAIN, format!("  {}", one_line(&component.path)));
            page.line(CYAN, format!("  {}", component.languages.join(", ")).trim_end());
            let margin = format!("{indent}{}", if component.depends_on.is_empty() { "  " } else { "│ " });
            for (label, by_name) in [("build", &all.builds), ("check", &all.checks)] {
                for command in commands(by_name, component) {
                    page.put(DIM, format!("{margin}{label}: ")).line(PLAIN, one_line(command));
                }
            }
            if commands(&all.checks, component).is_empty() {
                page.line(DIM, format!("{margin}no check"));
            }
            for (at, used) in component.depends_on.iter().rev().filter_map(|name| graph.named(name)).enumerate() {
                let (branch, trunk) = if at == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                due.push((used, format!("{indent}{branch}"), format!("{indent}{trunk}")));
            }
        }
    }
    page
}

fn one_line(text: &str) -> String {
    text.replace('\n', "\\n")
}
