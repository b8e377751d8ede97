//! What all pages share. Each is one file that loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use smpi_mpi_core::time::Span;

use crate::text::{document, grouped, size};

pub fn page(title: &str, body: Markup) -> String {
    document(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (body)
                script { (PreEscaped(include_str!("sort.js"))) (PreEscaped(include_str!("zoom.js"))) }
            }
        }
    })
}

pub fn warnings(warnings: &[String]) -> Markup {
    html! { @for warning in warnings { p.failure { "Warning: " (warning) "." } } }
}

/// A table whose headings sort it. The first `texts` columns hold words, and the others numbers.
pub fn sortable(id: &str, headings: &[&str], texts: usize, rows: Markup) -> Markup {
    html! {
        .scrolls { table.sortable id=(id) {
            thead { tr { @for (column, heading) in headings.iter().enumerate() {
                th.number[column >= texts] { button { (heading) } }
            } } }
            tbody { (rows) }
        } }
    }
}

/// A cell that sorts by its value.
pub fn number(value: f64, text: &str) -> Markup {
    html! { td.number data-value=(value) { (text) } }
}

pub fn count(count: u64) -> Markup {
    number(count as f64, &grouped(count))
}

pub fn bytes(bytes: u64) -> Markup {
    number(bytes as f64, &size(bytes))
}

pub fn time(span: Span) -> Markup {
    number(span.0 as f64, &span.to_string())
}
