//! AWS over its socket.
