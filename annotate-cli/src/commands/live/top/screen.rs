//! What `top` draws, and what its keys do.

use std::ops::ControlFlow::{self, Break, Continue};

use annotate_trace::summary::SummaryRow;
use annotate_trace::text::for_terminal;
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Row, Table};
use unicode_width::UnicodeWidthStr;

use super::rows::{Rows, View};
use crate::commands::columns::Column;
use crate::present::{branches, time};

const KEYS: &str = "←→ sort   ↑↓ scroll   / filter   t tree   space pause   q quit";
/// Room for a time, such as `12.3 ms`, so that its column does not jump.
const TIME_WIDTH: usize = 7;
const LEAST_NAME_WIDTH: usize = 20;
const MOST_DOMAIN_WIDTH: usize = 16;
const MOST_NOTES: usize = 2;

pub(super) struct Screen {
    pid: u32,
    /// `None` until the process has answered.
    rows: Option<Rows>,
    view: View,
    pub(super) is_paused: bool,
    is_typing_filter: bool,
    /// How many rows lie above the first that is shown.
    scroll: usize,
    /// Those that were last drawn.
    columns: Vec<Column>,
    /// How many rows fit.
    page: usize,
}

impl Screen {
    pub(super) fn new(pid: u32, is_tree: bool) -> Self {
        Self {
            pid,
            rows: None,
            view: View {
                is_tree,
                sorted_by: Column::TOTAL,
                filter: String::new(),
            },
            is_paused: false,
            is_typing_filter: false,
            scroll: 0,
            columns: columns_for(&[], Column::TOTAL),
            page: 0,
        }
    }

    pub(super) fn update(&mut self, rows: Rows) {
        if !self.is_paused {
            self.rows = Some(rows);
        }
    }

    /// It breaks if the user quits.
    pub(super) fn press(&mut self, key: KeyEvent) -> ControlFlow<()> {
        let (view, columns) = (&mut self.view, &self.columns);
        let sorted_by = columns
            .iter()
            .position(|&it| it == view.sorted_by)
            .unwrap_or(0);
        let column_after = |steps: usize| columns[(sorted_by + steps) % columns.len()];
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => return Break(()),
            KeyCode::Char(letter) if self.is_typing_filter => view.filter.push(letter),
            KeyCode::Backspace if self.is_typing_filter => drop(view.filter.pop()),
            KeyCode::Enter => self.is_typing_filter = false,
            KeyCode::Esc => (self.is_typing_filter, view.filter) = (false, String::new()),
            KeyCode::Char('/') => self.is_typing_filter = true,
            KeyCode::Char('q') => return Break(()),
            KeyCode::Char('t') => view.is_tree = !view.is_tree,
            KeyCode::Char(' ') => self.is_paused = !self.is_paused,
            KeyCode::Left | KeyCode::Char('<') => view.sorted_by = column_after(columns.len() - 1),
            KeyCode::Right | KeyCode::Char('>') => view.sorted_by = column_after(1),
            KeyCode::Up => self.scroll = self.scroll.saturating_sub(1),
            KeyCode::Down => self.scroll = self.scroll.saturating_add(1),
            KeyCode::PageUp => self.scroll = self.scroll.saturating_sub(self.page),
            KeyCode::PageDown => self.scroll = self.scroll.saturating_add(self.page),
            KeyCode::Home => self.scroll = 0,
            KeyCode::End => self.scroll = usize::MAX,
            _ => {}
        }
        Continue(())
    }

    pub(super) fn draw(&mut self, frame: &mut Frame<'_>) {
        let notes = self
            .rows
            .iter()
            .flat_map(|rows| &rows.notes)
            .take(MOST_NOTES);
        let notes = Vec::from_iter(notes.map(|note| Line::from(for_terminal(note)).yellow()));
        let heights = [
            Constraint::Length(2),
            Constraint::Fill(1),
            Constraint::Length(notes.len() as u16),
            Constraint::Length(1),
        ];
        let [title, table, for_notes, keys] = Layout::vertical(heights).areas(frame.area());
        frame.render_widget(Line::from(for_terminal(&self.title())).bold(), title);
        self.draw_table(frame, table);
        frame.render_widget(ratatui::text::Text::from(notes), for_notes);
        let filter = for_terminal(&self.view.filter);
        let help = match self.is_typing_filter {
            true => Line::from(format!("filter: {filter}▏  Enter keeps it, Esc clears it")),
            false => Line::from(KEYS).dim(),
        };
        frame.render_widget(help, keys);
    }

    fn title(&self) -> String {
        let Some(rows) = &self.rows else {
            return format!("Waiting for process {} to make an annotated call", self.pid);
        };
        let mut title = format!("{}: the last {}", rows.process, time(rows.length));
        title += &format!(", by {}", self.view.sorted_by.heading());
        if !self.view.filter.is_empty() {
            title += &format!(", with \"{}\"", self.view.filter);
        }
        title + if self.is_paused { " (paused)" } else { "" }
    }

    fn draw_table(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let Some(rows) = self.rows.as_ref().map(|rows| rows.arranged(&self.view)) else {
            return;
        };
        self.page = usize::from(area.height.saturating_sub(1));
        self.scroll = self.scroll.min(rows.len().saturating_sub(self.page));
        let branches = branches(&Vec::from_iter(rows.iter().map(|&(depth, _)| depth)));
        let (sorted_by, all) = (
            self.view.sorted_by,
            Vec::from_iter(rows.iter().map(|it| it.1)),
        );
        self.columns = columns_for(&all, sorted_by);
        let spacing = if area.width >= 100 { 2 } else { 1 };
        let columns = fitting(&self.columns, &all, sorted_by, area.width.into(), spacing);

        let shown = all.iter().zip(branches).skip(self.scroll).take(self.page);
        let body = shown.map(|(row, branch)| {
            Row::new(columns.iter().map(|&(column, _)| match column {
                Column::Name => aligned(column, branch.clone() + &column.text(row)),
                _ => aligned(column, column.text(row)),
            }))
        });
        let heading = Row::new(columns.iter().map(|&(column, _)| {
            let line = aligned(column, column.heading().to_owned());
            if column == sorted_by {
                line.reversed()
            } else {
                line
            }
        }));
        let widths = columns.iter().map(|&(column, width)| match column {
            Column::Name => Constraint::Fill(1),
            _ => Constraint::Length(width as u16),
        });
        let table = Table::new(body, widths).column_spacing(spacing as u16);
        frame.render_widget(table.header(heading.bold()), area);
    }
}

