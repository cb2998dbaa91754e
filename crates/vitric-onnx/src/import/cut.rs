//! Where a graph ends because a rank or an axis depends on computed values, and what the next one needs to go on.
//!
//! A cut lies before a node of the main graph, of a function, or of a branch that is known to be taken.

use rustc_hash::FxHashSet;
use vitric_graph::{Builder, DType, Result, Size, Value};

use super::{Generalization, Item};
use crate::file::body::Body;
use crate::file::order::reads;
use crate::{Form, Port};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// For the main graph, and then for each body that the cut lies in.
    pub(super) frames: Vec<Frame>,
    /// The values that cross it, frame by frame: the outputs of the graph before it, and the inputs of the one after.
    pub ports: Vec<Port>,
    /// For each of them, the 16-bit float that it stands for. It crosses as `F32`, so that the cut does not round it.
    halves: Vec<Option<DType>>,
    /// The random operators before it.
    pub(super) draws: u64,
}

/// How far one body has been built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Frame {
    /// Of the node to go on with, among the body's.
    pub position: usize,
    /// That node's number in the model, which also tells the two branches of an `If` apart.
    node: u32,
    /// The earlier nodes that are built again. They compute constants, which would be lost as such if they crossed.
    pub rebuilt: Vec<usize>,
    /// The names of the values that cross.
    pub carried: Vec<String>,
}

/// How a graph ends that stops short of the model's outputs.
#[derive(Clone, Debug)]
pub struct Interruption {
    pub cut: Cut,
    /// What the node after the cut lacks, in words.
    pub reason: String,
    /// What this graph leaves open about the values that cross.
    pub varying: Generalization,
}

impl Frame {
    /// `computed` finds what a name of this body stands for, unless the next graph will have it anyway.
    pub fn before<'a>(
        b: &Builder,
        (body, position): (&Body, usize),
        wanted: &[Port],
        computed: impl Fn(&str) -> Option<&'a Item>,
    ) -> (Self, Vec<Item>) {
        let (earlier, later) = body.nodes.split_at(position);
        let is_stored = |name: &&str| match computed(name) {
            Some(Item::Tensor(value)) => b.graph().constant(*value).is_some(),
            _ => true,
        };
        let mut constants: FxHashSet<&str> = body.initializers.iter().map(|it| &it.0[..]).filter(is_stored).collect();
        for node in earlier {
            let is_knowable = |name: &String| match computed(name) {
                Some(item) => item.tensors().into_iter().all(|value| !b.is_unknowable(value)),
                None => true,
            };
            if reads(node).all(|name| constants.contains(name)) && node.outputs.iter().all(is_knowable) {
                constants.extend(node.outputs.iter().map(String::as_str));
            }
        }

        let mut live = FxHashSet::default();
        let needed = later.iter().flat_map(reads).chain(wanted.iter().map(|port| &port.name[..]));
        let crossing = needed.filter(|&name| live.insert(name) && !constants.contains(name));
        let (carried, items) = crossing.filter_map(|name| Some((name.to_string(), computed(name)?.clone()))).unzip();
        let mut rebuilt = Vec::new();
        for (at, node) in earlier.iter().enumerate().rev() {
            if node.outputs.iter().any(|name| live.contains(&name[..]) && constants.contains(&name[..])) {
                live.extend(reads(node));
                rebuilt.push(at);
            }
        }
        rebuilt.reverse();
        (Self { position, node: later[0].number, rebuilt, carried }, items)
    }
}

impl Interruption {
    /// From the frames and their items, outermost first. Also gives the graph's outputs.
    pub(super) fn new(
        b: &Builder,
        frames: Vec<(Frame, Vec<Item>)>,
        draws: u64,
        reason: String,
    ) -> Result<(Self, Vec<Form>, Vec<Value>)> {
        let (frames, items): (Vec<Frame>, Vec<Vec<Item>>) = frames.into_iter().unzip();
        let (mut forms, mut tensors, mut halves, mut varying) = (vec![], vec![], vec![], Generalization::default());
        for (input, item) in items.into_iter().flatten().enumerate() {
            note_varying(b, input, &item, &mut varying);
            halves.push(item.element_type(b).filter(|it| it.is_half()));
            forms.push(item.converted(b, &|it| b.widen(it))?.flatten(&mut tensors));
        }
        let ports = frames.iter().flat_map(|frame| &frame.carried).map(|name| Port::undeclared(name)).collect();
        Ok((Self { cut: Cut { frames, ports, halves, draws }, reason, varying }, forms, tensors))
    }
}

impl Cut {
    /// The model's number for the node after it.
    pub fn node(&self) -> u32 {
        self.frames.last().expect("a cut lies in the main graph").node
    }

    /// For each frame, what its names stand for, given the items of the ports.
    pub(super) fn restore(&self, b: &Builder, items: Vec<Item>) -> Result<Vec<Vec<Item>>> {
        let typed = |(item, half): (Item, &Option<DType>)| match *half {
            Some(half) => item.converted(b, &|it| b.cast(it, half)),
            None => Ok(item),
        };
        let mut items = items.into_iter().zip(&self.halves).map(typed);
        self.frames.iter().map(|frame| items.by_ref().take(frame.carried.len()).collect()).collect()
    }
}

/// What is a run-time value here starts as one in the next graph, which spares that a compilation.
fn note_varying(b: &Builder, input: usize, item: &Item, varying: &mut Generalization) {
    if let Item::Packed(packed) = item {
        varying.lengths.insert(input);
        varying
            .sizes
            .extend((0..packed.outline.len()).filter(|&it| packed.outline[it].is_none()).map(|it| (input, it)));
        return;
    }
    let is_open = |size: &Size| size.known().is_none();
    for value in item.tensors() {
        varying.sizes.extend((0..b.rank(value)).filter(|&it| is_open(&b.size(value, it))).map(|it| (input, it)));
        if b.proved_elements(value).is_none_or(|elements| elements.iter().any(is_open)) {
            varying.values.insert(input);
        }
    }
}
