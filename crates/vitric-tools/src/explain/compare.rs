//! Two explanations side by side, in a few lines of text. The page makes its own tables.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use vitric_report::units::duration;

use super::Explained;

const MOST_NODES: usize = 10;

pub struct Comparison<'a>(pub [&'a Explained; 2]);

impl Display for Comparison<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [a, b] = self.0;
        writeln!(f, "A takes {}.\nB takes {}.", a.describe_time(), b.describe_time())?;
        match (a.total.typical, b.total.typical) {
            _ if a.total.overlaps(b.total) => writeln!(f, "The difference is within the spread between runs.")?,
            (a, b) if b < a => writeln!(f, "B is {:.2} times as fast as A.", a / b)?,
            (a, b) => writeln!(f, "A is {:.2} times as fast as B.", b / a)?,
        }
        let mut by_name: BTreeMap<&str, ([f64; 2], f64)> = BTreeMap::new();
        for (side, node) in (0..).zip(self.0).flat_map(|(side, it)| it.nodes.iter().map(move |node| (side, node))) {
            let (times, spread) = by_name.entry(&node.name).or_default();
            times[side] += node.seconds;
            *spread += node.spread / 2.0;
        }
        let change = |[a, b]: [f64; 2]| (b - a).abs();
        let mut changed = Vec::from_iter(by_name.into_iter().filter(|&(_, (times, spread))| change(times) > spread));
        changed.sort_by(|x, y| change(y.1.0).total_cmp(&change(x.1.0)));
        if !changed.is_empty() {
            writeln!(f, "\n{:>10} {:>10} {:>10}  node", "A", "B", "change")?;
        }
        changed.iter().take(MOST_NODES).try_for_each(|&(name, ([a, b], _))| {
            let change = format!("{}{}", if b < a { '-' } else { '+' }, duration(change([a, b])));
            writeln!(f, "{:>10} {:>10} {change:>10}  {}", duration(a), duration(b), name.escape_debug())
        })
    }
}
