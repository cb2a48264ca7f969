//! Shows results. Each kind of result becomes a [`Page`], and each format renders any page.

pub mod advice;
pub mod audit;
pub mod compare;
mod labels;
mod names;
pub mod offers;
mod origin;
mod page;
pub mod pick;
mod plots;
mod render;
pub mod result;
pub mod screen;
mod select;
mod sentences;

mod sustained;
mod tables;

pub use page::{Format, Page};
pub use select::Selection;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::testing::{Fake, around};

    #[test]
    fn text_from_a_file_stays_text_in_every_format() {
        let hostile = "=cmd|<script>alert(1)</script>\x1b[2J[a](b)";
        let mut record = Fake::disk()
            .row("none", 0, &around(9.0, 6))
            .row(hostile, 256, &around(5.0, 6))
            .record;
        (record.header.label, record.header.host.cpu) =
            (Some(hostile.into()), Some(hostile.into()));
        let render = |format| {
            result::page(&record, &Selection::default(), &Default::default(), format).render(format)
        };
        for format in Format::ALL {
            assert!(
                render(*format).contains("alert") && !render(*format).contains('\x1b'),
                "{format}"
            );
        }
        assert!(!render(Format::Html).contains("<script>alert"));
        assert!(
            !render(Format::Markdown).contains("<script")
                && !render(Format::Markdown).contains("[a](b)")
        );
        assert!(render(Format::Csv).contains(",'=cmd") && !render(Format::Csv).contains(",=cmd"));
    }
}
