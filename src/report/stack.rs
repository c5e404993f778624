//! Stack traces.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use super::Style;
use crate::finding::Frame;
use crate::text::printable;

/// A line for each frame, then an empty one, as LLVM prints them.
pub fn stack(frames: &[Arc<Frame>], style: &Style) -> String {
    let mut text = String::with_capacity(128 * frames.len());
    for (number, frame) in frames.iter().enumerate() {
        let _ = write!(text, "    #{number} {:#x} ", frame.address);
        if let Some(function) = frame.function.as_deref().filter(|_| style.symbolize) {
            text.extend(["in ", &printable(function)]);
        }
        let _ = writeln!(text, " {}", place(frame, style));
    }
    text + "\n"
}

/// Where a frame is: `file:line:column`, or else `(module+0xoffset) (BuildId: ...)`.
pub fn place<'a>(frame: &'a Frame, style: &'a Style) -> impl Display {
    fmt::from_fn(move |out| match (&frame.source, &frame.module) {
        (Some(source), _) if style.symbolize => {
            out.write_str(&style.path(&source.file))?;
            let numbers = [source.line, source.column].into_iter().map_while(|number| number);
            numbers.into_iter().try_for_each(|number| write!(out, ":{number}"))
        }
        (_, Some(module)) if module.is_runtime() => {
            write!(out, "({}+{:#x})", module.path, frame.offset)
        }
        (_, Some(module)) => {
            write!(out, "({}+{:#x})", style.path(&module.path), frame.offset)?;
            module.build_id.iter().try_for_each(|id| write!(out, " (BuildId: {})", printable(id)))
        }
        (_, None) => out.write_str("(<unknown module>)"),
    })
}
