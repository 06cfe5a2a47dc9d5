//! Standard output and standard error, whose readers may stop early.

use std::io::{self, Write};

/// Drops colours unless the output is a terminal. A reader that stops early, as `head` does, is no error.
pub(crate) fn print(text: &[u8]) -> io::Result<()> {
    let mut out = anstream::stdout();
    match out.write_all(text).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes a line to standard error. `eprintln!` would panic if that is a closed pipe, and so change the exit code.
pub(crate) fn print_to_stderr(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
