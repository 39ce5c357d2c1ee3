//! Source code as styled lines that are safe to show.

use ratatui::text::{Line, Span};

use super::theme;
use crate::compiler::lang::notation;
use crate::ui::report::escape;

/// The name of `file` tells the language.
pub fn lines(file: &str, source: &str) -> Vec<Line<'static>> {
    // Escaping comes first, so that the parser's offsets are into the text that is shown.
    let text: String = escape::lines(source).map(|line| line + "\n").collect();
    let mut styles = vec![theme::PLAIN; text.len()];
    for (bytes, highlight) in notation::of_file(file).highlight(file, &text) {
        styles[bytes].fill(theme::syntax(highlight));
    }
    let mut offset = 0;
    let styled = |line: &str| {
        let runs = styles[offset..offset + line.len()].chunk_by(|a, b| a == b);
        let spans = runs.map(|run| {
            let start = offset;
            offset += run.len();
            Span::styled(text[start..offset].to_owned(), run[0])
        });
        let line = spans.collect();
        offset += 1;
        line
    };
    text.lines().map(styled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::lang::notation::Highlight;

    #[test]
    fn styles_span_lines_and_cover_pragmas() {
        let lines = lines("a.c", "/* é\r\n b */ int x;\n#pragma acc kernels\n");
        let styled = |text, highlight| Span::styled(text, theme::syntax(highlight));
        assert_eq!(lines[0].spans, [styled("/* é", Highlight::Comment)]);
        assert_eq!(lines[1].spans[0], styled(" b */", Highlight::Comment));
        assert_eq!(lines[1].spans[2], styled("int", Highlight::Type));
        assert_eq!(lines[2].spans[0], styled("#pragma", Highlight::Directive));
        assert_eq!(lines[2].spans[2], styled("acc kernels", Highlight::Directive));
    }
}