/// The name comes first, for the tree's sake. The sign of a bound says enough of unfinished calls.
fn columns_for(rows: &[&SummaryRow], sorted_by: Column) -> Vec<Column> {
    let mut columns = Column::telling(rows, sorted_by);
    columns.retain(|&it| it != Column::Unfinished);
    columns.swap(0, 1);
    columns
}

/// The columns with their widths. Where measures leave the names no room, the least telling give way.
fn fitting(
    columns: &[Column],
    rows: &[&SummaryRow],
    sorted_by: Column,
    room: usize,
    spacing: usize,
) -> Vec<(Column, usize)> {
    const SPARED_FIRST: [&str; 5] = ["p50", "self cpu", "bytes", "max", "mean"];
    let mut columns = Vec::from_iter(columns.iter().map(|&column| {
        let widths = rows.iter().map(|row| column.text(row).width());
        let widest = || widths.fold(column.heading().len(), usize::max);
        match column {
            Column::Name => (column, LEAST_NAME_WIDTH),
            Column::Domain => (column, widest().min(MOST_DOMAIN_WIDTH)),
            Column::Time(_) => (column, widest().max(TIME_WIDTH)),
            _ => (column, widest()),
        }
    }));
    let has_measures = columns.iter().any(|it| matches!(it.0, Column::Measure(_)));
    for spared in SPARED_FIRST {
        if has_measures && columns.iter().map(|it| it.1 + spacing).sum::<usize>() > room {
            columns.retain(|&(it, _)| it == sorted_by || it.heading() != spared);
        }
    }
    columns
}

/// Text goes to the left, and numbers to the right.
fn aligned(column: Column, cell: String) -> Line<'static> {
    match column {
        Column::Name | Column::Domain => Line::from(cell),
        _ => Line::from(cell).right_aligned(),
    }
}
