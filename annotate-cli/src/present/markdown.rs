//! GitHub's Markdown, in which the user's text can make no link, image, mention or markup.

use super::ZERO_WIDTH_SPACE;
use super::table::{Align, Table};

pub(super) fn line(lead: &str, rest: &str) -> String {
    match lead.trim() {
        "" => escaped(rest.trim()) + "\n",
        lead => format!("**{}**{}\n", escaped(lead), escaped(rest.trim_end())),
    }
}

pub(super) fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = table
        .aligns
        .iter()
        .map(|it| if *it == Align::Left { ":--" } else { "--:" });
    let mut text = row(table.headings().iter().map(|it| escaped(it)).collect())
        + &row(rule.map(str::to_owned).collect());
    for cells in table.body() {
        let cells = cells
            .iter()
            .zip(&table.aligns)
            .map(|(cell, align)| match align {
                Align::Left if !cell.trim().is_empty() => code(cell),
                _ => escaped(cell),
            });
        text += &row(cells.collect());
    }
    text + &table
        .rest()
        .map(|it| format!("\n{it}\n"))
        .unwrap_or_default()
}

fn escaped(text: &str) -> String {
    let mut out = String::new();
    let mut characters = text.chars().peekable();
    // Whether the line could still turn out to be an item of a list.
    let mut is_at_start = true;
    while let Some(character) = characters.next() {
        let is_in_word = characters.peek().is_some_and(|it| !it.is_whitespace());
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => {
                out.extend(['\\', character])
            }
            '+' | '-' | '.' | ')' | '#' | '=' if is_at_start && !is_in_word => {
                out.extend(['\\', character])
            }
            // GitHub finds these after it has taken out the backslashes.
            '@' | '#' | ':' if is_in_word => out.extend([character, ZERO_WIDTH_SPACE]),
            '.' if out.to_ascii_lowercase().ends_with("www") => {
                out.extend([ZERO_WIDTH_SPACE, character])
            }
            _ => out.push(character),
        }
        is_at_start &= character.is_ascii_digit() || character == '-';
    }
    out
}

/// A code span also keeps the blanks of a tree's branches.
fn code(text: &str) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    // Readers differ on a backslash before an escaped bar.
    let text = text
        .replace("\\|", &format!("\\{ZERO_WIDTH_SPACE}|"))
        .replace('|', "\\|");
    let blank = if longest > 0 || text.starts_with(' ') {
        " "
    } else {
        ""
    };
    format!("{fence}{blank}{text}{blank}{fence}")
}
