//! The component graph, drawn in rows: each component is above those that it uses.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use components::{Component, Graph};
use maud::{Markup, html};
use protocol::PlanStep;
use protocol::text::headline;
use schedule::Run;

use super::run_page::RunPage;

type Point = (usize, usize);

const MOST_DRAWN: usize = 40;
const IN_A_ROW: usize = 5;
/// The size of a box. `PITCH` is the distance from one box to the next.
const SIZE: Point = (136, 34);
const PITCH: Point = (152, 72);

/// The components that the steps name, or whose files they name or changed. Before there are steps, the route counts.
fn touched<'a>(run: &'a Run, graph: &'a Graph) -> BTreeSet<&'a str> {
    let planned = run.preparation.plan.iter().flat_map(|plan| &plan.steps).flat_map(PlanStep::leaves);
    let steps = planned
        .map(|step| (&step.component, &step.paths))
        .chain(run.steps.iter().map(|step| (&step.component, &step.paths)));
    let changed = run.steps.baton().into_iter().flat_map(|baton| &baton.state_synopsis.key_files);
    let owners = steps.clone().flat_map(|step| step.1).chain(changed).filter_map(|path| Some(&graph.of(path)?.name));
    let all: BTreeSet<&str> = steps.filter_map(|step| step.0.as_ref()).chain(owners).map(String::as_str).collect();
    if all.is_empty() { run.preparation.route.iter().map(String::as_str).collect() } else { all }
}

/// The corner of each box, and the size of the whole.
fn arrange<'a>(drawn: &[&'a Component]) -> (HashMap<&'a str, Point>, Point) {
    let mut depths = HashMap::<&str, usize>::new();
    let mut layers = BTreeMap::<usize, Vec<&str>>::new();
    for component in drawn {
        let depth =
            component.depends_on.iter().filter_map(|used| depths.get(used.as_str())).max().map_or(0, |depth| depth + 1);
        depths.insert(&component.name, depth);
        layers.entry(depth).or_default().push(&component.name);
    }
    let rows: Vec<&[&str]> = layers.values().rev().flat_map(|layer| layer.chunks(IN_A_ROW)).collect();
    let width = rows.iter().map(|row| row.len()).max().unwrap_or(1) * PITCH.0;
    let mut places = HashMap::new();
    for (y, row) in rows.iter().enumerate() {
        let margin = (width - row.len() * PITCH.0 + PITCH.0 - SIZE.0) / 2;
        places.extend(row.iter().enumerate().map(|(x, name)| (*name, (margin + x * PITCH.0, 2 + y * PITCH.1))));
    }
    (places, (width, rows.len().saturating_sub(1) * PITCH.1 + SIZE.1 + 4))
}

pub fn section(page: &RunPage<'_>) -> Markup {
    let run = &page.view.run;
    let graph = page.server.runs.graph(page.engine.root(), &run.spec.base.snapshot);
    let Some(graph) = graph.ok().filter(|graph| graph.components.len() > 1) else { return html! {} };
    let lit = touched(run, &graph);
    let is_lit = |component: &Component| lit.contains(component.name.as_str());
    let used: BTreeSet<&String> = graph
        .components
        .iter()
        .filter(|component| is_lit(component))
        .flat_map(|component| &component.depends_on)
        .collect();
    let is_near = |component: &Component| {
        used.contains(&component.name) || component.depends_on.iter().any(|name| lit.contains(name.as_str()))
    };
    let mut room = MOST_DRAWN.saturating_sub(lit.len());
    let mut has_room = || room.checked_sub(1).map(|less| room = less).is_some();
    let is_small = graph.components.len() <= MOST_DRAWN;
    let drawn: Vec<&Component> = graph
        .components
        .iter()
        .filter(|component| is_small || is_lit(component) || (is_near(component) && has_room()))
        .collect();
    let (places, (width, height)) = arrange(&drawn);
    let edges = drawn.iter().flat_map(|user| user.depends_on.iter().map(move |used| (*user, used.as_str())));
    let edges = edges.filter_map(|(user, used)| {
        let (x1, y1) = places.get(user.name.as_str())?;
        let (x2, y2) = places.get(used)?;
        let x1 = x1 + SIZE.0 / 2;
        let y1 = y1 + SIZE.1;
        let x2 = x2 + SIZE.0 / 2;
        let middle = y1.midpoint(*y2);
        Some((format!("M{x1} {y1}C{x1} {middle} {x2} {middle} {x2} {y2}"), is_lit(user) && lit.contains(used)))
    });
    let names = lit.iter().copied().collect::<Vec<_>>().join(", ");
    html! {
        h2 { "Components" small {
            "lit where the plan touches them; each is above what it uses"
            @if !is_small { "; " (drawn.len()) " of " (graph.components.len()) " are drawn" }
        } }
        .card.graph {
            svg role="img" aria-label={ "The component graph. Touched: " (names) } width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
                @for (path, is_lit) in edges { path.lit[is_lit] d=(path) {} }
                @for component in &drawn {
                    @let (x, y) = places[component.name.as_str()];
                    g.lit[is_lit(component)] {
                        title { (component.name) " in " (component.path) }
                        rect x=(x) y=(y) width=(SIZE.0) height=(SIZE.1) rx="8" {}
                        text x=(x + SIZE.0 / 2) y=(y + SIZE.1 / 2) { (headline(&component.name, 18)) }
                    }
                }
            }
        }
    }
}
