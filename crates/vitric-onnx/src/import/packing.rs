//! Items where control flow meets. Both branches, or all trips, must pack an item into the same list of tensors.

use vitric_graph::{Builder, DType, Result, Size, Tensor, Value};

use super::{Item, Packed};
use crate::error::{bail, ensure};

/// A loop's packings settle after a few rounds, unless a rank keeps growing.
const MOST_WIDENINGS: usize = 32;

/// A tensor's sizes, where they are numbers.
pub type Outline = Vec<Option<i64>>;

/// Ordered by generality: joining only ever moves down this list, forgets a size or raises a rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packing {
    Absent,
    Tensor(DType, usize),
    List(DType, Vec<Outline>),
    Packed(DType, Outline),
    Flagged(Box<Packing>),
    Map,
    /// With these keys.
    Maps(Tensor),
}

pub fn outline(b: &Builder, value: Value) -> Outline {
    b.shape(value).iter().map(Size::known).collect()
}

/// What is true of all of the outlines, once sizes of 1 in front have given them one rank.
pub fn shared_outline<'a>(outlines: impl IntoIterator<Item = &'a Outline>) -> Outline {
    let shared = outlines.into_iter().cloned().reduce(|a, b| {
        let rank = a.len().max(b.len());
        let lengthened = |it: Outline| std::iter::repeat_n(Some(1), rank - it.len()).chain(it);
        lengthened(a).zip(lengthened(b)).map(|(a, b)| a.filter(|_| a == b)).collect()
    });
    shared.unwrap_or_default()
}

impl Packing {
    pub fn of(b: &Builder, item: &Item) -> Self {
        match item {
            Item::Absent => Packing::Absent,
            Item::Tensor(value) => Packing::Tensor(b.dtype(*value), b.rank(*value)),
            Item::List(dtype, values) => Packing::List(*dtype, values.iter().map(|&it| outline(b, it)).collect()),
            Item::Packed(packed) => Packing::Packed(b.dtype(packed.elements), packed.outline.clone()),
            Item::Flagged(_, content) => Packing::Flagged(Self::of(b, content).into()),
            Item::Map(..) => Packing::Map,
            Item::Maps(keys, _) => Packing::Maps(keys.clone()),
        }
    }

    /// The plainest packing that holds the items of both.
    pub fn join(&self, other: &Packing) -> Result<Packing> {
        Ok(match (self, other) {
            (Packing::Absent, Packing::Absent) | (Packing::Tensor(..), Packing::Tensor(..)) => self.clone(),
            (Packing::Map, Packing::Map) => Packing::Map,
            (Packing::Maps(own), Packing::Maps(others)) if own.is_same_as(others) => self.clone(),
            (Packing::Map | Packing::Maps(_), _) | (_, Packing::Map | Packing::Maps(_)) => {
                bail!("a value that is a map must stay one, and a sequence of maps must keep its keys")
            }
            (Packing::Absent, it) | (it, Packing::Absent) => Packing::Flagged(it.content().clone().into()),
            (Packing::Flagged(_), _) | (_, Packing::Flagged(_)) => {
                Packing::Flagged(self.content().join(other.content())?.into())
            }
            (Packing::Tensor(..), _) | (_, Packing::Tensor(..)) => bail!("a value is now a tensor and now a sequence"),
            (Packing::List(dtype, a), Packing::List(_, b)) if a.iter().map(Vec::len).eq(b.iter().map(Vec::len)) => {
                Packing::List(*dtype, a.iter().zip(b).map(|(a, b)| shared_outline([a, b])).collect())
            }
            (
                Packing::List(own, _) | Packing::Packed(own, _),
                Packing::List(others, _) | Packing::Packed(others, _),
            ) => {
                let dtype = if self.outlines().is_empty() { others } else { own };
                Packing::Packed(*dtype, shared_outline(self.outlines().iter().chain(other.outlines())))
            }
        })
    }

    fn content(&self) -> &Packing {
        if let Packing::Flagged(content) = self { content } else { self }
    }

    fn outlines(&self) -> &[Outline] {
        match self {
            Packing::List(_, outlines) => outlines,
            Packing::Packed(_, outline) => std::slice::from_ref(outline),
            _ => &[],
        }
    }

    /// The tensors of items whose own packings have been joined into these.
    pub fn flatten_all(b: &Builder, packings: &[Packing], items: &[Item]) -> Result<Vec<Value>> {
        let mut tensors = Vec::new();
        for (packing, item) in packings.iter().zip(items) {
            packing.convert(b, item)?.flatten(&mut tensors);
        }
        Ok(tensors)
    }

