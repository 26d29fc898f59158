//! A finished picture.

use std::path::Path;
use std::{fmt, fs, io};

use super::canvas::{Anchor, Canvas};

const TITLE_HEIGHT: f64 = 24.0;

type Painter<const LABELS: usize> = dyn Fn(&Canvas<'_>, &[String; LABELS]) + Send + Sync;

/// A picture with this many labels. It displays as its SVG text.
///
/// ```
/// use quantized_mdp::plot::error_curves;
///
/// let figure = error_curves([("planner", [(10.0, 0.1), (100.0, 0.001)])])?.labels(["cells", "error in €"]);
/// assert!(figure.to_string().contains("error in €"));
/// # Ok::<(), quantized_mdp::Error>(())
/// ```
pub struct Figure<const LABELS: usize> {
    size: [f64; 2],
    title: Option<String>,
    labels: [String; LABELS],
    paint: Box<Painter<LABELS>>,
}

impl<const LABELS: usize> Figure<LABELS> {
    pub(super) fn new(
        size: [f64; 2],
        labels: [&str; LABELS],
        paint: impl Fn(&Canvas<'_>, &[String; LABELS]) + Send + Sync + 'static,
    ) -> Self {
        Self { size, title: None, labels: labels.map(String::from), paint: Box::new(paint) }
    }

    /// Names the axes and colour bars, in the order that the function which made the figure gives.
    #[must_use]
    pub fn labels(self, labels: [&str; LABELS]) -> Self {
        Self { labels: labels.map(String::from), ..self }
    }

    /// Puts a title above the picture.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Writes the SVG to a file.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        fs::write(path, self.to_string())
    }
}

impl<const LABELS: usize> fmt::Display for Figure<LABELS> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headroom = self.title.as_ref().map_or(0.0, |_| TITLE_HEIGHT);
        formatter.write_str(&Canvas::render(self.size, headroom, |canvas| {
            if let Some(title) = &self.title {
                canvas.text(title, [self.size[0] / 2.0, -TITLE_HEIGHT / 3.0], Anchor::Title);
            }
            (self.paint)(canvas, &self.labels);
        }))
    }
}

impl<const LABELS: usize> fmt::Debug for Figure<LABELS> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Figure");
        fields.field("title", &self.title).field("labels", &self.labels).finish_non_exhaustive()
    }
}
