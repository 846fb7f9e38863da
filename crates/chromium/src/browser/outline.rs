//! A page's accessibility tree as text: a line for each block, and a reference for each element that takes input.

use std::collections::HashMap;

use research::text::{clean, line};
use serde_json::Value;

use super::{items, text};

const CONTROLS: &str = "button link textbox searchbox combobox listbox checkbox radio switch slider spinbutton tab \
                        menuitem menuitemcheckbox menuitemradio treeitem DisclosureTriangle";
const STATES: [&str; 6] = ["checked", "pressed", "expanded", "selected", "disabled", "invalid"];
const INLINE: &str = "strong emphasis code mark time subscript superscript insertion deletion ListMarker";

enum Visit<'a> {
    Node(&'a Value),
    Close(&'static str),
}

fn is_among(roles: &str, role: &str) -> bool {
    roles.split(' ').any(|listed| listed == role)
}

pub(super) fn of(nodes: &[Value]) -> String {
    let mut unseen: HashMap<&str, &Value> = nodes.iter().map(|node| (text(&node["nodeId"]), node)).collect();
    let mut stack = Vec::from_iter(nodes.first().map(Visit::Node));
    let mut page = String::new();
    while let Some(visit) = stack.pop() {
        let node = match visit {
            Visit::Node(node) => node,
            Visit::Close(end) => {
                page += end;
                continue;
            }
        };
        let role = text(&node["role"]["value"]);
        let name = text(&node["name"]["value"]);
        let holds_text =
            unseen.get(text(&node["childIds"][0])).is_some_and(|child| child["role"]["value"] == "StaticText");
        let (start, end) = match role {
            _ if node["ignored"] == true => (String::new(), Some("")),
            "StaticText" => (name.to_owned(), None),
            "RootWebArea" if !name.is_empty() => (format!("Title: {name}\n"), Some("")),
            "heading" => ("\n# ".into(), Some("\n")),
            "listitem" => ("\n- ".into(), Some("\n")),
            "cell" | "columnheader" | "rowheader" | "LayoutTableCell" => (String::new(), Some(" | ")),
            "image" if !name.is_empty() => (format!(" (image: {name}) "), None),
            "Iframe" => ("\n(a frame, which is not read)\n".into(), None),
            "ListMarker" => (String::new(), None),
            "option" => (format!(" {} ", control(node, role, name)), None),
            "combobox" | "listbox" => (format!("\n{} ", control(node, role, name)), Some("\n")),
            _ if is_among(CONTROLS, role) => (format!(" {} ", control(node, role, name)), None),
            // A page can make a button of any element.
            "generic" if holds_text || property(node, "focusable") == Some(&Value::Bool(true)) => {
                (format!("\n[{}] ", node["backendDOMNodeId"]), Some("\n"))
            }
            _ if is_among(INLINE, role) => (String::new(), Some("")),
            _ => ("\n".into(), Some("\n")),
        };
        page += &start;
        if let Some(end) = end {
            stack.push(Visit::Close(end));
            stack.extend(
                items(&node["childIds"]).iter().rev().filter_map(|id| unseen.remove(text(id))).map(Visit::Node),
            );
        }
    }
    let page = clean(&page);
    page.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn property<'a>(node: &'a Value, name: &str) -> Option<&'a Value> {
    items(&node["properties"])
        .iter()
        .find(|property| property["name"] == name)
        .map(|property| &property["value"]["value"])
}

fn control(node: &Value, role: &str, name: &str) -> String {
    let value = match &node["value"]["value"] {
        Value::Null => String::new(),
        Value::String(value) if value.is_empty() => String::new(),
        Value::String(value) => format!(" = \"{}\"", line(value, 300)),
        number => format!(" = {number}"),
    };
    let holds = |state: &&str| property(node, state).is_some_and(|value| *value == true || *value == "true");
    let states = STATES.into_iter().filter(holds).fold(String::new(), |all, state| all + ", " + state);
    format!("[{} {role} \"{}\"{value}{states}]", node["backendDOMNodeId"], line(name, 200))
}
