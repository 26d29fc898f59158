//! The value and the policy over two coordinates.

use plotters::prelude::RGBColor;

use super::canvas::{Canvas, Panel};
use super::scale::{Scale, extent};
use super::subject::{Readings, grid_of, value_label};
use super::{Figure, Subject};
use crate::error::Result;
use crate::quantize::Axis;

const SIDE: f64 = 250.0;
/// Cells are merged until a tile is at least this share of the side.
const LEAST_TILE: f64 = 1.0 / 160.0;
const SHADES: usize = 64;
/// How far a tile runs under the next, so that no viewer shows a seam.
const OVERLAP: f64 = 0.6;
const BAR_GAP: f64 = 10.0;
const BAR_WIDTH: f64 = 12.0;

/// Stops of the viridis colour map, whose lightness rises evenly.
const VALUE_COLOURS: &[[u8; 3]] =
    &[[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const ACTION_COLOURS: &[[u8; 3]] =
    &[[24, 78, 140], [110, 170, 210], [238, 232, 220], [240, 150, 90], [165, 45, 20]];

/// Draws the value beside the policy, for a plan or a table on two axes. The first runs across, and the
/// second up.
///
/// Each cell has the colour of its representative; cells too small to see are merged. The
/// [labels](Figure::labels) are the two coordinates, the value and the action.
///
/// ```
/// use quantized_mdp::{plot, prelude::*};
///
/// let kernel = AdditiveNoise::gaussian(|[x, v]: [f64; 2], u: f64| [x + 0.5 * v, v + u], [0.2, 0.2])?;
/// let mdp = Problem::new(kernel, |[x, _]: [f64; 2], _: f64| x * x, [-0.5, 0.5], Objective::Discounted(0.8))?;
/// let plan = Planner::new(&mdp).solve(&UniformQuantizer::new([-2.0; 2], [2.0; 2], [8, 8])?)?;
/// let figure = plot::heat_maps(&plan)?.labels(["position", "speed", "cost to go", "push"]);
/// assert!(figure.to_string().contains("speed"));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
///
/// # Errors
/// If the quantizer is not a grid with two axes, no state has a value, or the model is not finite in the box.
pub fn heat_maps(subject: &impl Subject) -> Result<Figure<4>> {
    let grid = grid_of(subject, 2)?;
    let (columns, rows) = (Strips::of(&grid.axes()[0]), Strips::of(&grid.axes()[1]));
    let points: Vec<[f64; 2]> =
        rows.points.iter().flat_map(|&y| columns.points.iter().map(move |&x| [x, y])).collect();
    let readings = Readings::new(subject, &grid, &points)?;
    let actions = HeatMap {
        scale: readings.action_scale(0.0),
        shades: readings.names.as_ref().map_or(SHADES, |names| names.len().max(1)),
        colours: ACTION_COLOURS,
        heights: readings.actions,
    };
    let scale = Scale::linear(extent(readings.values.iter().flatten().copied()), 0.0);
    let values = HeatMap { scale, shades: SHADES, colours: VALUE_COLOURS, heights: readings.values };

    let margin = Panel::margin(&rows.scale);
    let width = |map: &HeatMap| margin + SIDE + BAR_GAP + BAR_WIDTH + Panel::margin(&map.scale);
    let (second, size) = (width(&values), [width(&values) + width(&actions), SIDE + 60.0]);
    let labels = ["first coordinate", "second coordinate", value_label(subject), "action"];
    Ok(Figure::new(size, labels, move |canvas, [across, up, value, action]| {
        for (map, left, label) in [(&values, margin, value), (&actions, second + margin, action)] {
            let panel =
                Panel { left, top: 14.0, width: SIDE, height: SIDE, x: &columns.scale, y: &rows.scale };
            map.tiles(canvas, &panel, &columns.edges, &rows.edges);
            panel.frame(canvas);
            panel.x_axis(canvas, Some(across));
            panel.y_axis(canvas, up, margin);
            map.colour_bar(canvas, &panel, label);
        }
    }))
}

/// The rows or the columns of tiles along one axis.
struct Strips {
    edges: Vec<f64>,
    /// The point that gives each strip its colour.
    points: Vec<f64>,
    scale: Scale,
}

impl Strips {
    fn of(axis: &Axis) -> Self {
        let (cells, least) = (axis.cell_count(), LEAST_TILE * axis.high() - LEAST_TILE * axis.low());
        let (mut edges, mut points, mut first) = (vec![axis.low()], Vec::new(), 0);
        for end in 1..=cells {
            if end == cells || axis.edge(end) - axis.edge(first) >= least {
                edges.push(axis.edge(end));
                points.push(axis.representative(first.midpoint(end - 1)));
                first = end;
            }
        }
        let last = points.len();
        if axis.is_discrete() {
            // The end values lie on the faces, so their strips are mirrored outwards to match the others.
            let [below, above] = match cells {
                1 => [0.5 * axis.low().abs().max(1.0); 2],
                _ => [edges[1] - edges[0], edges[last] - edges[last - 1]],
            };
            (edges[0], edges[last]) = (edges[0] - below, edges[last] + above);
        }
        Self { scale: Scale::linear([edges[0], edges[last]], 0.0).suited_to(axis), edges, points }
    }
}

/// One quantity over the tiles, row by row from the bottom.
struct HeatMap {
    heights: Vec<Option<f64>>,
    scale: Scale,
    shades: usize,
    colours: &'static [[u8; 3]],
}

impl HeatMap {
    fn tiles(&self, canvas: &Canvas<'_>, panel: &Panel<'_>, columns: &[f64], rows: &[f64]) {
        let shade =
            |height: f64| ((self.scale.share(height) * self.shades as f64) as usize).min(self.shades - 1);
        for (heights, row) in self.heights.chunks(columns.len() - 1).zip(rows.windows(2)) {
            let shades: Vec<Option<usize>> = heights.iter().map(|height| height.map(shade)).collect();
            let mut column = 0;
            for run in shades.chunk_by(|a, b| a == b) {
                let [left, bottom] = panel.place(columns[column], row[0]);
                column += run.len();
                let [right, top] = panel.place(columns[column], row[1]);
                if let Some(shade) = run[0] {
                    let corner = [left, (top - OVERLAP).max(panel.top)];
                    canvas.rectangle(
                        corner,
                        [(right + OVERLAP).min(panel.right()), bottom],
                        self.colour(shade),
                    );
                }
            }
        }
    }

    fn colour_bar(&self, canvas: &Canvas<'_>, beside: &Panel<'_>, label: &str) {
        let bar = Panel { left: beside.right() + BAR_GAP, width: BAR_WIDTH, y: &self.scale, ..*beside };
        for shade in 0..self.shades {
            let bottom = bar.bottom() - bar.height * shade as f64 / self.shades as f64;
            canvas.rectangle([bar.left, bar.top], [bar.right(), bottom], self.colour(shade));
        }
        bar.frame(canvas);
        bar.y_axis(canvas, label, -Panel::margin(&self.scale));
    }

    fn colour(&self, shade: usize) -> RGBColor {
        let position = (self.colours.len() - 1) as f64 * shade as f64 / (self.shades - 1).max(1) as f64;
        let (below, above) =
            (self.colours[position.floor() as usize], self.colours[position.ceil() as usize]);
        let mix = |channel: usize| {
            let (below, above) = (f64::from(below[channel]), f64::from(above[channel]));
            (below + position.fract() * (above - below)).round() as u8
        };
        RGBColor(mix(0), mix(1), mix(2))
    }
}
