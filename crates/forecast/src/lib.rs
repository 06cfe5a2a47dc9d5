//! Each pod's fate under a change to its cluster's nodes, with no I/O.
