//! Reads the printed form back. Whatever a name stands for must be written before the name is used.

mod encoding;
mod kernel;
mod schedule;
mod stage;
mod steps;

use std::str::FromStr;

use cranelift_entity::EntityRef;
use vitric_graph::{Parsed, Reader};

use crate::{Buffer, BufferId, Extent, KernelId, Layout, Plan, Room, Space, Storage};

impl FromStr for Plan {
    type Err = String;

    fn from_str(text: &str) -> Parsed<Plan> {
        let mut plan = Plan::default();
        plan.facts = Reader::read(text, |text| plan.read(text))?;
        Ok(plan)
    }
}

impl Plan {
    fn read(&mut self, text: &mut Reader) -> Parsed<()> {
        while text.sees_numbered("b") {
            text.expect(&format!("{}:", self.buffers.next_key()))?;
            self.buffers.push(buffer(text)?);
        }
        while text.sees_numbered("k") {
            let number = self.kernels.iter().len();
            let id = self.kernels.intern(text.after(&format!("k{number}:"), kernel::kernel)?);
            if id.index() != number {
                return Err(format!("k{number} is the same as {id}"));
            }
        }
        while text.sees_numbered("schedule") {
            text.expect(&self.schedules.next_key().to_string())?;
            let kernel = text.optional("of", |text| self.read_kernel(text))?;
            let schedule = text.after(":", |text| schedule::schedule(text, kernel.map(|id| &self.kernels[id].kind)))?;
            self.schedules.push(schedule);
        }
        while text.eat("extent") {
            self.extents.push(Extent {
                factor: text.number()?,
                sizes: text.list(Reader::size)?,
                origin: text.origin()?,
            });
        }
        let offset = |text: &mut Reader| Ok((self.read_buffer(text)?, text.number()?));
        let parts =
            |text: &mut Reader| Ok((each(text, "region", |it| self.read_buffers(it))?, each(text, "offset", offset)?));
        if let Some((regions, offsets)) = text.optional("workspace", |text| text.braced(parts))? {
            (self.workspace, self.offsets) = (Some(regions), offsets.into_iter().collect());
        }
        self.setup = text.optional("setup", |text| self.read_block(text))?.unwrap_or_default();
        self.body = text.after("body", |text| self.read_block(text))?;
        self.outputs = text.after("return", |text| self.read_buffers(text))?;
        Ok(())
    }

    fn read_kernel(&self, text: &mut Reader) -> Parsed<KernelId> {
        below(text, "k", self.kernels.iter().len())
    }

    fn read_buffer(&self, text: &mut Reader) -> Parsed<BufferId> {
        below(text, "b", self.buffers.len())
    }

    fn read_buffers(&self, text: &mut Reader) -> Parsed<Vec<BufferId>> {
        text.separated("b", |text| self.read_buffer(text))
    }
}

/// A name such as `b3`, of which there are `count`.
fn below<T: EntityRef>(text: &mut Reader, prefix: &str, count: usize) -> Parsed<T> {
    let number = text.numbered(prefix)? as usize;
    if number < count { Ok(T::new(number)) } else { Err(format!("{prefix}{number} is not defined")) }
}

/// `name(item)`
fn field<'a, T>(text: &mut Reader<'a>, name: &str, item: impl FnOnce(&mut Reader<'a>) -> Parsed<T>) -> Parsed<T> {
    let item = text.after(&format!("{name}("), item)?;
    text.expect(")").map(|()| item)
}

fn optional_field<'a, T>(
    text: &mut Reader<'a>,
    name: &str,
    item: impl FnOnce(&mut Reader<'a>) -> Parsed<T>,
) -> Parsed<Option<T>> {
    text.sees(&format!("{name}(")).then(|| field(text, name, item)).transpose()
}

/// Any number of items, each of which follows the keyword.
fn each<T>(text: &mut Reader, keyword: &str, mut item: impl FnMut(&mut Reader) -> Parsed<T>) -> Parsed<Vec<T>> {
    std::iter::from_fn(|| text.eat(keyword).then(|| item(text))).collect()
}

fn buffer(text: &mut Reader) -> Parsed<Buffer> {
    let ty = text.tensor_type()?;
    let rank = ty.shape.len();
    let encoding = text.optional("as", |text| encoding::encoding(text, ty.dtype))?.unwrap_or_default();
    let layout = match () {
        () if text.eat("order") => Layout::Order(text.list(Reader::number)?),
        () if text.eat("panels") => Layout::Panels {
            batch: field(text, "batch", Reader::number)?,
            width: field(text, "width", Reader::number)?,
        },
        () => Layout::plain(rank),
    };
    let fits = match &layout {
        Layout::Order(order) => order.len() == rank && (0..rank).all(|axis| order.contains(&axis)),
        Layout::Panels { batch, width } => *batch < rank.saturating_sub(1) && *width > 0 && ty.dtype.bytes() <= 4,
    };
    if !fits {
        return Err(format!("this layout does not fit {ty}"));
    }
    let space = text.optional("on", |text| text.named(&[Space::Device, Space::Workgroup]))?.unwrap_or_default();
    let storage = match () {
        () if text.sees("input") => Storage::Input(field(text, "input", Reader::number)?),
        () if text.sees("state") => {
            let room = |text: &mut Reader| Ok(Room { axis: text.number()?, size: text.after(",", Reader::size)? });
            Storage::State { input: field(text, "state", Reader::number)?, room: optional_field(text, "room", room)? }
        }
        () if text.eat("output") => Storage::Output,
        () if text.eat("constant") => Storage::Constant(text.tensor(&ty)?),
        () if text.eat("prepared") => Storage::Prepared,
        () if text.eat("scratch") => Storage::Scratch,
        () => Storage::Temporary,
    };
    Ok(Buffer { dtype: ty.dtype, encoding, shape: ty.shape, layout, storage, space })
}
