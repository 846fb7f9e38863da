//! The graph as a Mermaid flowchart.

use std::collections::HashMap;

use crate::graph::Graph;

impl Graph {
    /// An arrow leads from a component to one that it depends on. There is no fence around it.
    pub fn mermaid(&self) -> String {
        let mut chart = "flowchart TD\n".to_owned();
        let mut ids = HashMap::new();
        for (id, component) in self.components.iter().enumerate() {
            let languages = component.languages.join(", ");
            let label =
                if languages.is_empty() { component.name.clone() } else { format!("{} ({languages})", component.name) };
            chart += &format!("  c{id}[\"{}\"]\n", mermaid_label(&label));
            ids.insert(component.name.as_str(), id);
        }
        for (user, used) in self.edges().filter_map(|(user, used)| ids.get(user).zip(ids.get(used))) {
            chart += &format!("  c{user} --> c{used}\n");
        }
        chart
    }
}

/// Whatever could be read as Mermaid, Markdown or HTML becomes an entity code.
pub fn mermaid_label(label: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || " -_./@,()+".contains(character);
    label
        .chars()
        .map(
            |character| if is_plain(character) { character.to_string() } else { format!("#{};", u32::from(character)) },
        )
        .collect()
}
