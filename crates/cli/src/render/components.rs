//! The repository's components.

use app::components::{Components, commands_of};
use components::Component;

use crate::console::{BOLD, CYAN, DIM, PLAIN, Page};

pub fn chart(all: &Components) -> Page {
    let mut page = Page::default();
    page.put(PLAIN, all.graph.mermaid());
    page
}

pub fn route(components: &[Component], reason: &str) -> Page {
    let mut page = Page::default();
    for component in components {
        page.put(BOLD, &component.name).line(DIM, format!("  {reason}"));
    }
    page
}

/// Each component is shown in full once, under the first that depends on it.
pub fn tree(all: &Components) -> Page {
    let graph = &all.graph;
    let mut page = Page::default();
    let mut shown: Vec<&str> = Vec::new();
    let is_used =
        |component: &&Component| graph.components.iter().any(|user| user.depends_on.contains(&component.name));
    let (used, unused): (Vec<&Component>, Vec<&Component>) = graph.components.iter().partition(is_used);
    // The components of a cycle are all used, so starting only from the unused would miss them.
    for top in unused.into_iter().chain(used.into_iter().rev()) {
        if shown.contains(&&*top.name) {
            continue;
        }
        let mut stack = vec![(top, String::new(), String::new())];
        while let Some((component, prefix, indent)) = stack.pop() {
            if shown.contains(&&*component.name) {
                page.put(DIM, prefix).put(PLAIN, &component.name).line(DIM, " (see above)");
                continue;
            }
            shown.push(&component.name);
            page.put(DIM, prefix).put(BOLD, &component.name).put(PLAIN, format!("  {}", one_line(&component.path)));
            page.line(CYAN, format!("  {}", component.languages.join(", ")).trim_end());
            let margin = format!("{indent}{}", if component.depends_on.is_empty() { "  " } else { "│ " });
            for (label, by_name) in [("build", &all.builds), ("check", &all.checks)] {
                for command in commands_of(by_name, component) {
                    page.put(DIM, format!("{margin}{label}: ")).line(PLAIN, one_line(command));
                }
            }
            if commands_of(&all.checks, component).is_empty() {
                page.line(DIM, format!("{margin}no check"));
            }
            for (index, used) in component.depends_on.iter().rev().filter_map(|name| graph.named(name)).enumerate() {
                let (branch, trunk) = if index == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                stack.push((used, format!("{indent}{branch}"), format!("{indent}{trunk}")));
            }
        }
    }
    page
}

fn one_line(text: &str) -> String {
    text.replace('\n', "\\n")
}
