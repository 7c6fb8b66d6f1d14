//! The page's plots, drawn by `plotters`. Its style sheet gives black the colour of the text.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use serde::Serialize;

use crate::present::{amount, time};

const SIZE: (u32, u32) = (420, 170);
const USUAL: RGBColor = RGBColor(59, 130, 246);
const WORST: RGBColor = RGBColor(234, 88, 12);
const FONT: (&str, u32) = ("sans-serif", 14);
const BARS: usize = 40;
const MOST_HEAT_ROWS: usize = 40;

/// SVG with none of the user's text.
#[derive(Serialize)]
pub(crate) struct Plot(String);

/// The middle of an interval in nanoseconds, and the usual and the largest value in it.
pub(crate) type Point = (f64, f64, f64);

fn plot(
    size: (u32, u32),
    draw: impl FnOnce(ChartBuilder<'_, '_, SVGBackend<'_>>) -> Result<()>,
) -> Result<Plot> {
    let mut svg = String::new();
    let area: DrawingArea<_, Shift> = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    let mut chart = ChartBuilder::on(&area);
    chart
        .margin(8)
        .margin_right(28)
        .x_label_area_size(22)
        .y_label_area_size(56);
    draw(chart)?;
    area.present()?;
    drop(area);
    Ok(Plot(svg))
}

/// Without the zeros that an axis's round numbers would have.
fn short_time(nanos: f64) -> String {
    let text = time(nanos.round() as u64);
    match text.split_once(' ') {
        Some((number, unit)) if number.contains('.') => format!(
            "{} {unit}",
            number.trim_end_matches('0').trim_end_matches('.')
        ),
        _ => text,
    }
}

/// `lengths` has each in nanoseconds, with its number of calls. Both axes are logarithmic, so that one slow call shows.
pub(crate) fn distribution(lengths: &[(u64, u64)]) -> Result<Plot> {
    let logs = || lengths.iter().map(|it| (it.0.max(1) as f64).log10());
    let (low, high) = (
        logs().fold(f64::MAX, f64::min) - 0.02,
        logs().fold(0.0, f64::max) + 0.02,
    );
    let (mut bars, width) = ([0.0_f64; BARS], (high - low) / BARS as f64);
    for (log, (_, calls)) in logs().zip(lengths) {
        bars[(((log - low) / width) as usize).min(BARS - 1)] += *calls as f64;
    }
    let tallest = bars.into_iter().fold(10.0, f64::max);
    plot(SIZE, |mut chart| {
        let mut chart = chart.build_cartesian_2d(low..high, (0.5..tallest).log_scale())?;
        (chart
            .configure_mesh()
            .disable_mesh()
            .label_style(FONT)
            .x_labels(5)
            .y_labels(4))
        .x_label_formatter(&|log| short_time(10_f64.powf(*log)))
        .y_label_formatter(&|calls| {
            if *calls < 1.0 {
                String::new()
            } else {
                amount(*calls)
            }
        })
        .draw()?;
        let bars = (0..).zip(bars).filter(|it| it.1 > 0.0).map(|(at, calls)| {
            let from = low + f64::from(at) * width;
            Rectangle::new([(from, 0.5), (from + 0.88 * width, calls)], USUAL.filled())
        });
        chart.draw_series(bars)?;
        Ok(())
    })
}

pub(crate) fn course_of_times(points: &[Point], length: u64) -> Result<Plot> {
    course(points, length, short_time)
}

pub(crate) fn course_of_counter(points: &[Point], length: u64) -> Result<Plot> {
    course(points, length, amount)
}

fn course(points: &[Point], length: u64, label: fn(f64) -> String) -> Result<Plot> {
    // The library cannot divide a wider axis, or a narrower one.
    let bounded = |value: f64| value.clamp(-1e100, 1e100);
    let low = points.iter().map(|it| bounded(it.1)).fold(0.0, f64::min);
    let high = points
        .iter()
        .map(|it| bounded(it.2))
        .fold(low + 1e-100, f64::max)
        .max(0.0);
    plot(SIZE, |mut chart| {
        let end = points
            .iter()
            .map(|it| it.0)
            .fold(length.max(1) as f64, f64::max);
        let mut chart = chart.build_cartesian_2d(0.0..end, low..1.05 * high)?;
        (chart
            .configure_mesh()
            .disable_mesh()
            .label_style(FONT)
            .x_labels(5)
            .y_labels(4))
        .x_label_formatter(&|nanos| short_time(*nanos))
        .y_label_formatter(&|value| label(*value))
        .draw()?;
        chart.draw_series(
            points
                .iter()
                .map(|it| Circle::new((it.0, bounded(it.2)), 2, WORST.filled())),
        )?;
        chart.draw_series(LineSeries::new(
            points.iter().map(|it| (it.0, bounded(it.1))),
            USUAL.stroke_width(2),
        ))?;
        Ok(())
    })
}

/// A row for each of `peers`, which have a number and a time for each column. Of many, neighbours share
/// a row that has their longest time. Also returns the time of the strongest colour.
pub(crate) fn heat_map(peers: &[(u64, Vec<f64>)], per_column: u64) -> Result<(Plot, u64)> {
    let rows = Vec::from_iter(peers.chunks(peers.len().div_ceil(MOST_HEAT_ROWS).max(1)));
    let columns = peers.iter().map(|it| it.1.len()).max().unwrap_or(0);
    let cell = |row: usize, column: usize| {
        rows[row]
            .iter()
            .filter_map(|it| it.1.get(column).copied())
            .reduce(f64::max)
    };
    let cells = (0..rows.len())
        .flat_map(|row| (0..columns).filter_map(move |it| Some((row, it, cell(row, it)?))));
    // A first call's set-up would make all the rest pale.
    let strongest = cells
        .clone()
        .filter(|it| it.1 > 0 || columns == 1)
        .map(|it| it.2)
        .fold(1.0, f64::max);
    let height = 40 + (22 * rows.len() as u32).min(360);
    let plot = plot((2 * SIZE.0, height), |mut chart| {
        let calls = (columns as u64 * per_column) as f64;
        let mut chart = chart.build_cartesian_2d(0.0..calls, rows.len() as f64 - 0.5..-0.5)?;
        let whole = |value: f64| (value.fract() == 0.0).then_some(value as usize);
        (chart
            .configure_mesh()
            .disable_mesh()
            .label_style(FONT)
            .x_labels(10)
            .y_labels(rows.len().min(16)))
        .x_label_formatter(&|call| whole(*call).map(|it| it.to_string()).unwrap_or_default())
        .y_label_formatter(&|row| {
            whole(*row)
                .and_then(|it| rows.get(it))
                .map(|it| it[0].0.to_string())
                .unwrap_or_default()
        })
        .draw()?;
        chart.draw_series(cells.map(|(row, column, nanos)| {
            let (x, y, width) = (
                (column as u64 * per_column) as f64,
                row as f64,
                per_column as f64,
            );
            let strength = (4.0 + 96.0 * (nanos / strongest).min(1.0)).round() / 100.0;
            Rectangle::new(
                [(x, y - 0.46), (x + 0.94 * width, y + 0.46)],
                WORST.mix(strength).filled(),
            )
        }))?;
        Ok(())
    })?;
    Ok((plot, strongest as u64))
}
