//! What `top` draws, and what its keys do.

use std::ops::ControlFlow::{self, Break, Continue};

use annotate_trace::text::for_terminal;
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Row, Table};
use unicode_width::UnicodeWidthStr;

use super::rows::{CALLS, COLUMNS, FIRST_TIME, Rows, View};
use crate::present::{branches, time};

const KEYS: &str = "←→ sort   ↑↓ scroll   / filter   t tree   space pause   q quit";
/// Room for a time, such as `12.3 ms`, without the sign of a bound.
const TIME_WIDTH: u16 = 7;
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
                sorted_by: FIRST_TIME,
                filter: String::new(),
            },
            is_paused: false,
            is_typing_filter: false,
            scroll: 0,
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
        let (view, columns) = (&mut self.view, COLUMNS.len());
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
            KeyCode::Left | KeyCode::Char('<') => {
                view.sorted_by = (view.sorted_by + columns - 1) % columns
            }
            KeyCode::Right | KeyCode::Char('>') => view.sorted_by = (view.sorted_by + 1) % columns,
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
        title += &format!(", by {}", COLUMNS[self.view.sorted_by]);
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
        let shown = rows.iter().zip(branches).skip(self.scroll).take(self.page);
        let body = shown.map(|((_, row), branch)| {
            let name = branch + &for_terminal(&row.name);
            let texts = [name, for_terminal(&row.domain), row.calls.to_string()];
            Row::new(aligned(
                texts
                    .into_iter()
                    .chain(row.lengths().map(|it| it.to_string())),
            ))
        });
        let headings = aligned(COLUMNS.map(str::to_owned)).enumerate();
        let heading = Row::new(headings.map(|(at, line)| match at == self.view.sorted_by {
            true => line.reversed(),
            false => line,
        }));

        let domains = rows
            .iter()
            .map(|(_, row)| row.domain.width().min(MOST_DOMAIN_WIDTH));
        let calls = rows.iter().map(|(_, row)| row.calls.to_string().len());
        let widths = [
            Constraint::Fill(1),
            Constraint::Length(domains.fold(COLUMNS[1].len(), usize::max) as u16),
            Constraint::Length(calls.fold(COLUMNS[CALLS].len(), usize::max) as u16),
        ];
        let has_bound = |at: usize| rows.iter().any(|(_, row)| row.lengths()[at].is_bound);
        let times = (0..COLUMNS.len() - FIRST_TIME)
            .map(|at| Constraint::Length(TIME_WIDTH + 2 * u16::from(has_bound(at))));
        let spacing = if area.width >= 100 { 2 } else { 1 };
        let table = Table::new(body, widths.into_iter().chain(times)).column_spacing(spacing);
        frame.render_widget(table.header(heading.bold()), area);
    }
}

/// Text goes to the left, and numbers to the right.
fn aligned(cells: impl IntoIterator<Item = String>) -> impl Iterator<Item = Line<'static>> {
    cells
        .into_iter()
        .enumerate()
        .map(|(at, cell)| match at < CALLS {
            true => Line::from(cell),
            false => Line::from(cell).right_aligned(),
        })
}
