//! The order in which pods are tried: all in turn, then again and again while one that is placed opens a way for
//! another. A try that is sure to fail is left out, or a spread that admits one pod in each round would be quadratic.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use super::neighbours::Progress;

/// Pods that wait for the same obstacle. When it stops one of them it would stop all, so one at a time is tried.
#[derive(Default)]
struct Line {
    pods: BTreeSet<usize>,
    /// Whether one of its pods has a turn coming.
    is_moving: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    round: usize,
    pod: usize,
    line: Option<usize>,
}

/// The lines that may move once a tally has progressed from this.
struct Watch {
    progress: Progress,
    lines: Vec<usize>,
}

/// Pods go by their positions in the order of placing.
pub(crate) struct Queue<Obstacle> {
    first_round: std::ops::Range<usize>,
    later_turns: BTreeSet<Turn>,
    current: Turn,
    lines: Vec<Line>,
    line_of: HashMap<Obstacle, usize>,
    watches: HashMap<usize, Watch>,
    /// By roster: its tallies that are watched.
    watched: HashMap<usize, Vec<usize>>,
}

impl<Obstacle: Eq + Hash> Queue<Obstacle> {
    pub fn of(pods: usize) -> Self {
        let (later_turns, current, lines, line_of, watches, watched) = Default::default();
        Self { first_round: 0..pods, later_turns, current, lines, line_of, watches, watched }
    }

    /// Ends the current pod's turn, and returns the pod to try now.
    pub fn next(&mut self) -> Option<usize> {
        if let Some(line) = self.current.line.take() {
            self.call(line);
        }
        let first = self.first_round.next().map(|pod| Turn { round: 0, pod, line: None });
        self.current = first.or_else(|| self.later_turns.pop_first())?;
        Some(self.current.pod)
    }

    /// Gives the line's next pod the turn that it would have if all pods were tried in each round.
    fn call(&mut self, number: usize) {
        let (Turn { round, pod, .. }, line) = (self.current, &mut self.lines[number]);
        let in_this_round = line.pods.range(pod + 1..).next().map(|pod| (round, *pod));
        let next = in_this_round.or_else(|| Some((round + 1, *line.pods.first()?)));
        line.is_moving = next.is_some();
        if let Some((round, pod)) = next {
            line.pods.remove(&pod);
            self.later_turns.insert(Turn { round, pod, line: Some(number) });
        }
    }

    /// The current pod waits until one of the tallies progresses. Each comes as its roster, itself and its progress.
    pub fn wait(&mut self, obstacle: Obstacle, tallies: impl IntoIterator<Item = (usize, usize, Progress)>) {
        let line = *self.line_of.entry(obstacle).or_insert_with(|| {
            self.lines.push(Line::default());
            self.lines.len() - 1
        });
        self.lines[line].pods.insert(self.current.pod);
        if self.current.line.take_if(|from| *from == line).is_some() {
            self.lines[line].is_moving = false;
        }
        for (roster, tally, progress) in tallies {
            let watch = self.watches.entry(tally).or_insert_with(|| {
                self.watched.entry(roster).or_default().push(tally);
                Watch { progress, lines: Vec::new() }
            });
            watch.progress = progress;
            watch.lines.push(line);
        }
    }

    /// Takes note that a roster has gained a pod.
    pub fn wake(&mut self, roster: usize, mut progress: impl FnMut(usize) -> Progress) {
        let Some(tallies) = self.watched.get_mut(&roster) else { return };
        let has_progressed =
            |tally: &mut usize| self.watches.get(tally).is_none_or(|it| it.progress != progress(*tally));
        for tally in tallies.extract_if(.., has_progressed).collect::<Vec<_>>() {
            for line in self.watches.remove(&tally).into_iter().flat_map(|watch| watch.lines) {
                if !self.lines[line].is_moving {
                    self.call(line);
                }
            }
        }
    }
}
