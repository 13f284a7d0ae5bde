//! Charts as inline SVG. They hold numbers only; names go into the page around them.

use maud::{Markup, PreEscaped};
use plotters::prelude::*;

pub(super) type Colour = RGBColor;

pub(super) const GREY: Colour = RGBColor(82, 96, 109);
/// Okabe and Ito's colours, which stay apart for most kinds of colour blindness, and a few more.
const PALETTE: [Colour; 12] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(51, 34, 136),
    RGBColor(153, 153, 51),
    RGBColor(136, 34, 85),
    RGBColor(17, 119, 51),
    RGBColor(221, 204, 119),
    RGBColor(120, 120, 120),
];
const SIZE: (u32, u32) = (400, 220);

pub(super) fn colour(index: usize) -> Colour {
    PALETTE[index % PALETTE.len()]
}

pub(super) fn css(RGBColor(red, green, blue): Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Area,
    Line,
    Dashes,
}

pub(super) struct Series(pub(super) Mark, pub(super) Colour, pub(super) Vec<(f64, f64)>);

/// An axis from zero.
#[derive(Clone, Copy)]
pub(super) enum Axis {
    Seconds,
    /// Up to 100.
    Percent(&'static str),
    Count(&'static str),
}

impl Axis {
    /// What values are divided by, the end of the axis after that, and its title.
    fn scale(self, largest: f64) -> (f64, f64, &'static str) {
        match self {
            Self::Seconds => {
                let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
                let (unit, name) =
                    units.into_iter().find(|it| largest >= 3.0 * it.0).unwrap_or((1.0, "seconds"));
                (unit, largest.max(1.0) / unit, name)
            }
            Self::Percent(title) => (1.0, largest.max(100.0), title),
            Self::Count(title) => (1.0, largest.max(1.0) * 1.05, title),
        }
    }
}

pub(super) fn draw(x: Axis, y: Axis, series: &[Series]) -> Markup {
    let mut svg = String::new();
    paint(&mut svg, x, y, series).expect("a string can be written to");
    PreEscaped(svg.replace(" xmlns=\"http://www.w3.org/2000/svg\"", " role=\"img\""))
}

fn paint(
    svg: &mut String,
    x: Axis,
    y: Axis,
    series: &[Series],
) -> Result<(), Box<dyn std::error::Error>> {
    let points = || series.iter().flat_map(|series| &series.2);
    let (x_unit, x_end, x_title) = x.scale(points().map(|it| it.0).fold(0.0, f64::max));
    let (y_unit, y_end, y_title) = y.scale(points().map(|it| it.1).fold(0.0, f64::max));
    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut builder = ChartBuilder::on(&area);
    builder.margin(8).margin_right(14).x_label_area_size(36).y_label_area_size(50);
    let mut chart = builder.build_cartesian_2d(0.0..x_end, 0.0..y_end)?;
    let font = ("sans-serif", 14).into_font().color(&GREY);
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(228, 231, 235))
        .axis_style(RGBColor(154, 165, 177))
        .label_style(font.clone())
        .axis_desc_style(font)
        .x_labels(8)
        .y_labels(6)
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .x_desc(x_title)
        .y_desc(y_title)
        .draw()?;
    for Series(mark, colour, points) in series {
        let points = points.iter().map(|&(x, y)| (x / x_unit, (y / y_unit).max(0.0)));
        match mark {
            Mark::Area => chart
                .draw_series(AreaSeries::new(points, 0.0, colour.mix(0.3)).border_style(colour))?,
            Mark::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?,
            Mark::Dashes => {
                chart.draw_series(DashedLineSeries::new(points, 6, 4, colour.stroke_width(2)))?
            }
        };
    }
    Ok(area.present()?)
}

fn tick(value: &f64) -> String {
    let (unit, suffix) =
        [(1e6, "M"), (1e3, "k")].into_iter().find(|it| *value >= it.0).unwrap_or((1.0, ""));
    format!("{}{suffix}", (value / unit * 100.0).round() / 100.0)
}