    /// The reverse of [`Packing::flatten_all`]. Tensors that are left over become items of their own.
    pub fn rebuild_all(packings: &[Packing], tensors: &[Value]) -> Vec<Item> {
        let mut tensors = tensors.iter().copied();
        let mut items: Vec<Item> = packings.iter().map(|packing| packing.rebuild(&mut tensors)).collect();
        items.extend(tensors.map(Item::Tensor));
        items
    }

    fn convert(&self, b: &Builder, item: &Item) -> Result<Item> {
        Ok(match (self, item) {
            (Packing::Flagged(packing), Item::Flagged(flag, it)) => {
                Item::Flagged(*flag, packing.convert(b, it)?.into())
            }
            (Packing::Flagged(packing), _) => {
                let present = !matches!(item, Item::Absent);
                Item::Flagged(b.scalar(DType::Bool, present.into()), packing.convert(b, item)?.into())
            }
            (Packing::Packed(dtype, outline), Item::List(_, values)) => {
                Item::Packed(Packed::new(b, *dtype, outline.clone(), values)?)
            }
            (Packing::Packed(_, outline), Item::Packed(packed)) => Item::Packed(packed.widened(b, outline)?),
            // An empty optional still needs tensors to fill its place.
            (Packing::Packed(dtype, _), Item::Absent) => self.convert(b, &Item::List(*dtype, vec![]))?,
            (Packing::Tensor(dtype, rank), Item::Absent) => Item::Tensor(filler(b, *dtype, *rank)),
            (Packing::List(dtype, outlines), Item::Absent) => {
                Item::List(*dtype, outlines.iter().map(|it| filler(b, *dtype, it.len())).collect())
            }
            _ => item.clone(),
        })
    }

    fn rebuild(&self, tensors: &mut dyn Iterator<Item = Value>) -> Item {
        let mut next = || tensors.next().expect("the tensors were flattened by this packing");
        match self {
            Packing::Absent => Item::Absent,
            Packing::Tensor(..) => Item::Tensor(next()),
            Packing::List(dtype, outlines) => Item::List(*dtype, outlines.iter().map(|_| next()).collect()),
            Packing::Packed(_, it) => Item::Packed(Packed { elements: next(), shapes: next(), outline: it.clone() }),
            Packing::Flagged(content) => Item::Flagged(next(), content.rebuild(tensors).into()),
            Packing::Map => Item::Map(next(), next()),
            Packing::Maps(keys) => Item::Maps(keys.clone(), next()),
        }
    }
}

fn filler(b: &Builder, dtype: DType, rank: usize) -> Value {
    b.constant(Tensor { dtype, shape: vec![1; rank], data: vec![0; dtype.bytes()].into() })
}

/// [`Builder::repeat`] for a state of items. What the trips emit must be tensors.
pub fn repeat_items(
    b: &Builder,
    limit: Option<Size>,
    conditional: bool,
    state: &[Item],
    mut body: impl FnMut(Size, Vec<Item>) -> Result<Vec<Item>>,
) -> Result<Vec<Item>> {
    let mut packings: Vec<Packing> = state.iter().map(|item| Packing::of(b, item)).collect();
    let mut attempts = 0..MOST_WIDENINGS;
    loop {
        ensure!(attempts.next().is_some(), "its state gains rank or changes kind on every trip");
        let mut wider = None;
        let first = Packing::flatten_all(b, &packings, state)?;
        let last = b.repeat(limit.clone(), conditional, &first, |trip, params| {
            let results = body(trip, Packing::rebuild_all(&packings, params))?;
            ensure!(
                results.len() >= state.len(),
                "its body gives {} outputs for {} states",
                results.len(),
                state.len()
            );
            let joined = packings.iter().zip(&results).map(|(packing, item)| packing.join(&Packing::of(b, item)));
            let joined = joined.collect::<Result<Vec<_>>>()?;
            if joined != packings {
                wider = Some(joined);
                bail!("the state needs a wider packing");
            }
            let next = Packing::flatten_all(b, &packings, &results)?.into_iter().map(Ok);
            next.chain(results[state.len()..].iter().map(Item::tensor)).collect()
        });
        match wider {
            Some(wider) => packings = wider,
            None => return Ok(Packing::rebuild_all(&packings, &last?)),
        }
    }
}
