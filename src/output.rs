//! Standard output, for the commands that print a report.

use std::io::{self, Write};

/// Drops colours unless the output is a terminal. A reader that stops early, as `head` does, is no error.
pub(crate) fn print(text: &[u8]) -> io::Result<()> {
    let mut out = anstream::stdout();
    match out.write_all(text).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
